//! Which objects a list or a watch asks for: by namespace, labels and fields.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::store::Stored;

/// The parts of an object that the server reads.
#[derive(Deserialize)]
pub struct Facts {
    pub metadata: Metadata,
    #[serde(default)]
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Metadata {
    name: String,
    pub resource_version: String,
    #[serde(default)]
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
}

enum Subject {
    Label(String),
    Name,
    NodeName,
}

struct Requirement {
    subject: Subject,
    /// With none, any value will do.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Requirement {
    fn parse(term: &str, subject: impl Fn(&str) -> Option<Subject>) -> Result<Requirement, String> {
        let operators =
            [(" notin ", true), (" in ", false), ("!=", true), ("==", false), ("=", false)];
        let comparison = operators.into_iter().find_map(|(operator, is_negated)| {
            let (key, values) = term.split_once(operator)?;
            let values = values.trim().trim_matches(['(', ')']).split(',');
            let values = values.map(|value| value.trim().to_owned()).collect();
            Some((key, Some(values), is_negated))
        });
        let existence = (term.trim_start_matches('!'), None, term.starts_with('!'));
        let (key, values, is_negated) = comparison.unwrap_or(existence);
        let subject = subject(key.trim()).ok_or_else(|| format!("cannot select by {key}"))?;
        Ok(Requirement { subject, values, is_negated })
    }

    fn matches(&self, facts: &Facts) -> bool {
        let found = match &self.subject {
            Subject::Label(key) => facts.metadata.labels.get(key),
            Subject::Name => Some(&facts.metadata.name),
            Subject::NodeName => facts.spec.node_name.as_ref(),
        };
        let is_wanted = |found| self.values.as_ref().is_none_or(|values| values.contains(found));
        found.is_some_and(is_wanted) != self.is_negated
    }
}

pub struct Filter {
    /// `namespace/`, or nothing.
    pub key_prefix: String,
    requirements: Vec<Requirement>,
}

impl Filter {
    pub fn parse(key_prefix: String, labels: &str, fields: &str) -> Result<Filter, String> {
        let label = |key: &str| Some(Subject::Label(key.to_owned()));
        let field = |key: &str| match key {
            "metadata.name" => Some(Subject::Name),
            "spec.nodeName" => Some(Subject::NodeName),
            _ => None,
        };
        let labels = terms(labels).map(|term| Requirement::parse(term, label));
        let fields = terms(fields).map(|term| Requirement::parse(term, field));
        Ok(Filter { key_prefix, requirements: labels.chain(fields).collect::<Result<_, _>>()? })
    }

    pub fn matches(&self, object: &Stored) -> bool {
        object.key.starts_with(&self.key_prefix)
            && self.requirements.iter().all(|it| it.matches(object.facts()))
    }
}

/// Splits at the commas that are outside parentheses.
fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    let terms = selector.split(move |character| {
        in_set = character == '(' || (in_set && character != ')');
        character == ',' && !in_set
    });
    terms.map(str::trim).filter(|term| !term.is_empty())
}
