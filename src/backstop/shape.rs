//! The shape of a pod's name, such as `pg-#`. It also stands for the pod's successors, which a
//! list of names would miss, and never for `pg-exporter`, which a prefix would catch.

use crate::model::{OwnerKind, Pod};

/// What Kubernetes makes hashes and random suffixes of.
const GENERATED: &str = "bcdfghjklmnpqrstvwxz2456789";

#[derive(Clone, Copy)]
enum Suffix {
    Ordinal,
    HashAndRandom,
    Random,
}

impl Suffix {
    const ALL: [Self; 3] = [Self::Ordinal, Self::HashAndRandom, Self::Random];

    fn placeholder(self) -> &'static str {
        match self {
            Self::Ordinal => "-#",
            Self::HashAndRandom => "-*-*",
            Self::Random => "*",
        }
    }

    /// For the API server. `strip` must do the same.
    fn pattern(self) -> String {
        match self {
            Self::Ordinal => "-[0-9]+$".into(),
            Self::HashAndRandom => format!("-[{GENERATED}]+-[{GENERATED}]{{5}}$"),
            Self::Random => format!("[{GENERATED}]{{5}}$"),
        }
    }

    fn strip(self, name: &str) -> Option<&str> {
        let is_of = |text: &str, letters: &str| {
            !text.is_empty() && text.chars().all(|it| letters.contains(it))
        };
        let (stem, suffix, letters) = match self {
            Self::Ordinal => name.rsplit_once('-').map(|(stem, it)| (stem, it, "0123456789"))?,
            Self::HashAndRandom => {
                let (stem, hash) = Self::Random.strip(name)?.strip_suffix('-')?.rsplit_once('-')?;
                (stem, hash, GENERATED)
            }
            Self::Random => {
                let (stem, random) = name.split_at_checked(name.len().checked_sub(5)?)?;
                (stem, random, GENERATED)
            }
        };
        is_of(suffix, letters).then_some(stem)
    }

    fn shape(self, name: &str) -> Option<String> {
        Some(format!("{}{}", self.strip(name)?, self.placeholder()))
    }
}

/// The shape that the pod's successors will have too.
pub fn of(pod: &Pod) -> String {
    let suffixes: &[Suffix] = match pod.owner.as_ref().map(|owner| owner.kind) {
        Some(OwnerKind::ReplicaSet) => &[Suffix::HashAndRandom, Suffix::Random, Suffix::Ordinal],
        Some(OwnerKind::Job) => &[Suffix::Random],
        Some(_) => &[Suffix::Ordinal, Suffix::Random],
        None => &[Suffix::Ordinal],
    };
    let name = pod.key.name.as_str();
    suffixes.iter().find_map(|suffix| suffix.shape(name)).unwrap_or_else(|| name.into())
}

/// Every shape that matches this name, the name itself among them.
pub fn matching(name: &str) -> impl Iterator<Item = String> {
    Suffix::ALL.into_iter().filter_map(|suffix| suffix.shape(name)).chain([name.into()])
}

/// `matching` for `request.name`, as a list in CEL.
pub fn matching_in_cel() -> String {
    let shapes = Suffix::ALL.map(|suffix| {
        let (pattern, placeholder) = (suffix.pattern(), suffix.placeholder());
        let stem = format!("size(request.name) - size(request.name.find('{pattern}'))");
        format!("request.name.matches('{pattern}') ? request.name.substring(0, {stem}) + '{placeholder}' : ''")
    });
    format!("[request.name, {}]", shapes.join(", "))
}
