//! What must hold for all the systems together.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::policy::Policy;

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
    let kinds = Policy::built_in(crate::operators::catalog()).kinds().into_iter();
    let registered: BTreeSet<_> = kinds.map(|it| (it.group().into(), it.plural.into())).collect();
    assert_eq!(granted("list"), registered);
    assert_eq!(granted("watch"), registered);
}

#[test]
fn every_kind_has_an_id_of_its_own() {
    let of_operators = &super::catalog().kinds;
    let kinds: Vec<_> = crate::store::Kind::CORE.iter().chain(of_operators).collect();
    assert_eq!(BTreeSet::from_iter(&kinds).len(), kinds.len(), "{kinds:?}");
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Each file's path below `src`, and its code without its tests.
fn sources() -> Vec<(String, String)> {
    let source = Path::new(PROJECT).join("src");
    let read = |file: PathBuf| {
        let name = file.strip_prefix(&source).unwrap().display().to_string();
        let tests =
            ["tests", "properties", "fixtures", "scene", "cases", "simulation", "agreement"];
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (!tests.iter().any(|it| name.contains(it))).then_some((name, code))
    };
    files_below(&source).into_iter().filter_map(read).collect()
}

#[test]
fn only_an_operators_home_and_the_stored_formats_name_it() {
    const NAMES: [&str; 8] =
        ["patroni", "zalando", "spilo", "cloudnative", "cnpg", "rook", "ceph", "longhorn"];
    for (name, code) in sources() {
        if !name.starts_with("operators/") && !name.starts_with("api/") {
            assert_eq!(NAMES.iter().find(|it| code.to_lowercase().contains(*it)), None, "{name}");
        }
    }
}

#[test]
fn a_module_imports_only_those_above_it_in_the_architecture_page() {
    let page = std::fs::read_to_string(format!("{PROJECT}/docs/contributing.md")).unwrap();
    let rows = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let modules: Vec<&str> = rows.map(|(module, _)| module).collect();
    for (name, code) in sources() {
        let own = name.split(['/', '.']).next().unwrap();
        if ["lib", "main", "bin", "testing"].contains(&own) {
            continue;
        }
        let place = modules.iter().position(|it| *it == own).expect(own);
        let imports = |module: &&&str| code.contains(&format!("crate::{module}::"));
        assert_eq!(modules[place + 1..].iter().find(imports), None, "{name}");
    }
}
