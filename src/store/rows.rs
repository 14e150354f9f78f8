//! How each core kind is indexed.

use super::{Row, Tag};
use crate::api::{Outcome, Record, StoredPolicy};
use crate::model::{
    Attachment, Budget, Claim, Key, Labels, Namespace, Node, Pod, Selector, Volume, Workload,
};

impl Row for Pod {
    fn key(&self) -> &Key {
        &self.key
    }

    fn labels(&self) -> &Labels {
        &self.labels
    }

    fn tags(&self) -> Vec<Tag> {
        let mut tags = Vec::new();
        if let Some(node) = self.node_name() {
            tags.push(Tag::node(node));
            tags.extend(self.spec.host_ports.iter().map(|port| Tag::host_port(node, port.port)));
        }
        tags
    }

    fn selectors(&self) -> Vec<(&str, &Selector)> {
        let mut selectors = Vec::new();
        for term in self.spec.anti_affinity.iter() {
            let Some(selector) = &term.label_selector else { continue };
            if term.namespace_selector.is_some() {
                selectors.push((Tag::ANY_NAMESPACE, selector));
            } else if term.namespaces.is_empty() {
                selectors.push((self.key.namespace.as_str(), selector));
            } else {
                selectors.extend(term.namespaces.iter().map(|name| (name.as_str(), selector)));
            }
        }
        selectors
    }
}

impl Row for Node {
    fn key(&self) -> &Key {
        &self.key
    }

    fn labels(&self) -> &Labels {
        &self.labels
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
        if self.spec.outcome == Outcome::Blocked { vec![about, Tag::BLOCKED] } else { vec![about] }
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
}

impl Row for Volume {
    fn key(&self) -> &Key {
        &self.key
    }
}

impl Row for StoredPolicy {
    fn key(&self) -> &Key {
        &self.key
    }
}
