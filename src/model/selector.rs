//! Label selectors, as the API and `kubectl -l` write them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::labels::pooled;
use super::meta::or_default;
use super::{Labels, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    /// Only node affinity has this and `Lt`.
    Gt,
    Lt,
    /// One of a later Kubernetes. It accepts nothing.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "message": "In and NotIn need values; Exists and DoesNotExist take none",
}]))]
pub struct Requirement {
    #[schemars(with = "String", length(min = 1, max = 317))]
    pub key: Name,
    #[schemars(with = "String", length(max = 12), extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"]))]
    operator: Operator,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "<[Name]>::is_empty")]
    #[schemars(with = "Vec<String>", length(max = 256))]
    values: Arc<[Name]>,
}

impl Requirement {
    pub fn equal(key: impl Into<Name>, value: impl Into<Name>) -> Self {
        Self { key: key.into(), operator: Operator::In, values: [value.into()].into() }
    }

    pub fn unequal(key: impl Into<Name>, value: impl Into<Name>) -> Self {
        Self { operator: Operator::NotIn, ..Self::equal(key, value) }
    }

    pub fn absent(key: Name) -> Self {
        Self { key, operator: Operator::DoesNotExist, values: Arc::default() }
    }

    /// The values of which the label must have one, if it is that kind of requirement.
    pub fn one_of(&self) -> Option<&[Name]> {
        (self.operator == Operator::In).then_some(&self.values)
    }

    pub fn is_understood(&self) -> bool {
        self.operator != Operator::Unknown
    }

    /// What one test of it costs, in steps.
    pub fn cost(&self) -> usize {
        1 + self.values.len() / 4
    }

    pub fn accepts(&self, value: Option<&Name>) -> bool {
        let number = |text: Option<&Name>| text.and_then(|text| text.parse::<i64>().ok());
        let numbers = || number(value).zip(number(self.values.first()));
        match self.operator {
            Operator::In => value.is_some_and(|value| self.values.contains(value)),
            Operator::NotIn => value.is_none_or(|value| !self.values.contains(value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
            Operator::Unknown => false,
        }
    }

    /// Why the API server would refuse this in a label selector.
    fn fault(&self) -> Option<String> {
        let values_fit = match self.operator {
            Operator::In | Operator::NotIn => !self.values.is_empty(),
            Operator::Exists | Operator::DoesNotExist => self.values.is_empty(),
            Operator::Gt | Operator::Lt | Operator::Unknown => false,
        };
        if !is_label_key(&self.key) {
            Some(format!("{:?} is not a label key", self.key))
        } else if !values_fit {
            Some(format!("operator {:?} does not fit the values of {}", self.operator, self.key))
        } else {
            let bad = self.values.iter().find(|value| !value.is_empty() && !is_word(value, 63))?;
            Some(format!("{bad:?} is not a label value"))
        }
    }
}

fn is_word(text: &str, longest: usize) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}

fn is_label_key(key: &str) -> bool {
    let Some((prefix, name)) = key.split_once('/') else { return is_word(key, 63) };
    prefix.len() <= 253
        && prefix.split('.').all(|part| is_word(part, 253))
        && !prefix.contains(|c: char| c == '_' || c.is_ascii_uppercase())
        && is_word(name, 63)
}

/// A label selector.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelectorSpec {
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, String>")]
    match_labels: BTreeMap<Name, Name>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<Requirement>", length(max = 32))]
    match_expressions: Vec<Requirement>,
}

/// All requirements must hold, so an empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "SelectorSpec")]
pub struct Selector(Box<[Requirement]>);

impl From<SelectorSpec> for Selector {
    fn from(spec: SelectorSpec) -> Self {
        let equal = spec
            .match_labels
            .into_iter()
            .map(|(key, value)| Requirement::equal(pooled(key), value));
        equal.chain(spec.match_expressions).collect()
    }
}

impl FromIterator<Requirement> for Selector {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        Self(requirements.into_iter().collect())
    }
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| requirement.accepts(labels.get(&requirement.key)))
    }

    /// What one test of it costs, in steps.
    pub fn cost(&self) -> usize {
        1 + self.0.iter().map(Requirement::cost).sum::<usize>()
    }

    pub fn requirements(&self) -> &[Requirement] {
        &self.0
    }

    /// The labels that every match has, each with the values of which it has one.
    pub fn required(&self) -> impl Iterator<Item = (&Name, &[Name])> {
        self.0.iter().filter_map(|requirement| Some((&requirement.key, requirement.one_of()?)))
    }

    /// The labels for which it accepts exactly one value.
    pub fn fixed(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.required().filter_map(|(key, values)| match values {
            [value] => Some((key, value)),
            _ => None,
        })
    }

    pub fn and(&self, more: impl IntoIterator<Item = Requirement>) -> Self {
        self.0.iter().cloned().chain(more).collect()
    }

    /// Why the API server would refuse this selector.
    pub fn fault(&self) -> Option<String> {
        self.0.iter().find_map(Requirement::fault)
    }

    /// Why the API server would refuse `key` as a label's key.
    pub fn key_fault(key: &str) -> Option<String> {
        Requirement::equal(key, "").fault()
    }
}

