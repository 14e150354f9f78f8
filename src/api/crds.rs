//! The shipped CustomResourceDefinitions are the ones that the types generate.

use kube::CustomResourceExt;

use super::{DrainPolicy, DrainRecord};

const UPDATE: &str = "UPDATE_CRDS=1 cargo test --lib crds";

#[test]
fn the_manifests_match_the_types() {
    let documents =
        [DrainPolicy::crd(), DrainRecord::crd()].map(|crd| serde_saphyr::to_string(&crd).unwrap());
    let generated =
        format!("# Generated from the types. To update: {UPDATE}\n{}", documents.join("---\n"));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/base/crds.yaml");
    if std::env::var_os("UPDATE_CRDS").is_some() {
        std::fs::write(path, &generated).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == generated,
        "{path} is out of date: run {UPDATE}"
    );
}
