//! The groups that are drained, and what each must keep to be up.

use std::time::Duration;

use serde_json::{Value, json};

/// Shorter than some pods take to start.
pub const PATIENCE: Duration = Duration::from_secs(75);

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Guard {
    Primary,
    Quorum,
    /// Only two of its members can lead, so each rule alone would let it go down.
    PrimaryAndQuorum,
    Replacement,
    /// No profile: an ordinary ReplicaSet, which needs one replica.
    OrdinaryReplicas,
    /// An ordinary StatefulSet, which needs its majority.
    OrdinaryMajority,
}

pub struct Group {
    pub name: &'static str,
    pub guard: Guard,
    pub size: usize,
}

/// The group whose primary is under a PodDisruptionBudget.
pub const BUDGETED: &str = "budgeted";

pub const GROUPS: [Group; 13] = [
    Group { name: "pair", guard: Guard::Primary, size: 2 },
    Group { name: "trio", guard: Guard::Primary, size: 3 },
    Group { name: BUDGETED, guard: Guard::Primary, size: 2 },
    Group { name: "three", guard: Guard::Quorum, size: 3 },
    Group { name: "five", guard: Guard::Quorum, size: 5 },
    Group { name: "raft", guard: Guard::PrimaryAndQuorum, size: 5 },
    Group { name: "routers", guard: Guard::Replacement, size: 2 },
    Group { name: "web", guard: Guard::Replacement, size: 3 },
    Group { name: "dns", guard: Guard::OrdinaryReplicas, size: 2 },
    Group { name: "shop", guard: Guard::OrdinaryReplicas, size: 3 },
    Group { name: "api", guard: Guard::OrdinaryReplicas, size: 4 },
    Group { name: "queue", guard: Guard::OrdinaryMajority, size: 3 },
    Group { name: "search", guard: Guard::OrdinaryMajority, size: 5 },
];

pub fn policy() -> Value {
    let profile = |guard: Guard, rules: &[&str]| {
        let role = |label: &str| {
            rules.contains(&"primary").then(|| json!({"matchLabels": {label: "true"}}))
        };
        json!({
            "name": guard.to_string(),
            "rules": rules,
            "selector": {"matchLabels": {"guard": guard.to_string()}},
            "groupBy": ["group"],
            "primary": role("leads"),
            "standby": role("can-lead"),
        })
    };
    json!({"patience": format!("{}s", PATIENCE.as_secs()), "profiles": [
        profile(Guard::Primary, &["primary"]),
        profile(Guard::Quorum, &["quorum"]),
        profile(Guard::PrimaryAndQuorum, &["primary", "quorum"]),
        profile(Guard::Replacement, &["replacement"]),
    ]})
}

impl Group {
    pub fn labels(&self) -> Value {
        json!({"guard": self.guard.to_string(), "group": self.name})
    }

    pub fn is_ordinary(&self) -> bool {
        matches!(self.guard, Guard::OrdinaryReplicas | Guard::OrdinaryMajority)
    }

    pub fn kind(&self) -> &'static str {
        if self.guard == Guard::OrdinaryReplicas { "ReplicaSet" } else { "StatefulSet" }
    }

    pub fn can_lead(&self, ordinal: usize) -> bool {
        match self.guard {
            Guard::Primary => true,
            Guard::PrimaryAndQuorum => ordinal < 2,
            _ => false,
        }
    }

    /// `serving` has the ordinals of the members that serve.
    pub fn is_up(&self, serving: &[usize]) -> bool {
        let has_majority = serving.len() > self.size / 2;
        let has_leader = serving.iter().any(|ordinal| self.can_lead(*ordinal));
        match self.guard {
            Guard::Primary => has_leader,
            Guard::Quorum | Guard::OrdinaryMajority => has_majority,
            Guard::PrimaryAndQuorum => has_leader && has_majority,
            Guard::Replacement | Guard::OrdinaryReplicas => !serving.is_empty(),
        }
    }
}
