//! A profile's `resource`: how to find the operator's object for a pod, and what it says.

use crate::api::ResourceSpec;
use crate::model::{Name, Pod, Selector};
use crate::store::{Kind, Query, Resource, ResourceFields, Snapshot};
use crate::text::{is_name, quoted};

#[derive(Clone, Debug)]
pub struct ResourceReader {
    pub kind: Kind,
    name_label: Option<String>,
    first_group_label: Option<String>,
    healthy: Vec<String>,
}

impl ResourceReader {
    pub fn new(spec: &ResourceSpec, group_by: &[String]) -> Result<Self, String> {
        // These become part of a URL.
        let version = spec.api_version.split_once('/');
        if !version.is_some_and(|(group, version)| is_name(group) && is_name(version)) {
            return Err(format!("apiVersion {} is not group/version", quoted(&spec.api_version)));
        }
        let plural = spec.plural.clone().unwrap_or_else(|| spec.kind.to_lowercase() + "s");
        if let Some(name) = [&spec.kind, &plural].into_iter().find(|name| !is_name(name)) {
            return Err(format!("{} is not the name of a kind", quoted(name)));
        }
        if let Some(fault) = spec.name_label.as_deref().and_then(Selector::key_fault) {
            return Err(fault);
        }
        if spec.size.is_none() && spec.health.is_none() && spec.members_down.is_none() {
            return Err("it needs a size or a health, or membersDown".into());
        }
        let health = spec.health.as_ref();
        let fields = ResourceFields::parse([
            spec.size.as_deref(),
            health.map(|it| &*it.path),
            spec.members_down.as_deref(),
        ])?;
        Ok(Self {
            kind: fields.into_kind(&spec.api_version, &spec.kind, &plural),
            name_label: spec.name_label.clone(),
            first_group_label: group_by.first().cloned(),
            healthy: health.map(|health| health.healthy.clone()).unwrap_or_default(),
        })
    }

    fn name<'a>(&self, snapshot: &'a Snapshot, pod: &'a Pod) -> Option<&'a Name> {
        let owner = || snapshot.owners_of(pod).find(|owner| owner.kind_name == self.kind.kind);
        let name = match &self.name_label {
            Some(label) => pod.labels.get(label),
            None => match owner() {
                Some(owner) => Some(&owner.name),
                None => pod.labels.get(self.first_group_label.as_ref()?),
            },
        };
        name.filter(|name| is_name(name))
    }

    pub fn query(&self, snapshot: &Snapshot, pod: &Pod) -> Option<Query> {
        Some(Query::within(self.kind, &pod.key.namespace).named(self.name(snapshot, pod)?.clone()))
    }

    pub fn find<'a>(&self, snapshot: &'a Snapshot, pod: &Pod) -> Option<&'a Resource> {
        snapshot.table(self.kind)?.find(&pod.key.namespace, self.name(snapshot, pod)?)
    }

    /// Says so, if the object lists the pod as down. It may call a pod by its domain name.
    pub fn reports_down(&self, resource: &Resource, pod: &Pod) -> Option<String> {
        let names_pod = |name: &Name| name.split('.').next() == Some(&pod.key.name);
        let is_down = resource.members_down.iter().any(names_pod);
        is_down.then(|| format!("is down, says {} {}", self.kind.kind, resource.key))
    }

    /// What is wrong with the object's health, as a clause.
    pub fn ill_health(&self, resource: &Resource) -> Option<String> {
        let value = resource.health.iter().find(|it| !self.healthy.iter().any(|ok| ok == *it))?;
        Some(format!("{} {} reports {}", self.kind.kind, resource.key, quoted(value)))
    }
}
