//! What must hold for all the systems together.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::engine::Policy;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_shipped_rbac_lets_drainguard_watch_the_registered_kinds_and_no_others() {
    let text = std::fs::read_to_string(format!("{PROJECT}/manifests/base/rbac.yaml")).unwrap();
    let documents: Vec<Value> = serde_saphyr::from_multiple(&text).unwrap();
    let role = documents.iter().find(|document| document["kind"] == "ClusterRole").unwrap();
    let names = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).unwrap();
    let granted = |verb: &str| {
        let mut granted = BTreeSet::new();
        let rules = role["rules"].as_array().unwrap().iter();
        for rule in rules.filter(|rule| names(&rule["verbs"]).iter().any(|it| it == verb)) {
            for group in names(&rule["apiGroups"]) {
                granted.extend(names(&rule["resources"]).into_iter().map(|it| (group.clone(), it)));
            }
        }
        granted
    };
    let kinds = Policy::default().kinds().into_iter();
    let registered: BTreeSet<_> = kinds.map(|it| (it.group().into(), it.plural.into())).collect();
    assert_eq!(granted("list"), registered);
    assert_eq!(granted("watch"), registered);
}

#[test]
fn every_kind_has_an_id_of_its_own() {
    let policy = Policy::default();
    let of_operators = policy.operators.iter().flat_map(|operator| operator.kinds());
    let kinds: Vec<_> = crate::store::Kind::CORE.iter().chain(of_operators).collect();
    assert_eq!(BTreeSet::from_iter(&kinds).len(), kinds.len(), "{kinds:?}");
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn only_an_operators_home_and_the_stored_formats_name_it() {
    const NAMES: [&str; 8] =
        ["patroni", "zalando", "spilo", "cloudnative", "cnpg", "rook", "ceph", "longhorn"];
    let source = Path::new(PROJECT).join("src");
    for file in files_below(&source) {
        let name = file.strip_prefix(&source).unwrap().display().to_string();
        let is_test = ["tests", "properties", "fixtures"].iter().any(|it| name.contains(it));
        if is_test || name.starts_with("operators/") || name.starts_with("api/") {
            continue;
        }
        let text = std::fs::read_to_string(&file).unwrap().to_lowercase();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        assert_eq!(NAMES.iter().find(|it| code.contains(*it)), None, "{name}");
    }
}
