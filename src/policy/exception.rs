//! An exception, and the findings that it applies to.

use super::Profile;
use crate::api::{ExceptionSpec, Mode, Reason, Rule};
use crate::model::{Labels, Name, Selector};
use crate::store::Snapshot;
use crate::text::quoted;

/// What an exception can ask of a pod. A node has none of it.
#[derive(Clone, Copy, Default)]
pub struct PodTraits<'a> {
    namespace: Option<&'a Labels>,
    profile: Option<&'a str>,
}

impl<'a> PodTraits<'a> {
    pub fn new(snapshot: &'a Snapshot, namespace: &Name, profile: Option<&'a Profile>) -> Self {
        Self {
            namespace: snapshot.namespace_labels(namespace),
            profile: profile.map(Profile::name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Rule(Rule),
    Reason(Reason),
}

#[derive(Clone, Debug)]
pub struct Exception {
    targets: Option<Vec<Target>>,
    namespaces: Option<Selector>,
    pub profiles: Option<Vec<String>>,
    pub mode: Mode,
}

fn target(name: String) -> Result<Target, String> {
    name.parse().map(Target::Rule).or_else(|_| name.try_into().map(Target::Reason))
}

/// A rule of a later release must not void the exception for those beside it. Gives the faults.
pub fn take_unknown_rules(spec: &mut ExceptionSpec) -> Vec<String> {
    let mut faults = Vec::new();
    if let Some(names) = &mut spec.rules {
        names.retain(|name| target(name.clone()).map_err(|fault| faults.push(fault)).is_ok());
    }
    faults
}

impl TryFrom<ExceptionSpec> for Exception {
    type Error = String;

    fn try_from(spec: ExceptionSpec) -> Result<Self, String> {
        let nested = spec.namespace_selector.iter().flat_map(|strict| strict.unknown.keys());
        if let Some(field) = spec.unknown.keys().chain(nested).next() {
            return Err(format!("unknown field {}", quoted(field)));
        }
        let namespaces = spec.namespace_selector.map(|strict| Selector::from(strict.selector));
        if let Some(fault) = namespaces.as_ref().and_then(Selector::fault) {
            return Err(format!("namespaceSelector: {fault}"));
        }
        let targets =
            spec.rules.map(|names| names.into_iter().map(target).collect()).transpose()?;
        Ok(Self { targets, namespaces, profiles: spec.profiles, mode: spec.mode })
    }
}

impl Exception {
    pub fn names(&self, reason: Reason) -> bool {
        self.targets.as_ref().is_some_and(|targets| targets.contains(&Target::Reason(reason)))
    }

    pub fn applies(&self, reason: Reason, pod: PodTraits) -> bool {
        let names = |target: &Target| {
            *target == Target::Reason(reason) || *target == Target::Rule(reason.rule())
        };
        let selects = |selector: &Selector| pod.namespace.is_some_and(|it| selector.matches(it));
        let lists = |names: &Vec<String>| names.iter().any(|it| Some(it.as_str()) == pod.profile);
        self.targets.as_ref().is_none_or(|targets| targets.iter().any(names))
            && self.namespaces.as_ref().is_none_or(selects)
            && self.profiles.as_ref().is_none_or(lists)
    }
}
