//! A DrainPolicy, checked and merged with what is built in.

mod exception;
mod profile;
mod resource;
mod stored;
#[cfg(test)]
mod tests;

use jiff::SignedDuration;
use serde::Deserialize;

use self::exception::Exception;
pub use self::exception::PodTraits;
pub use self::profile::Profile;
use super::group::protection;
use super::{Operator, critical};
use crate::api::{DrainPolicySpec, Handover, Mode, PolicyStatus, Reason, Rule};
use crate::model::{Pod, Selector};
use crate::operators;
use crate::store::{Kind, Snapshot};
use crate::text::quoted;

#[derive(Clone, Debug)]
pub struct Policy {
    pub mode: Mode,
    /// The longest that an ordinary pod is delayed.
    pub patience: SignedDuration,
    exceptions: Vec<Exception>,
    trusted_users: Vec<String>,
    rebooters: Vec<String>,
    pub handover: Vec<Handover>,
    /// The actions in `handover` that RBAC does not permit.
    pub handover_without_access: Vec<Handover>,
    pub profiles: Vec<Profile>,
    /// For the critical services, which are found from the API and not by their labels.
    critical: Profile,
    pub operators: &'static [&'static dyn Operator],
    pub(super) drain_controllers: Vec<Selector>,
    /// A workload with more pods is judged by one witness. Only the simulation changes it.
    pub large_group: usize,
    /// It is `drainguard drain`'s, which does the work itself and has no tool to keep waiting.
    pub(super) is_for_a_roll: bool,
    /// The parts that were left out, and why.
    pub errors: Vec<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self::new(DrainPolicySpec::default())
    }
}

fn parse_patience(text: &str) -> Result<SignedDuration, String> {
    let duration = text.parse::<kube::core::Duration>().ok().filter(|it| !it.is_negative());
    let duration = duration.and_then(|it| std::time::Duration::from(it).try_into().ok());
    duration.ok_or_else(|| format!("patience: {} is not a duration such as 5m", quoted(text)))
}

impl Policy {
    const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

    /// How long a pod may be down before it counts as broken. A short `patience` does not make a
    /// pod that is starting a broken one.
    pub fn time_to_recover(&self) -> SignedDuration {
        self.patience.max(Self::PATIENCE)
    }

    /// Never fails: a faulty part is left out and named in `errors`.
    pub fn new(spec: DrainPolicySpec) -> Self {
        let (catalog, mut errors) = (operators::catalog(), Vec::new());

        let mut profiles: Vec<Profile> = Vec::new();
        let custom = spec.profiles.into_iter().map(|profile| (profile, false));
        let built_in = catalog.profiles.iter().map(|profile| (profile.clone(), true));
        for (profile, is_built_in) in custom.chain(built_in) {
            let name = profile.name.clone();
            let compiled = match profiles.iter().any(|earlier| earlier.name() == name) {
                true if is_built_in => continue,
                true => Err("an earlier profile has this name".into()),
                false => Profile::new(profile, operators::ALL),
            };
            match compiled {
                Ok(profile) => profiles.push(profile),
                Err(fault) => errors.push(format!("profile {}: {fault}", quoted(&name))),
            }
        }

        let critical = Profile::critical_services();
        let is_profile =
            |name: &str| profiles.iter().chain([&critical]).any(|it| it.name() == name);
        let mut exceptions = Vec::new();
        for (index, mut exception) in spec.exceptions.into_iter().enumerate() {
            let unknown = exception::take_unknown_rules(&mut exception);
            errors.extend(unknown.iter().map(|fault| format!("exceptions[{index}]: {fault}")));
            match Exception::try_from(exception) {
                Ok(exception) => {
                    let names = exception.profiles.iter().flatten();
                    let unknown = names.filter(|name| !is_profile(name));
                    errors.extend(unknown.map(|name| {
                        format!("exceptions[{index}]: there is no profile {}", quoted(name))
                    }));
                    exceptions.push(exception);
                }
                Err(fault) => errors.push(format!("exceptions[{index}]: {fault}")),
            }
        }

        let patience = spec.patience.as_deref().map_or(Ok(Self::PATIENCE), parse_patience);
        let patience = patience.unwrap_or_else(|fault| {
            errors.push(fault);
            Self::PATIENCE
        });
        let drain_controllers = catalog.drain_controllers.iter().cloned().map(Selector::from);
        Self {
            mode: spec.mode,
            patience,
            critical,
            exceptions,
            trusted_users: [spec.trusted_users, catalog.trusted_users.clone()].concat(),
            rebooters: [spec.rebooters, catalog.rebooters.clone()].concat(),
            handover: spec.handover,
            handover_without_access: Vec::new(),
            profiles,
            operators: operators::ALL,
            drain_controllers: drain_controllers.collect(),
            is_for_a_roll: false,
            large_group: 16,
            errors,
        }
    }

