//! Which pods form a group, and who in it is healthy.

mod group;
pub mod health;
pub mod patroni;
mod scope;
#[cfg(test)]
mod tests;

pub use group::Group;
pub use scope::{Guard, Query, Scope, guards};

use super::policy::{HealthReader, Operator, ProfileRule, ProfileSpec};
use crate::model::{Name, OwnerKind, Pod, Rule, Selector, SelectorSpec};

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub rule: Rule,
    pub noun: String,
    pub health: Option<HealthReader>,
    pub operator: Option<Operator>,
    selector: Selector,
    group_by: Vec<Name>,
    primary: Option<Selector>,
    standby: Option<Selector>,
    require_status: bool,
    scope_label: Option<String>,
}

impl Profile {
    fn matches(&self, pod: &Pod) -> bool {
        // A backup or an upgrade often carries the labels of its database.
        let is_job = || self.rule != Rule::Replacement && pod.is_owned_by(OwnerKind::Job);
        let has_status = || matches!(pod.patroni.as_deref(), Some(Ok(status)) if status.has_api);
        self.selector.matches(&pod.labels) && !is_job() && (!self.require_status || has_status())
    }

    pub fn is_primary(&self, pod: &Pod) -> bool {
        self.primary.as_ref().is_some_and(|primary| primary.matches(&pod.labels))
    }

    pub fn is_standby(&self, pod: &Pod) -> bool {
        !self.is_primary(pod)
            && self.standby.as_ref().is_none_or(|standby| standby.matches(&pod.labels))
    }

    /// The label that holds Patroni's name for the pod's cluster, and that name.
    pub fn patroni_scope<'a>(&'a self, pod: &'a Pod) -> Option<(&'a str, &'a Name)> {
        let labels =
            self.scope_label.as_deref().into_iter().chain(self.group_by.last().map(Name::as_str));
        labels.into_iter().find_map(|label| Some((label, pod.labels.get(label)?)))
    }
}

fn compile(field: &str, spec: SelectorSpec) -> Result<Selector, String> {
    let selector = Selector::from(spec);
    if selector.requirements().is_empty() {
        return Err(format!("{field} is empty, so it would match every pod"));
    }
    selector.fault().map_or(Ok(selector), |fault| Err(format!("{field}: {fault}")))
}

impl TryFrom<ProfileSpec> for Profile {
    type Error = String;

    fn try_from(spec: ProfileSpec) -> Result<Self, String> {
        let is_primary = spec.rule == ProfileRule::Primary;
        let patroni = spec.health == Some(HealthReader::Patroni);
        let faults = [
            (is_primary && spec.primary.is_none(), "the primary rule needs a primary selector"),
            (
                !is_primary && (spec.primary.is_some() || spec.standby.is_some()),
                "primary and standby need the primary rule",
            ),
            (patroni && !is_primary, "health Patroni needs the primary rule"),
            (
                patroni && spec.group_by.is_empty() && spec.scope_label.is_none(),
                "health Patroni needs groupBy or scopeLabel",
            ),
            (
                spec.health == Some(HealthReader::Rook) && spec.rule != ProfileRule::Quorum,
                "health Rook needs the quorum rule",
            ),
            (spec.require_status && !patroni, "requireStatus needs health Patroni"),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
            return Err(fault.into());
        }
        if let Some(fault) =
            spec.group_by.iter().chain(&spec.scope_label).find_map(|key| Selector::key_fault(key))
        {
            return Err(fault);
        }
        Ok(Self {
            rule: match spec.rule {
                ProfileRule::Primary => Rule::Primary,
                ProfileRule::Quorum => Rule::Quorum,
                ProfileRule::Replacement => Rule::Replacement,
            },
            noun: spec.noun.unwrap_or_else(|| format!("{} group", spec.name)),
            name: spec.name,
            health: spec.health,
            operator: spec.operator,
            selector: compile("selector", spec.selector)?,
            group_by: spec.group_by.into_iter().map(Name::from).collect(),
            primary: spec.primary.map(|primary| compile("primary", primary)).transpose()?,
            standby: spec.standby.map(|standby| compile("standby", standby)).transpose()?,
            require_status: spec.require_status,
            scope_label: spec.scope_label,
        })
    }
}
