//! A way in for the tests under `tests/`. It is not part of the public interface.

use serde_json::Value;

use crate::model::Pod;
use crate::operators;
use crate::placement::Search;
use crate::policy::Policy;
use crate::store::{Kind, Snapshot};
use crate::work::UNLIMITED;

#[derive(Debug)]
pub struct Placed {
    pub node: Option<String>,
    pub unknown: bool,
    /// The nodes, counted by cause, if none fits.
    pub causes: Vec<(&'static str, usize)>,
}

/// Where placement would put `pod` in a cluster of these objects.
pub fn place(cluster: &[Value], pod: &Value) -> Result<Placed, String> {
    let snapshot = snapshot(cluster).map_err(|error| error.to_string())?;
    let pod =
        Pod::decode(&pod.to_string(), operators::pod_keys()).map_err(|error| error.to_string())?;
    let placement = Search::new(&snapshot, &pod.key.namespace, &pod.template(), &UNLIMITED).run();
    let causes = placement.found.as_ref().err().into_iter().flat_map(|causes| causes.iter());
    Ok(Placed {
        causes: causes.map(|(cause, nodes)| (cause.into(), nodes)).collect(),
        unknown: placement.unmodelled.is_some(),
        node: placement.found.ok().map(String::from),
    })
}

pub(crate) fn snapshot(objects: &[Value]) -> serde_json::Result<Snapshot> {
    let read = |snapshot: &mut Snapshot, kinds: &[Kind]| {
        for object in objects {
            let name = |key: &str| object[key].as_str().unwrap_or_default();
            for kind in kinds.iter().filter(|kind| kind.reads(name("apiVersion"), name("kind"))) {
                kind.decode(&object.to_string(), operators::pod_keys())?
                    .into_iter()
                    .for_each(|it| snapshot.insert(it));
            }
        }
        serde_json::Result::Ok(())
    };
    // The policy says which other kinds there are.
    let mut snapshot = Snapshot::default();
    read(&mut snapshot, &[Kind::POLICY])?;
    let kinds = Policy::of(&snapshot, operators::catalog()).kinds();
    read(&mut snapshot, &kinds)?;
    Ok(snapshot)
}