    /// The cluster's policy, without the parts that cannot be read.
    pub fn of(snapshot: &Snapshot) -> Self {
        let Some(stored) = snapshot.policy() else { return Self::default() };
        let (spec, left_out) = stored::read(&stored.spec);
        let mut policy = Self::new(spec);
        policy.errors.extend(left_out);
        let status = PolicyStatus::deserialize(&stored.status).unwrap_or_default();
        policy.handover_without_access = status.handover_without_access;
        policy
    }

    /// The same, in `default_mode` for as long as the cluster has no DrainPolicy.
    pub fn of_or(snapshot: &Snapshot, default_mode: Mode) -> Self {
        match snapshot.policy() {
            Some(_) => Self::of(snapshot),
            None => Self { mode: default_mode, ..Self::default() },
        }
    }

    /// The same profiles and exceptions, enforced, with every hand-over.
    pub fn for_a_roll(&self) -> Self {
        Self {
            mode: Mode::Enforce,
            handover: vec![Handover::Switchover, Handover::Surge],
            handover_without_access: Vec::new(),
            is_for_a_roll: true,
            ..self.clone()
        }
    }

    /// Every kind to watch: the core ones, the operators', and the profiles' resources.
    pub fn kinds(&self) -> Vec<Kind> {
        let of_operators = self.operators.iter().flat_map(|operator| operator.kinds()).copied();
        let resources = self.profiles.iter().filter_map(|it| Some(it.resource.as_ref()?.kind));
        let mut kinds = Kind::CORE.to_vec();
        for kind in of_operators.chain(resources) {
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        kinds
    }

    /// The first that matches.
    pub fn profile_of(&self, snapshot: &Snapshot, pod: &Pod) -> Option<&Profile> {
        let own = self.profiles.iter().find(|profile| profile.matches(snapshot, pod));
        // The protect label and the `self` rule guard a pod at least as well.
        let is_critical = || {
            critical::is_critical(snapshot, pod)
                && protection(pod).is_none()
                && !self.drain_controllers.iter().any(|marked| marked.matches(&pod.labels))
        };
        own.or_else(|| is_critical().then_some(&self.critical))
    }

    pub fn mode_of(&self, reason: Reason, pod: PodTraits) -> Mode {
        // No exception makes a roll take down what waiting or a hand-over would keep up.
        if self.is_for_a_roll && (reason.rule() == Rule::Availability || reason.is_handover()) {
            return Mode::Enforce;
        }
        let exception = self.exceptions.iter().find(|exception| exception.applies(reason, pod));
        exception.map_or(self.mode, |exception| exception.mode)
    }

    /// Whether an advisory reason denies. Only an exception that names the reason
    /// itself can ask for that.
    pub fn enforces_advice(&self, reason: Reason, pod: PodTraits) -> bool {
        let exception = self.exceptions.iter().find(|exception| exception.applies(reason, pod));
        exception.is_some_and(|it| it.mode == Mode::Enforce && it.names(reason))
    }

    /// The strictest mode among the reasons of a rule.
    pub fn strictest(&self, rule: Rule, pod: PodTraits) -> Mode {
        if self.exceptions.is_empty() {
            return self.mode;
        }
        let reasons =
            <Reason as strum::IntoEnumIterator>::iter().filter(|reason| reason.rule() == rule);
        reasons.map(|reason| self.mode_of(reason, pod)).min().unwrap_or(self.mode)
    }

    pub fn trusts(&self, user: &str) -> bool {
        self.trusted_users.iter().any(|trusted| trusted == user)
    }

    pub fn reboots(&self, user: &str) -> bool {
        self.rebooters.iter().any(|rebooter| rebooter == user)
    }
}
