//! Choosing pods by pattern: a `namespace/name`, or the start of one followed by `*`.

use serde_json::Value;

use super::api::id_of;

/// Values by pod pattern. The latest pattern that matches wins.
pub(super) struct Settings<T>(Vec<(String, T)>);

impl<T> Default for Settings<T> {
    fn default() -> Self {
        Settings(Vec::new())
    }
}

impl<T: Clone> Settings<T> {
    pub fn set(&mut self, pattern: &str, value: T) {
        self.0.push((pattern.to_owned(), value));
    }

    pub fn remove(&mut self, pattern: &str) {
        self.0.retain(|(other, _)| other != pattern);
    }

    pub fn get(&self, pod: &Value) -> Option<T> {
        let found = self.0.iter().rfind(|(pattern, _)| matches(pattern, pod));
        found.map(|(_, value)| value.clone())
    }
}

pub(super) fn matches(pattern: &str, pod: &Value) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => id_of(pod).starts_with(prefix),
        None => id_of(pod) == pattern,
    }
}
