//! A DrainPolicy, checked and merged with what is built in.

mod catalog;
pub mod critical;
mod exception;
mod profile;
mod resource;
mod stored;
#[cfg(test)]
mod tests;

use jiff::SignedDuration;
use serde::Deserialize;
use strum::IntoEnumIterator;

pub use self::catalog::Catalog;
use self::exception::Exception;
pub use self::exception::PodTraits;
pub use self::profile::{Profile, Role};
use crate::api::{DrainPolicySpec, Handover, Mode, PolicyStatus, Reason, Rule, Trait};
use crate::model::{Pod, Selector};
use crate::store::{Kind, Snapshot};
use crate::text::quoted;

#[derive(Clone, Debug)]
pub struct Policy {
    pub mode: Mode,
    /// The longest that an ordinary pod is delayed.
    pub patience: SignedDuration,
    exceptions: Vec<Exception>,
    pub trusted_users: Vec<String>,
    rebooters: Vec<String>,
    remaking_owners: Vec<String>,
    pub handover: Vec<Handover>,
    /// The actions in `handover` that RBAC does not permit.
    pub handover_without_access: Vec<Handover>,
    pub profiles: Vec<Profile>,
    /// For the critical services, which are found from the API and not by their labels.
    critical: Profile,
    operator_kinds: Vec<Kind>,
    pub drain_controllers: Vec<Selector>,
    /// A workload with more pods is counted, and not listed. Only the simulation changes it.
    pub large_group: usize,
    /// No exception applies to these.
    always_enforced: Vec<Reason>,
    pub node_overrides_cover_pods: bool,
    /// The parts that were left out, and why.
    pub errors: Vec<String>,
}

fn parse_patience(text: &str) -> Result<SignedDuration, String> {
    let duration = crate::text::parse_duration(text).and_then(|it| it.try_into().ok());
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
    pub fn new(spec: DrainPolicySpec, catalog: &Catalog) -> Self {
        let mut errors = Vec::new();

        let mut profiles: Vec<Profile> = Vec::new();
        let custom = spec.profiles.into_iter().map(|profile| (profile, false));
        let built_in = catalog.profiles.iter().map(|profile| (profile.clone(), true));
        for (profile, is_built_in) in custom.chain(built_in) {
            let name = profile.name.clone();
            let compiled = match profiles.iter().any(|earlier| earlier.name() == name) {
                true if is_built_in => continue,
                true => Err("an earlier profile has this name".into()),
                false => Profile::new(profile, catalog),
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
            remaking_owners: catalog.remaking_owners.clone(),
            handover: spec.handover,
            handover_without_access: Vec::new(),
            profiles,
            operator_kinds: catalog.kinds.clone(),
            drain_controllers: drain_controllers.collect(),
            always_enforced: Vec::new(),
            node_overrides_cover_pods: true,
            large_group: 16,
            errors,
        }
    }

    /// The policy of a cluster that has no DrainPolicy.
    pub fn built_in(catalog: &Catalog) -> Self {
        Self::new(DrainPolicySpec::default(), catalog)
    }

    /// The cluster's policy, without the parts that cannot be read.
    pub fn of(snapshot: &Snapshot, catalog: &Catalog) -> Self {
        let Some(stored) = snapshot.policy() else { return Self::built_in(catalog) };
        let (spec, left_out) = stored::read(&stored.spec);
        let mut policy = Self::new(spec, catalog);
        policy.errors.extend(left_out);
        let status = PolicyStatus::deserialize(&stored.status).unwrap_or_default();
        policy.handover_without_access = status.handover_without_access;
        policy
    }

    /// The same, in `default_mode` for as long as the cluster has no DrainPolicy.
    pub fn of_or(snapshot: &Snapshot, catalog: &Catalog, default_mode: Mode) -> Self {
        match snapshot.policy() {
            Some(_) => Self::of(snapshot, catalog),
            None => Self { mode: default_mode, ..Self::built_in(catalog) },
        }
    }

    /// The same profiles and exceptions, as `drainguard drain` applies them.
    pub fn for_a_roll(&self) -> Self {
        // No exception makes a roll take down what waiting or a hand-over would keep up.
        let keeps_up = |it: &Reason| it.rule() == Rule::Availability || it.is(Trait::Handover);
        Self {
            mode: Mode::Enforce,
            always_enforced: Reason::iter().filter(keeps_up).collect(),
            // Giving up a node's local data must not also give up its pods' quorums.
            node_overrides_cover_pods: false,
            // The roll does its own, with its user's rights.
            handover: Vec::new(),
            handover_without_access: Vec::new(),
            ..self.clone()
        }
    }

    /// Every kind to watch: the core ones, the operators', and the profiles' resources.
    pub fn kinds(&self) -> Vec<Kind> {
        let of_operators = self.operator_kinds.iter().copied();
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
                && pod.protection().is_none()
                && !self.drain_controllers.iter().any(|selector| selector.matches(&pod.labels))
        };
        own.or_else(|| is_critical().then_some(&self.critical))
    }

    pub fn mode_of(&self, reason: Reason, pod: PodTraits) -> Mode {
        if self.always_enforced.contains(&reason) {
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
        let reasons = Reason::iter().filter(|reason| reason.rule() == rule);
        reasons.map(|reason| self.mode_of(reason, pod)).min().unwrap_or(self.mode)
    }

    /// Whether an operator is known to make the pod again, which Kubernetes itself would not.
    pub fn remakes(&self, pod: &Pod) -> bool {
        let others = pod.other_owners.iter().flat_map(|owners| owners.iter());
        let mut owners = pod.owner.as_deref().into_iter().chain(others);
        owners.any(|owner| self.remaking_owners.iter().any(|kind| *kind == owner.kind_name))
    }

    pub fn trusts(&self, user: &str) -> bool {
        self.trusted_users.iter().any(|trusted| trusted == user)
    }

    pub fn reboots(&self, user: &str) -> bool {
        self.rebooters.iter().any(|rebooter| rebooter == user)
    }
}
