//! What the backstop costs with many guarded groups, on a real API server of its own.

use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Rounds;
use crate::harness::fixtures::pod;
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, id_of, pod_path, wait_until,
};
use crate::report::{Ratio, Row, median, time};

const GROUPS: usize = 2_500;
const GROUPS_PER_NAMESPACE: usize = 5;
const EVICTIONS_PER_SAMPLE: usize = 300;
const CHURN: Duration = Duration::from_secs(30);
const NEW_GROUPS: usize = 9;
const CLUSTER: &str = "2,500 guarded groups, real";
/// Its namespace is in the list, so the API server has to match its name.
const ORDINARY: &str = "team-0/web-5d4f8b7c9-x2k4z";

fn primary(group: usize) -> Value {
    let name = format!("orders-postgres-{group}");
    let labels = json!({"cnpg.io/cluster": name, "cnpg.io/instanceRole": "primary"});
    pod(&format!("team-{}/{name}-1", group / GROUPS_PER_NAMESPACE), "node-1", &labels)
}

pub fn measure(binary: &Path, rounds: Rounds) -> Vec<Row> {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1", "node-2"]);
    cluster.create(&pod(ORDINARY, "node-2", &json!({})));
    (0..GROUPS).for_each(|group| drop(cluster.create(&primary(group))));
    cluster.wait_for_ready("*", GROUPS + 1);
    let options = DrainguardOptions { processes: 2, binary: binary.into(), ..Default::default() };
    let _guard = Drainguard::start_with(&cluster, options);
    vec![
        ordinary_evictions(&cluster, rounds),
        writes_under_churn(&cluster),
        time_to_cover(&cluster),
    ]
}

/// `Warn` mode empties the backstop, and changes nothing else for this pod.
fn ordinary_evictions(cluster: &Cluster, rounds: Rounds) -> Row {
    let sample = |mode: &str| {
        cluster.set_policy(&json!({"mode": mode}));
        Drainguard::wait_for_backstop(cluster, &id_of(&primary(GROUPS - 1)), mode == "Enforce");
        median((0..EVICTIONS_PER_SAMPLE).map(|_| {
            let start = Instant::now();
            cluster.api.evict_dry_run(ORDINARY).expect_success();
            start.elapsed().as_secs_f64()
        }))
    };
    let pairs = (0..rounds.count).map(|_| (sample("Warn"), sample("Enforce")));
    let ratio = Ratio::new(pairs.map(|(without, with)| (with, without)));
    Row::ratio_within(
        "Eviction of an ordinary pod, with the backstop against without",
        CLUSTER,
        ratio,
        1.25,
    )
}

fn writes_under_churn(cluster: &Cluster) -> Row {
    let writes = || {
        cluster.api.get(Drainguard::BACKSTOP)["metadata"]["generation"]
            .as_u64()
            .expect("a generation")
    };
    let (before, start, mut replaced) = (writes(), Instant::now(), 0);
    while start.elapsed() < CHURN {
        let member = primary(replaced % GROUPS);
        let stranger = pod(&format!("team-0/web-{replaced}"), "node-2", &json!({}));
        cluster.api.create(&stranger);
        for gone in [&member, &stranger] {
            cluster.api.delete(&format!("{}?gracePeriodSeconds=0", pod_path(&id_of(gone))));
        }
        cluster.api.create(&member);
        replaced += 1;
    }
    let result = format!(
        "{} in {CHURN:?}, as {replaced} guarded pods and as many others were replaced",
        writes() - before
    );
    Row::new("Writes to the backstop while pods churn", CLUSTER, result)
}

fn time_to_cover(cluster: &Cluster) -> Row {
    let name = format!(r#"name="{}""#, Drainguard::BACKSTOP_WEBHOOK);
    let calls = || cluster.api_server_metric("apiserver_admission_webhook_request_total", &[&name]);
    let times = Vec::from_iter((GROUPS..GROUPS + NEW_GROUPS).map(|group| {
        // Otherwise each would wait for the pause after the write for the one before.
        std::thread::sleep(Duration::from_secs(2));
        let (before, pod) = (calls(), id_of(&cluster.create(&primary(group))));
        let start = Instant::now();
        wait_until("the new group to be covered", || {
            cluster.api.evict_dry_run(&pod);
            calls() > before
        });
        start.elapsed().as_secs_f64()
    }));
    let worst = time(times.iter().copied().fold(0.0, f64::max));
    Row::new(
        "From a new group to its being covered",
        CLUSTER,
        format!("{}, at worst {worst}", time(median(times))),
    )
}