/// The form that the API server takes as `labelSelector`.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, operator, values }) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            let list = values.join(",");
            match operator {
                Operator::In if values.len() == 1 => write!(f, "{key}={list}"),
                Operator::In => write!(f, "{key} in ({list})"),
                Operator::NotIn => write!(f, "{key} notin ({list})"),
                Operator::Exists => write!(f, "{key}"),
                Operator::DoesNotExist => write!(f, "!{key}"),
                Operator::Gt => write!(f, "{key}>{list}"),
                Operator::Lt => write!(f, "{key}<{list}"),
                Operator::Unknown => write!(f, "{key},!{key}"),
            }?;
        }
        Ok(())
    }
}

/// The form that `kubectl -l` takes.
impl std::str::FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut in_list = false;
        let parts = text.split(move |c| {
            in_list = (in_list || c == '(') && c != ')';
            c == ',' && !in_list
        });
        let selector: Self = parts.map(|part| Requirement::parse(part.trim())).collect();
        selector.fault().map_or(Ok(selector), Err)
    }
}

impl Requirement {
    /// What fits no form becomes a key, and is refused as one.
    fn parse(text: &str) -> Self {
        let listed = |word: &str| {
            let (head, list) = text.strip_suffix(')')?.split_once('(')?;
            let values = list.split(',').map(str::trim);
            Some((head.trim_end().strip_suffix(word)?.trim(), values.map(Name::from).collect()))
        };
        let compared = |sign: &str| {
            text.split_once(sign).map(|(key, value)| (key.trim(), vec![value.trim().into()]))
        };
        let forms = [
            (Operator::NotIn, listed(" notin").or_else(|| compared("!="))),
            (Operator::In, listed(" in").or_else(|| compared("==")).or_else(|| compared("="))),
            (Operator::DoesNotExist, text.strip_prefix('!').map(|key| (key.trim(), Vec::new()))),
        ];
        let found = forms.into_iter().find_map(|(operator, parts)| Some((operator, parts?)));
        let (operator, (key, values)) = found.unwrap_or((Operator::Exists, (text, Vec::new())));
        Self { key: key.into(), operator, values: values.into() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selector(key: &str, operator: &str, values: &[&str]) -> Selector {
        let spec =
            json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        serde_json::from_value(spec).unwrap()
    }

    #[test]
    fn operators_match_as_kubernetes_does() {
        let labels: Labels = serde_json::from_value(json!({"a": "x", "n": "5"})).unwrap();
        let table: [(&str, &str, &[&str], bool, &str); 10] = [
            ("a", "In", &["x"], true, "a=x"),
            ("a", "In", &["y", "z"], false, "a in (y,z)"),
            ("a", "NotIn", &["x"], false, "a notin (x)"),
            ("b", "NotIn", &["x"], true, "b notin (x)"),
            ("a", "Exists", &[], true, "a"),
            ("a", "DoesNotExist", &[], false, "!a"),
            ("n", "Gt", &["4"], true, "n>4"),
            ("n", "Gt", &["5"], false, "n>5"),
            ("n", "Lt", &["10"], true, "n<10"),
            ("a", "Lt", &["10"], false, "a<10"),
        ];
        for (key, operator, values, matches, query) in table {
            let selector = selector(key, operator, values);
            assert_eq!((selector.matches(&labels), selector.to_string()), (matches, query.into()));
        }
    }

    #[test]
    fn kubectl_selectors_are_parsed() {
        let table = [
            ("a=x, b==y,c!=z", Some("a=x,b=y,c notin (z)")),
            ("a in (x, y),!b,c,d notin(z)", Some("a in (x,y),!b,c,d notin (z)")),
            ("a=", Some("a=")),
            ("a!=", Some("a notin ()")),
            ("a notin (),b in (x,)", Some("a notin (),b in (x,)")),
            ("", None),
            ("a in (x", None),
            ("a=b=c", None),
            ("a b", None),
        ];
        for (text, parsed) in table {
            assert_eq!(
                text.parse::<Selector>().ok().map(|selector| selector.to_string()).as_deref(),
                parsed,
                "{text}"
            );
        }
    }

    #[test]
    fn faults_are_named() {
        let table: [(&str, &str, &[&str], Option<&str>); 6] = [
            ("example.com/a_b", "In", &["", "x.Y"], None),
            ("a b", "Exists", &[], Some("is not a label key")),
            ("Example.com/a", "Exists", &[], Some("is not a label key")),
            ("a", "In", &[], Some("does not fit")),
            ("a", "Exists", &["x"], Some("does not fit")),
            ("a", "In", &["x,b=y"], Some("is not a label value")),
        ];
        for (key, operator, values, expected) in table {
            match (selector(key, operator, values).fault(), expected) {
                (Some(fault), Some(expected)) => assert!(fault.contains(expected), "{fault}"),
                (fault, expected) => assert_eq!(fault.as_deref(), expected),
            }
        }
    }
}
