//! Runs whose token is bound to a Job's pod, under the RBAC that is shipped for a schedule.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ALL, assert_ends, run, spawn, traces, user};
use crate::harness::fixtures::{App, Patroni};
use crate::harness::{
    Cluster, ClusterOptions, Kubectl, Machines, PROJECT, Process, Signal, id_of, pod_path, text,
    wait_until,
};

const HOST_JOBS: &str = "/apis/batch/v1/namespaces/drainguard-rolls/jobs";

fn start() -> Cluster {
    let cluster = Cluster::start_with(ClusterOptions::all_workloads());
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    user(&cluster, "drainguard-drain");
    cluster
        .kubectl
        .run(&format!("apply -f {PROJECT}/manifests/rolls/access.yaml"))
        .expect_success();
    cluster
}

/// The credentials of a new Job's pod, on node-1.
fn night(cluster: &Cluster, name: &str) -> Kubectl {
    let job = App::job(&format!("drainguard-rolls/{name}")).label("drainguard.dev/roll", "run");
    let pod = job
        .pod_spec("serviceAccountName", json!("drainguard-roll"))
        .pod_spec("nodeName", json!("node-1"))
        .start(cluster);
    cluster.kubectl_with(&cluster.token("drainguard-rolls/drainguard-roll", Some(&pod[0])))
}

/// The names of the host Jobs.
fn steps(cluster: &Cluster) -> Vec<String> {
    let jobs = cluster.api.list(HOST_JOBS);
    let names = jobs.iter().map(|job| text(&job["metadata"]["name"]).to_owned());
    names.filter(|name| name.starts_with("drainguard-")).collect()
}

/// Gives each running pod of a host Job this phase, until the run has ended.
fn end_steps(cluster: &Cluster, run: &mut Process, phase: &str) {
    wait_until("the run to end", || {
        let pods = steps(cluster)
            .into_iter()
            .flat_map(|job| cluster.pods(&format!("drainguard-rolls/{job}-*")));
        for pod in pods.filter(|pod| pod["status"]["phase"] == "Running") {
            let ended = json!({"status": {"phase": phase}});
            _ = cluster.api.try_send(
                "PATCH",
                &format!("{}/status", pod_path(&id_of(&pod))),
                &ended,
            );
        }
        !run.is_running()
    });
}

fn stored(cluster: &Cluster) -> Value {
    cluster.drainguard("status -o json").json()["rolls"].take()
}

#[test]
fn what_a_schedule_leaves_out_or_fails_at_is_shown_and_holds_back_no_later_week() {
    let cluster = start();
    ["node-1", "node-3"].iter().for_each(|node| cluster.cordon(node));
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    ["node-1", "node-3"].iter().for_each(|node| cluster.uncordon(node));
    let machines = Machines::start(&cluster, Duration::ZERO);
    let roll = |flags: &str| {
        format!("{ALL} --reboot --yes --exec '{}' --revision at-%s {flags}", machines.command())
    };

    let first = night(&cluster, "first");
    assert_ends(
        &run(&cluster, &first, &roll("--gate-query up --prometheus ftp://127.0.0.1")),
        2,
        &["http://"],
    );
    assert!(text(&stored(&cluster)[0]["failure"]).contains("--prometheus"));
    assert_ends(&run(&cluster, &first, &roll("")), 1, &["SolePrimary"]);
    assert_ends(
        &run(&cluster, &first, &roll("")),
        1,
        &["until the next Job", "its plan is refused"],
    );

    for name in ["second", "third"] {
        run(&cluster, &night(&cluster, name), &roll("--skip-blocked")).expect_success();
        let stored = stored(&cluster);
        assert!(
            stored[0]["leftOut"] == json!(["node-2"])
                && stored[0]["paused"] == true
                && stored[1].is_null(),
            "{stored}"
        );
    }
    assert_eq!(machines.log().rebooted, ["node-3", "node-1"].repeat(2));
}

#[test]
fn a_host_job_is_never_lost_track_of() {
    let cluster = start();
    cluster.add_nodes(&["dead"]);
    cluster.kill_node("dead");
    let template = App::job("drainguard-rolls/step").object;
    cluster.sandbox.write("job.yaml", template.to_string());
    let (first, second) = (night(&cluster, "first"), night(&cluster, "second"));
    let roll = "node-2 dead --yes --job job.yaml --skip-blocked";
    let steps = || steps(&cluster);
    let interrupt = |user: &Kubectl, flags: &str| {
        let mut run = spawn(&cluster, user, &format!("{roll} {flags}"));
        run.wait_for_line("its step to end");
        run.signal(Signal::Terminate);
        assert_eq!(run.wait().code(), Some(1));
        steps()
    };

    let begun = interrupt(&first, "--rerun-step");
    assert_eq!((begun.len(), interrupt(&first, "--rerun-step")), (1, begun.clone()));
    cluster.sandbox.write("other.yaml", App::job("default/step").object.to_string());
    let elsewhere = run(&cluster, &cluster.kubectl, &roll.replace("job.yaml", "other.yaml"));
    assert_ends(&elsewhere, 1, &["a host Job in the namespace drainguard-rolls"]);
    let refused = run(&cluster, &cluster.kubectl, "node-2 dead --abort");
    assert_ends(&refused, 1, &["a host Job still runs"]);

    // Someone ends the Job, and gives the node pods again.
    let delete = refused.stderr.split("with: ").nth(1).expect("a command");
    cluster.kubectl.paste(delete.trim()).expect_success();
    cluster.uncordon("node-2");
    let web = App::deployment("shop/web", 2).preferring(["node-2", "node-3"]);
    web.start(&cluster);
    let mut last = spawn(&cluster, &second, roll);
    last.wait_for_line("node-2: drained");
    assert!(cluster.pods(&web.pods()).iter().all(|pod| pod["spec"]["nodeName"] != "node-2"));
    end_steps(&cluster, &mut last, "Succeeded");
    last.wait_for_success();
    assert_eq!(traces(&cluster), ["node-2 cordoned"]);
}

#[test]
fn a_host_job_that_failed_runs_again_only_when_a_person_says_so() {
    let cluster = start();
    cluster.sandbox.write("job.yaml", App::job("drainguard-rolls/step").object.to_string());
    let roll = "node-2 --yes --job job.yaml";
    let mut first = spawn(&cluster, &night(&cluster, "first"), roll);
    first.wait_for_line("its step to end");
    end_steps(&cluster, &mut first, "Failed");
    assert_eq!(first.wait().code(), Some(1), "{}", first.output());
    let failed = steps(&cluster);

    let second = run(&cluster, &night(&cluster, "second"), roll);
    assert_ends(&second, 1, &[&failed[0], "failed", "--rerun-step"]);
    assert_eq!(steps(&cluster), failed);
    assert!(text(&stored(&cluster)[0]["failure"]).contains(&failed[0]));

    let mut third = spawn(&cluster, &night(&cluster, "third"), &format!("{roll} --rerun-step"));
    third.wait_for_line("its step to end");
    end_steps(&cluster, &mut third, "Succeeded");
    third.wait_for_success();
    assert_eq!(stored(&cluster), json!([]));
}
