//! A DrainPolicy, checked and merged with what is built in.

mod resource;
#[cfg(test)]
mod tests;

pub use resource::{
    DrainPolicy, DrainPolicySpec, Handover, HealthReader, Mode, Operator, PolicyStatus,
    ProfileRule, ProfileSpec,
};
use serde::Deserialize;

use self::resource::ExceptionSpec;
use super::profiles::Profile;
use crate::model::text::quoted;
use crate::model::{Labels, Reason, Rule, Selector, SelectorSpec, Snapshot};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BuiltIn {
    drain_controllers: Vec<SelectorSpec>,
    #[serde(flatten)]
    spec: DrainPolicySpec,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub mode: Mode,
    exceptions: Vec<Exception>,
    trusted_users: Vec<String>,
    rebooters: Vec<String>,
    pub handover: Vec<Handover>,
    /// The actions in `handover` that RBAC does not permit.
    pub handover_without_access: Vec<Handover>,
    pub(super) profiles: Vec<Profile>,
    pub(super) drain_controllers: Vec<Selector>,
    /// The parts that were left out, and why.
    pub errors: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Target {
    Rule(Rule),
    Reason(Reason),
}

#[derive(Clone, Debug)]
struct Exception {
    targets: Option<Vec<Target>>,
    namespaces: Option<Selector>,
    mode: Mode,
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
        let target = |name: String| {
            name.parse().map(Target::Rule).or_else(|_| name.try_into().map(Target::Reason))
        };
        let targets =
            spec.rules.map(|names| names.into_iter().map(target).collect()).transpose()?;
        Ok(Self { targets, namespaces, mode: spec.mode })
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self::new(DrainPolicySpec::default())
    }
}

impl Policy {
    /// Never fails: a faulty part is left out and named in `errors`.
    pub fn new(spec: DrainPolicySpec) -> Self {
        let built_in: BuiltIn = serde_saphyr::from_str(include_str!("../profiles/builtin.yaml"))
            .expect("the built-in profiles are checked by a test");
        let mut errors = Vec::new();

        let mut exceptions = Vec::new();
        for (index, exception) in spec.exceptions.into_iter().enumerate() {
            match exception.try_into() {
                Ok(exception) => exceptions.push(exception),
                Err(fault) => errors.push(format!("exceptions[{index}]: {fault}")),
            }
        }

        let custom = spec.profiles.len();
        let mut profiles: Vec<Profile> = Vec::new();
        for (index, profile) in spec.profiles.into_iter().chain(built_in.spec.profiles).enumerate()
        {
            let name = profile.name.clone();
            let taken = profiles.iter().any(|earlier| earlier.name == name);
            match if taken {
                Err("an earlier profile has this name".into())
            } else {
                profile.try_into()
            } {
                Ok(profile) => profiles.push(profile),
                Err(_) if taken && index >= custom => {}
                Err(fault) => errors.push(format!("profile {}: {fault}", quoted(&name))),
            }
        }

        Self {
            mode: spec.mode,
            exceptions,
            trusted_users: [spec.trusted_users, built_in.spec.trusted_users].concat(),
            rebooters: [spec.rebooters, built_in.spec.rebooters].concat(),
            handover: spec.handover,
            handover_without_access: Vec::new(),
            profiles,
            drain_controllers: built_in.drain_controllers.into_iter().map(Selector::from).collect(),
            errors,
        }
    }

    /// The cluster's policy. One that cannot be read leaves what is built in.
    pub fn of(snapshot: &Snapshot) -> Self {
        let Some(stored) = snapshot.policy() else { return Self::default() };
        // The API server drops these, but a policy in a file has not been through it.
        let mut unknown = Vec::new();
        let spec = serde_ignored::deserialize(&stored.spec, |path| {
            // The library marks each optional field with a `?`.
            let path = path.to_string().replace("?.", "");
            unknown.push(format!("spec: unknown field {}", quoted(&path)));
        });
        let mut policy = match spec {
            Ok(spec) => Self::new(Option::unwrap_or_default(spec)),
            Err(error) => Self { errors: vec![format!("spec: {error}")], ..Self::default() },
        };
        policy.errors.extend(unknown);
        let status = PolicyStatus::deserialize(&stored.status).unwrap_or_default();
        policy.handover_without_access = status.handover_without_access;
        policy
    }

    /// The mode of a finding about a pod in a namespace with these labels, or about a node.
    pub fn mode_of(&self, reason: Reason, namespace: Option<&Labels>) -> Mode {
        let names = |target: &Target| {
            *target == Target::Reason(reason) || *target == Target::Rule(reason.rule())
        };
        let exception = self.exceptions.iter().find(|exception| {
            exception.targets.as_ref().is_none_or(|targets| targets.iter().any(names))
                && exception
                    .namespaces
                    .as_ref()
                    .is_none_or(|selector| namespace.is_some_and(|labels| selector.matches(labels)))
        });
        exception.map_or(self.mode, |exception| exception.mode)
    }

    /// The strictest mode among the reasons of a rule.
    pub fn strictest(&self, rule: Rule, namespace: Option<&Labels>) -> Mode {
        if self.exceptions.is_empty() {
            return self.mode;
        }
        let reasons =
            <Reason as strum::IntoEnumIterator>::iter().filter(|reason| reason.rule() == rule);
        reasons.map(|reason| self.mode_of(reason, namespace)).min().unwrap_or(self.mode)
    }

    pub fn trusts(&self, user: &str) -> bool {
        self.trusted_users.iter().any(|trusted| trusted == user)
    }

    pub fn reboots(&self, user: &str) -> bool {
        self.rebooters.iter().any(|rebooter| rebooter == user)
    }
}
