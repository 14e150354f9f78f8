//! A profile, checked: which pods it has, and the part that each plays.

use super::Catalog;
use super::resource::ResourceReader;
use crate::api::{DataSpec, ProfileSpec, Rule};
use crate::model::{Containers, Labels, Owner, OwnerKind, Pod, Selector, SelectorSpec, Workload};
use crate::store::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Primary,
    Standby,
    /// Neither serves nor could take over.
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// As it was written, with its operators' defaults.
    pub spec: ProfileSpec,
    pub rules: Vec<Rule>,
    pub noun: String,
    /// The rules that its operators' own findings belong to.
    pub operator_rules: Vec<Rule>,
    /// A label that splits a group further, where the pods have it.
    pub shard_label: Option<&'static str>,
    /// What a pod must also pass. A template alone then never shows that its pods are members.
    pub member_test: Option<fn(&Pod) -> bool>,
    pub selector: Selector,
    pub resource: Option<ResourceReader>,
    /// Only its last replica that is up is ever denied.
    pub is_critical_service: bool,
    primary: Option<Selector>,
    standby: Option<Selector>,
    voters: Option<Selector>,
    one_at_a_time: Vec<Selector>,
    up_when: Option<Selector>,
    data_members: Option<Selector>,
}

fn compile(field: &str, spec: &Option<SelectorSpec>) -> Result<Option<Selector>, String> {
    let Some(selector) = spec.clone().map(Selector::from) else { return Ok(None) };
    if selector.requirements().is_empty() {
        return Err(format!("{field} is empty, so it would match every pod"));
    }
    selector.fault().map_or(Ok(Some(selector)), |fault| Err(format!("{field}: {fault}")))
}

/// Why these fields cannot go together.
fn contradiction(spec: &ProfileSpec, rules: &[Rule]) -> Option<&'static str> {
    let has_primary = rules.contains(&Rule::Primary);
    let matches_all = spec.selector.is_none()
        && spec.images.is_empty()
        && spec.ports.is_empty()
        && spec.all_ports.is_empty()
        && spec.owner_kind.is_none();
    let is_image_name = |image: &String| !image.is_empty() && !image.contains(['/', ':', '@']);
    let faults = [
        (rules.is_empty(), "it needs rule or rules"),
        (matches_all, "it needs a selector, images, ports or an ownerKind"),
        (has_primary && spec.primary.is_none(), "the primary rule needs a primary selector"),
        (
            !has_primary && (spec.primary.is_some() || spec.standby.is_some()),
            "primary and standby need the primary rule",
        ),
        (spec.voters.is_some() && !rules.contains(&Rule::Quorum), "voters needs the quorum rule"),
        (
            (!spec.one_at_a_time.is_empty() || spec.accept_downtime)
                && !rules.contains(&Rule::Quorum),
            "oneAtATime and acceptDowntime need the quorum rule",
        ),
        (spec.group_by_name && !spec.group_by.is_empty(), "give groupBy or groupByName, not both"),
        (spec.interchangeable && !spec.group_by_name, "interchangeable needs groupByName"),
        (
            !spec.images.iter().all(is_image_name),
            "name an image by the last element of its path, with no tag",
        ),
    ];
    faults.into_iter().find_map(|(applies, fault)| applies.then_some(fault))
}

impl Profile {
    pub fn new(spec: ProfileSpec, catalog: &Catalog) -> Result<Self, String> {
        let rules = spec.all_rules();
        if let Some(fault) = contradiction(&spec, &rules) {
            return Err(fault.into());
        }
        let mut label_keys = spec.group_by.iter().chain(&spec.scope_label);
        if let Some(fault) = label_keys.find_map(|key| Selector::key_fault(key)) {
            return Err(fault);
        }
        // An empty one stands for all the members.
        let one_at_a_time: Vec<Selector> =
            spec.one_at_a_time.iter().cloned().map(Into::into).collect();
        if let Some(fault) = one_at_a_time.iter().find_map(Selector::fault) {
            return Err(format!("oneAtATime: {fault}"));
        }
        let resource = spec.resource.as_ref().map(|it| ResourceReader::new(it, &spec.group_by));
        let mut profile = Self {
            rules,
            noun: spec.noun.clone().unwrap_or_else(|| format!("{} group", spec.name)),
            selector: compile("selector", &spec.selector)?.unwrap_or_default(),
            resource: resource.transpose().map_err(|fault| format!("resource: {fault}"))?,
            primary: compile("primary", &spec.primary)?,
            standby: compile("standby", &spec.standby)?,
            voters: compile("voters", &spec.voters)?,
            one_at_a_time,
            data_members: compile(
                "data.members",
                &spec.data.as_ref().and_then(|it| it.members.clone()),
            )?,
            up_when: compile("upWhen", &spec.up_when)?,
            spec,
            ..Self::default()
        };
        catalog.prepare.iter().try_for_each(|prepare| prepare(&mut profile))?;
        Ok(profile)
    }

