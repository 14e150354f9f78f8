//! How each core kind is indexed.

use super::{Row, Tag};
use crate::api::{Outcome, Record, StoredPolicy};
use crate::model::{
    Attachment, Budget, Claim, Extension, HOSTNAME, Job, Key, Labels, Namespace, Node, Pod,
    PodTerm, Quota, Selector, Service, Volume, Workload,
};

impl Row for Pod {
    fn key(&self) -> &Key {
        &self.key
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }

    fn tags(&self) -> Vec<Tag> {
        let tag =
            if self.is_ready() && self.is_active() { Tag::owner_of_ready } else { Tag::owner };
        let mut tags =
            Vec::from_iter(self.owner.iter().map(|it| tag(&self.key.namespace, it.kind, &it.name)));
        if let Some(owner) = self.owner.as_ref().filter(|_| self.is_pending_or_ending()) {
            tags.push(Tag::owner_of_pending_or_ending(
                &self.key.namespace,
                owner.kind,
                &owner.name,
            ));
        }
        if let Some(node) = self.node_name() {
            tags.push(Tag::node(node));
            tags.extend(self.spec.host_ports.iter().map(|port| Tag::host_port(node, port.port)));
        }
        tags
    }

    fn selectors(&self) -> Vec<(&str, &Selector)> {
        let terms = self.spec.anti_affinity.iter();
        terms.flat_map(|term| watched_by(term, &self.key.namespace)).collect()
    }
}

/// The term's selector, with each namespace that it looks at from a pod in `home`.
pub(super) fn watched_by<'a>(term: &'a PodTerm, home: &'a str) -> Vec<(&'a str, &'a Selector)> {
    let Some(selector) = &term.label_selector else { return Vec::new() };
    if term.namespace_selector.is_some() {
        vec![(Tag::ANY_NAMESPACE, selector)]
    } else if term.namespaces.is_empty() {
        vec![(home, selector)]
    } else {
        term.namespaces.iter().map(|name| (name.as_str(), selector)).collect()
    }
}

impl Row for Node {
    fn key(&self) -> &Key {
        &self.key
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }

    fn tags(&self) -> Vec<Tag> {
        Vec::from_iter(self.is_rebooting().then_some(Tag::REBOOTING))
    }
}

/// Found by the labels of its pods.
impl Row for Workload {
    fn key(&self) -> &Key {
        &self.key
    }

    fn labels(&self) -> &Labels {
        &self.template.labels
    }

    fn tags(&self) -> Vec<Tag> {
        let namespace = &self.key.namespace;
        let owner = self.owner.iter().map(|owner| Tag::owner(namespace, owner.kind, &owner.name));
        let service = Some(&self.service_name).filter(|name| !name.is_empty());
        owner.chain(service.map(|name| Tag::about(namespace, name))).collect()
    }

    fn selector_cost(&self) -> usize {
        self.selector.cost()
    }
}

impl Row for Budget {
    fn key(&self) -> &Key {
        &self.key
    }

    fn selectors(&self) -> Vec<(&str, &Selector)> {
        self.selector.iter().map(|selector| (self.key.namespace.as_str(), selector)).collect()
    }
}

impl Row for Attachment {
    fn key(&self) -> &Key {
        &self.key
    }

    fn tags(&self) -> Vec<Tag> {
        vec![Tag::node(&self.node)]
    }
}

impl Row for Record {
    fn key(&self) -> &Key {
        &self.key
    }

    fn tags(&self) -> Vec<Tag> {
        let about = Tag::about(&self.spec.object.namespace, &self.spec.object.name);
        let blocked = (self.spec.outcome == Outcome::Blocked).then_some(Tag::BLOCKED);
        let delaying = self.spec.waiting_since.map(|_| Tag::DELAYING);
        [Some(about), blocked, delaying].into_iter().flatten().collect()
    }
}

impl Row for Namespace {
    fn key(&self) -> &Key {
        &self.key
    }
}

impl Row for Claim {
    fn key(&self) -> &Key {
        &self.key
    }

    fn tags(&self) -> Vec<Tag> {
        self.volume.iter().map(|volume| Tag::about("", volume)).collect()
    }
}

impl Row for Volume {
    fn key(&self) -> &Key {
        &self.key
    }

    /// The first values of each requirement, which for a local volume are its nodes' names or labels.
    fn tags(&self) -> Vec<Tag> {
        let terms = self.node_affinity.iter().flat_map(|affinity| &affinity.terms);
        let mut tags = Vec::new();
        for requirement in terms.flat_map(|term| &term.match_expressions) {
            let is_a_label =
                self.is_on_machines_by(&requirement.key) && requirement.key != HOSTNAME;
            for value in requirement.one_of().unwrap_or_default().iter().take(16) {
                tags.push(Tag::node(value));
                tags.extend(is_a_label.then(|| Tag::label("", &requirement.key, value)));
            }
        }
        tags
    }
}

impl Row for StoredPolicy {
    fn key(&self) -> &Key {
        &self.key
    }
}
impl Row for Job {
    fn key(&self) -> &Key {
        &self.key
    }
}

impl Row for Quota {
    fn key(&self) -> &Key {
        &self.key
    }
}

impl Row for Service {
    fn key(&self) -> &Key {
        &self.key
    }

    fn selectors(&self) -> Vec<(&str, &Selector)> {
        vec![(self.key.namespace.as_str(), &self.selector)]
    }

    fn tags(&self) -> Vec<Tag> {
        Vec::from_iter(self.balanced_to.map(|_| Tag::BALANCED))
    }
}

impl Row for Extension {
    fn key(&self) -> &Key {
        &self.key
    }

    fn tags(&self) -> Vec<Tag> {
        self.backends.iter().map(|backend| Tag::about(&backend.service.namespace, "")).collect()
    }
}
