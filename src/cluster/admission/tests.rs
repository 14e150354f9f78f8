//! Verification against a cluster that differs from the cache.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;

use super::*;
use crate::operators;
use crate::scene::*;

struct Cluster {
    scene: Scene,
    objects_read: Mutex<usize>,
}

impl Cluster {
    fn read(&self, query: &Query) -> Result<Vec<Object>, ApiError> {
        let found = self.scene.objects.iter().filter(|object| {
            object["kind"] == query.kind.kind
                && query
                    .name
                    .as_ref()
                    .is_none_or(|name| object["metadata"]["name"] == name.as_str())
        });
        *self.objects_read.lock() += found.clone().count();
        let decoded = found.filter_map(|object| {
            query.kind.decode(&object.to_string(), operators::pod_keys()).transpose()
        });
        decoded.collect::<Result<_, _>>().map_err(|error| ApiError::Undecodable {
            object: "it".into(),
            cause: error.to_string(),
        })
    }
}

impl Live for Cluster {
    fn now(&self) -> Timestamp {
        NOW.parse().unwrap()
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object>, ApiError> {
        self.read(query)
    }

    async fn get(&self, kind: Kind, key: &Key) -> Result<Option<Object>, ApiError> {
        Ok(self.read(&Query::all(kind).named(key.name.clone()))?.pop())
    }

    async fn read_ledger(&self, _: &GroupId) -> Result<Stored, ApiError> {
        let ledger = self.scene.ledgers.values().next().cloned().unwrap_or_default();
        Ok(Stored { ledger, ..Stored::default() })
    }

    async fn write_ledger(&self, _: &GroupId, _: &Stored) -> Result<bool, ApiError> {
        Ok(true)
    }
}

fn view_of(scene: &Scene) -> View {
    scene.with_world(|world| View {
        snapshot: world.snapshot.clone(),
        policy: Arc::new(world.policy.clone()),
    })
}

/// The findings in short, and how many objects were read for them.
async fn verify(cached: &Scene, live: Scene, pod: &str, is_stale: bool) -> (Vec<String>, usize) {
    let view = Arc::new(view_of(cached));
    // A cache that has listed nothing yet is stale.
    let staleness =
        if is_stale { crate::cluster::Cache::default().staleness() } else { Staleness::default() };
    let (cluster, memory) = (Cluster { scene: live, objects_read: 0.into() }, Default::default());
    let eviction = cached.eviction(pod);
    let deadline = Instant::now() + Duration::from_secs(3600);
    let (_, live_read) =
        from_cache(&view, &memory, (cluster.now(), deadline), &eviction, staleness.of(&[]), false)
            .await
            .unwrap();
    let mut verifier = Verifier::new(&cluster, &memory, &view, staleness, deadline);
    let decision = verifier.eviction(&eviction, live_read.unwrap()).await.unwrap();
    (summary(&decision.findings), cluster.objects_read.into_inner())
}

fn large(replicas: usize) -> Scene {
    let nodes = Vec::from_iter((0..replicas).map(|number| ["n1", "n2"][number % 2]));
    Scene::new(2).built(|s| s.protected(&nodes, json!({})).patch("n1", cordoned()))
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_in_a_large_group_reads_two_pods_and_counts_on_no_other() {
    for replicas in [20, 80] {
        assert_eq!(
            verify(&large(replicas), large(replicas), "app/web-0", false).await,
            (vec![], 2)
        );
    }
    let mut live = large(20);
    for number in 1..20 {
        let name = format!("web-{number}");
        _ = if number % 3 == 0 { live.reserve(&name) } else { live.patch(&name, ready(false)) };
    }
    assert_eq!(verify(&large(20), live, "app/web-0", false).await.0, ["wait ReplacementNotReady"]);
}

#[tokio::test]
async fn a_cordon_that_the_cache_lacks_closes_the_way_back() {
    let apart =
        || Scene::new(2).built(|s| s.protected(&["n1", "n2"], apart(json!({"app": "web"}))));
    assert_eq!(verify(&apart(), apart(), "app/web-0", false).await.0, [""; 0]);
    let live = apart().built(|s| s.patch("n1", cordoned()));
    assert_eq!(verify(&apart(), live, "app/web-0", false).await.0, ["action NowhereToGo"]);
}

#[tokio::test]
async fn a_stale_cache_holds_no_pod_against_an_override_or_on_a_dead_node() {
    let sole = || Scene::new(2).built(|s| s.postgres(1));
    let allowed = annotations(json!({"drainguard.dev/allow": "planned"}));
    let table: [(Scene, &[&str]); 3] = [
        (sole(), &["wait Unverified"]),
        (
            sole().built(|s| s.patch("pg-0", allowed)),
            &["overridden SolePrimary", "warned Unverified"],
        ),
        (sole().built(|s| s.patch("n1", dead())), &[]),
    ];
    for (live, expected) in table {
        assert_eq!(verify(&sole(), live, "db/pg-0", true).await.0, expected);
    }
}

#[tokio::test]
async fn a_deletion_counts_on_no_node_that_only_the_cache_shows_to_stay() {
    const DENIED: &[&str] = &["action LocalData"];
    let three = || Scene::new(3).built(|s| s.claim("app/data", "pv", Some(&["n1", "n2", "n3"])));
    let two = || three().built(|s| s.remove("n2"));
    let table: [(Scene, &[&str]); 5] = [
        (three(), &[]),
        (two(), &[]),
        (two().built(|s| s.remove("n3")), DENIED),
        (two().built(|s| s.patch("n3", terminating())), DENIED),
        (two().built(|s| s.patch("n3", ready(false))), DENIED),
    ];
    let (view, cached) = (view_of(&three()), three().change_node("n1", None));
    let node = view.snapshot.nodes.find("", "n1").unwrap();
    let request = NodeRequest::dry_delete(node, &Default::default());
    for (row, (scene, expected)) in table.into_iter().enumerate() {
        let (cluster, memory) = (Cluster { scene, objects_read: 0.into() }, Default::default());
        let deadline = Instant::now() + Duration::from_secs(3600);
        let mut verifier = Verifier::new(&cluster, &memory, &view, Staleness::default(), deadline);
        let decision = verifier.node(&request, &cached).await.unwrap();
        assert_eq!(summary(&decision.findings), expected, "row {row}");
    }
}

#[tokio::test]
async fn a_pod_that_cannot_be_read_passes_with_a_warning() {
    let live =
        Scene::new(2).built(|s| s.postgres(1).patch("pg-0", json!({"spec": {"volumes": 1}})));
    assert_eq!(verify(&Scene::new(2), live, "db/pg-0", false).await.0, ["warned Unverified"]);
}