    pub(super) fn critical_services() -> Self {
        Self {
            spec: ProfileSpec { name: "critical-services".into(), ..ProfileSpec::default() },
            rules: vec![Rule::Replacement],
            is_critical_service: true,
            ..Self::default()
        }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn matches(&self, snapshot: &Snapshot, pod: &Pod) -> bool {
        // A backup or an upgrade often carries the labels of its database.
        let is_job = || self.rules != [Rule::Replacement] && pod.is_owned_by(OwnerKind::Job);
        self.describes(&pod.labels, &pod.spec.containers, || snapshot.owners_of(pod))
            && !is_job()
            && !self.is_proxy_or_agent(snapshot, pod)
            && self.member_test.is_none_or(|passes| passes(pod))
    }

    /// These run a system's image on its ports too, but have no place of their own in it.
    fn is_proxy_or_agent(&self, snapshot: &Snapshot, pod: &Pod) -> bool {
        let is_agent = pod.stays_on_node || pod.is_owned_by(OwnerKind::Node);
        self.spec.group_by_name
            && (is_agent
                || snapshot.top_workload(pod).is_some_and(|it| self.is_proxy(snapshot, it)))
    }

    fn is_proxy(&self, snapshot: &Snapshot, workload: &Workload) -> bool {
        let set = || snapshot.stateful_sets.get(&workload.key);
        self.spec.group_by_name
            && !self.spec.interchangeable
            && workload.replicas > 1
            && !set().is_some_and(|set| std::ptr::eq(set, workload))
    }

    /// Whether the pods of this workload are sure to match.
    pub fn matches_template(&self, snapshot: &Snapshot, workload: &Workload) -> bool {
        let template = &workload.template;
        self.describes(&template.labels, &template.spec.containers, || workload.owners())
            && !self.is_proxy(snapshot, workload)
            && self.member_test.is_none()
    }

    fn describes<'a, Owners: Iterator<Item = &'a Owner>>(
        &self,
        labels: &Labels,
        containers: &Containers,
        owners: impl FnOnce() -> Owners,
    ) -> bool {
        let ProfileSpec { images, ports, all_ports, owner_kind, .. } = &self.spec;
        let runs = |image: &String| containers.images.iter().any(|own| own == image);
        self.selector.matches(labels)
            && (images.is_empty() || images.iter().any(runs))
            && (ports.is_empty() || ports.iter().any(|port| containers.ports.contains(port)))
            && all_ports.iter().all(|port| containers.ports.contains(port))
            && owner_kind.as_ref().is_none_or(|kind| owners().any(|it| it.kind_name == *kind))
    }

    pub fn role(&self, pod: &Pod) -> Role {
        if self.primary.as_ref().is_some_and(|primary| primary.matches(&pod.labels)) {
            Role::Primary
        } else if self.standby.as_ref().is_none_or(|standby| standby.matches(&pod.labels)) {
            Role::Standby
        } else {
            Role::Other
        }
    }

    pub fn votes(&self, labels: &Labels) -> bool {
        self.voters.as_ref().map_or(self.one_at_a_time.is_empty(), |voters| voters.matches(labels))
    }

    pub fn goes_one_at_a_time(&self, labels: &Labels) -> bool {
        self.one_at_a_time.iter().any(|selector| selector.matches(labels))
    }

    /// Whether the member keeps a copy of the group's data, or of a part of it.
    pub fn holds_data(&self, pod: &Pod) -> bool {
        let is_named = |data: &DataSpec| {
            self.data_members.as_ref().is_none_or(|members| members.matches(&pod.labels))
                && data.port.is_none_or(|port| pod.spec.containers.ports.contains(&port))
                && !pod.key.name.split('-').skip(1).any(|part| part == "arbiter" || part == "arb")
        };
        self.goes_one_at_a_time(&pod.labels) || self.spec.data.as_ref().is_some_and(is_named)
    }

    /// Whether an eviction destroys the member's copy.
    pub fn loses_copy(&self, pod: &Pod) -> bool {
        pod.stores_in_empty_dir() && self.holds_data(pod)
    }

    /// The same for a sole primary, whose cache would be no loss.
    pub fn loses_only_copy(&self, pod: &Pod) -> bool {
        self.loses_copy(pod) && !self.spec.data.as_ref().is_some_and(|data| data.cache)
    }

    pub fn is_sharded(&self) -> bool {
        self.spec.data.as_ref().is_some_and(|data| data.sharded)
    }

    /// Where every member takes writes, `standby` names the primaries too.
    pub fn could_take_over(&self, pod: &Pod) -> bool {
        let is_named = self.standby.as_ref().map(|standby| standby.matches(&pod.labels));
        is_named.unwrap_or_else(|| self.role(pod) == Role::Standby)
    }

    /// Whether the pod has any value for the label that marks the primary.
    pub fn has_role_label(&self, pod: &Pod) -> bool {
        let mut requirements = self.primary.iter().flat_map(Selector::requirements);
        requirements.any(|requirement| pod.labels.get(&requirement.key).is_some())
    }

    /// What its labels say against counting on the pod.
    pub fn unmet_label(&self, pod: &Pod) -> Option<String> {
        let mut requirements = self.up_when.iter().flat_map(Selector::requirements);
        let unmet = requirements.find(|it| !it.accepts(pod.labels.get(&it.key)))?;
        Some(match pod.labels.get(&unmet.key) {
            Some(value) => format!("is labelled {}={value}", unmet.key),
            None => format!("has no label {}", unmet.key),
        })
    }
}
