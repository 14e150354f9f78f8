//! Random ways for a pod to ask for an exact amount of a resource.

use serde_json::{Value, json};

use super::dice::Dice;
use super::terms::push;

/// Amounts are in the scheduler's own units: thousandths of a CPU, bytes, or devices.
#[derive(Clone, Copy, PartialEq)]
pub enum Resource {
    Cpu,
    Memory,
    Storage,
    Device,
}

impl Resource {
    pub fn name(self) -> &'static str {
        match self {
            Resource::Cpu => "cpu",
            Resource::Memory => "memory",
            Resource::Storage => "ephemeral-storage",
            Resource::Device => "example.com/device",
        }
    }
}

impl Dice {
    pub fn allocatable(&self, resource: Resource) -> u64 {
        match resource {
            Resource::Cpu => self.number(1000..=8000),
            // Past 2^53, a float could not tell one byte from the next.
            Resource::Memory | Resource::Storage => {
                self.number(900..=1100) << self.pick(&[20, 24, 44])
            }
            Resource::Device => self.pick(&[0, 8, 16]),
        }
    }

    pub fn quantity(&self, resource: Resource, amount: u64) -> String {
        let thousands = format!("{}.{:03}", amount / 1000, amount % 1000);
        match resource {
            Resource::Cpu => self.pick(&[format!("{amount}m"), format!("{amount}e-3"), thousands]),
            Resource::Device => amount.to_string(),
            _ if amount.is_multiple_of(1 << 20) => format!("{}Mi", amount >> 20),
            _ => {
                self.pick(&[amount.to_string(), format!("{thousands}k"), format!("{thousands}e3")])
            }
        }
    }

    /// Spreads `total` over containers, init containers, a sidecar, the overhead and the pod itself.
    pub fn request(&self, spec: &mut Value, resource: Resource, total: u64) {
        let amounts = |amount| json!({resource.name(): self.quantity(resource, amount)});
        let needs = |amount| match self.number(0..=2) {
            0 => json!({"limits": amounts(amount)}),
            // A device cannot be overcommitted.
            _ if resource == Resource::Device => {
                json!({"requests": amounts(amount), "limits": amounts(amount)})
            }
            1 => json!({"requests": amounts(amount), "limits": amounts(total + 1)}),
            _ => json!({"requests": amounts(amount)}),
        };
        let container = |name: &str, amount| json!({"name": name, "image": "stand-in", "resources": needs(amount)});
        let part = |percent, whole: u64| {
            if self.chance(percent) { self.number(0..=whole / 2) } else { 0 }
        };

        let overhead = part(35, total);
        if overhead > 0 {
            spec["overhead"] = amounts(overhead);
        }
        let own = total - overhead;
        if matches!(resource, Resource::Cpu | Resource::Memory) && self.chance(25) {
            // A limit stands in for the pod's request only if no container has one.
            let field = self.pick(&["requests", "limits"]);
            spec["resources"] = json!({field: amounts(own)});
            if self.chance(40) {
                spec["containers"][0]["resources"] = json!({"requests": amounts(own / 2)});
            }
            return;
        }

        let sidecar = part(45, own);
        let (mut early, mut late, mut main) =
            (part(20, own), part(20, own - sidecar), part(90, own - sidecar));
        match self.number(0..=3) {
            0 => early = own,
            1 => late = own - sidecar,
            _ => main = own - sidecar,
        }
        for (name, amount) in [("early", early), ("sidecar", sidecar), ("late", late)] {
            let mut init = container(name, amount);
            if name == "sidecar" {
                init["restartPolicy"] = json!("Always");
            }
            if amount > 0 {
                push(&mut spec["initContainers"], init);
            }
        }
        let second = part(50, main);
        spec["containers"][0]["resources"] = needs(main - second);
        push(&mut spec["containers"], container("second", second));
    }
}
