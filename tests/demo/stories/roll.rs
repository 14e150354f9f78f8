//! The story of a roll: every node of an ordinary cluster is drained and put back, one by one.
//!
//! docs/evidence.md has the method.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::terminal::{Drain, print_run, run, say};
use crate::harness::fixtures::Platform;
use crate::harness::{
    Cluster, ClusterOptions, DrainguardOptions, Outage, Outages, Scene, eventually, id_of, items,
    pod_path, split_id, text,
};

const BUDGET: &str = "budget/BudgetExhausted";
const STUCK: &str = "termination/Stuck";

pub fn without_drainguard() {
    let cluster = Cluster::start_with(ClusterOptions::all_workloads());
    let platform = install(&cluster);
    say("drainguard is not installed.");

    let roll = Roll::perform(&cluster, &platform, |_| {});

    roll.print_figures(&platform);
    let down: BTreeSet<&str> = roll.avoidable().map(|outage| outage.app.as_str()).collect();
    assert!(down.contains("kube-system/coredns") && down.contains("policy/admission"), "{down:?}");
    assert!(platform.webhook.failed() > 0, "no new pod was refused");
    assert_eq!(roll.stalls.len(), 2);
    assert!(roll.drains.iter().all(|output| !output.contains("Downtime")));
}

pub fn with_drainguard() {
    let guard = DrainguardOptions { processes: 2, ..DrainguardOptions::default() };
    let cluster = Scene::start_with(ClusterOptions::all_workloads(), guard, &[]);
    let platform = install(&cluster);
    say("drainguard is installed, with no policy and no label. It is asked beforehand.");
    let preview = cluster.drainguard("check --all -o json").json();
    assert_eq!(show(&cluster, "check --all"), Some(1));

    let roll = Roll::perform(&cluster, &platform, |stall| {
        cluster.expect_record(&stall.pod, &json!({"reason": stall.reason, "outcome": "Blocked"}));
        assert_eq!(show(&cluster, "status"), Some(1));
    });

    let records = eventually("every downtime and stall to be in `audit`", || {
        let records = cluster.drainguard("audit -o json").json()["records"].take();
        roll.is_recorded(&platform, items(&records)).map(|()| records)
    });
    say("Afterwards, the records tell what went down and what held the roll up.");
    assert_eq!(show(&cluster, "audit --timeline"), Some(0));
    roll.print_figures(&platform);

    assert_eq!(roll.avoidable().count(), 0, "{:#?}", roll.outages);
    assert!(platform.webhook.answered() > 0 && platform.webhook.failed() == 0);
    assert_eq!(roll.stalls.len(), 2);
    roll.assert_announced(&platform, &preview);
    let timeline = cluster.drainguard("audit --timeline -o json").json();
    let told = items(&timeline["timeline"]).iter().map(|story| text(&story["node"]));
    assert_eq!(Vec::from_iter(told), Platform::NODES, "{timeline}");
    for record in items(&records).iter().filter(|record| is_loss(&record["reason"])) {
        let happened = roll.outages.iter().any(|outage| record["object"]["uid"] == *outage.uid);
        assert!(happened, "nothing went down, yet: {record}");
    }
}

fn install(cluster: &Cluster) -> Platform {
    let platform = Platform::start(cluster);
    platform.leave_a_stuck_pod(cluster);
    say(&format!(
        "{} ordinary workloads run on {} nodes, and a new pod takes {:?} to start.",
        platform.apps.len(),
        Platform::NODES.len(),
        Platform::START_UP,
    ));
    platform
}

/// Runs a drainguard command for the reader, and returns its exit code.
fn show(cluster: &Cluster, arguments: &str) -> Option<i32> {
    print_run(&format!("drainguard {arguments}"), || cluster.drainguard(arguments)).code
}

/// A drain that would not have ended had nobody stepped in.
#[derive(Debug)]
struct Stall {
    node: &'static str,
    pod: String,
    reason: &'static str,
}

struct Roll {
    outages: Vec<Outage>,
    stalls: Vec<Stall>,
    /// What each node's `kubectl drain` printed.
    drains: Vec<String>,
    took: Duration,
}

impl Roll {
    /// `look_into` runs at each stall, before its cause is removed.
    fn perform(cluster: &Cluster, platform: &Platform, look_into: impl Fn(&Stall)) -> Roll {
        let watch = Outages::watch(cluster, &platform.apps);
        let (start, mut stalls, mut drains) = (Instant::now(), Vec::new(), Vec::new());
        for node in Platform::NODES {
            let mut drain = Drain::start(&cluster.kubectl, node).briefly();
            while let Some(stall) = next_stall(cluster, platform, node, &mut drain) {
                say(&format!("The drain hangs on {}, until someone steps in.", stall.pod));
                look_into(&stall);
                step_in(cluster, &stall);
                stalls.push(stall);
            }
            drains.push(drain.expect_drained());
            run(&cluster.kubectl, &format!("kubectl uncordon {node}")).expect_success();
        }
        let took = start.elapsed();
        platform.wait_until_whole(cluster);
        let outages = eventually("the watch to see the recovery", || {
            let outages = watch.so_far();
            let is_over = |it: &Outage| it.lasted.is_some() || is_job(platform, it);
            if outages.iter().all(is_over) { Ok(outages) } else { Err(format!("{outages:?}")) }
        });
        Roll { outages, stalls, drains, took }
    }

    /// The outages of workloads that have more than one replica.
    fn avoidable(&self) -> impl Iterator<Item = &Outage> {
        self.outages.iter().filter(|outage| outage.replicas > 1)
    }

    /// Each loss and stall must have been in the preview, and in its node's cordon warnings.
    fn assert_announced(&self, platform: &Platform, preview: &Value) {
        let mut findings = Vec::new();
        for pod in items(&preview["nodes"]).iter().flat_map(|node| items(&node["pods"])) {
            let id = format!("{}/{}", text(&pod["namespace"]), text(&pod["name"]));
            findings.extend(items(&pod["findings"]).iter().map(|it| (id.clone(), &it["reason"])));
        }
        let losses = findings.iter().filter(|(_, reason)| is_loss(reason));
        let announced: BTreeSet<&str> = losses.map(|(pod, _)| &*platform.app_of(pod).id).collect();
        assert_eq!(announced, self.outages.iter().map(|outage| &*outage.app).collect());
        for stall in &self.stalls {
            let is_it = |(pod, reason): &(_, &Value)| *pod == stall.pod && *reason == stall.reason;
            assert!(findings.iter().any(is_it), "{stall:?} is not in {preview}");
        }

        let losses = self.outages.iter().map(|it| (&*it.node, &it.pod, loss_of(platform, it)));
        let stalls = self.stalls.iter().map(|stall| (stall.node, &stall.pod, stall.reason));
        for (node, pod, reason) in losses.chain(stalls) {
            let turn = Platform::NODES.iter().position(|it| *it == node).expect("a rolled node");
            let (cordon, _) = self.drains[turn].split_once("evicting pod").expect("an eviction");
            let warned = cordon.lines().any(|line| line.contains(reason) && line.contains(pod));
            assert!(warned, "the cordon did not warn of {reason} for {pod}:\n{cordon}");
        }
    }

    fn is_recorded(&self, platform: &Platform, records: &[Value]) -> Result<(), String> {
        for outage in &self.outages {
            let reason = loss_of(platform, outage);
            let is_it = |it: &Value| it["object"]["uid"] == *outage.uid && it["reason"] == reason;
            if !records.iter().any(|it| is_it(it) && it["node"] == *outage.node) {
                return Err(format!("no record of {outage:?}"));
            }
        }
        for stall in &self.stalls {
            let name = split_id(&stall.pod).1;
            let is_it = |it: &Value| it["object"]["name"] == name && it["reason"] == stall.reason;
            if !records.iter().any(|it| is_it(it) && it["outcome"] != "Blocked") {
                return Err(format!("no ended record of {stall:?}"));
            }
        }
        Ok(())
    }

    fn print_figures(&self, platform: &Platform) {
        say(&format!("The roll took {} s. A watch saw these go down:", self.took.as_secs()));
        println!("  {:<28} {:>8} {:>7} {:>8}", "WORKLOAD", "REPLICAS", "OUTAGES", "DOWN");
        let (mut replicated, mut single) = (0, 0);
        for app in &platform.apps {
            let outages: Vec<_> = self.outages.iter().filter(|it| it.app == app.id).collect();
            if outages.is_empty() {
                continue;
            }
            *(if app.replicas > 1 { &mut replicated } else { &mut single }) += 1;
            let down: Option<Duration> = outages.iter().map(|outage| outage.lasted).sum();
            let down = down.map_or("lost".into(), |down| format!("{:.1} s", down.as_secs_f64()));
            println!("  {:<28} {:>8} {:>7} {down:>8}", app.id, app.replicas, outages.len());
        }
        let could_stay_up = platform.apps.iter().filter(|app| app.replicas > 1).count();
        say(&format!(
            "Down: {replicated} of {could_stay_up} workloads of two or more replicas, and {single} \
             of one. Stalls: {}. New pods refused for want of the webhook: {}.",
            self.stalls.len(),
            platform.webhook.failed(),
        ));
    }
}

/// Waits until the drain ends, or until each pod left on the node needs a person.
fn next_stall(
    cluster: &Cluster,
    platform: &Platform,
    node: &'static str,
    drain: &mut Drain,
) -> Option<Stall> {
    eventually(&format!("the drain of {node} to end or to hang"), || {
        let output = drain.show();
        if !drain.is_running() {
            return Ok(None);
        }
        let pods = cluster.api.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName={node}"));
        let left =
            pods.iter().filter(|pod| pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet");
        let stalls = left.map(|pod| {
            let pod = id_of(pod);
            let reason = cause_of_stall(cluster, platform, &pod, &output)?;
            Some(Stall { node, pod, reason })
        });
        let stalls: Option<Vec<Stall>> = stalls.collect();
        stalls.and_then(|mut stalls| stalls.pop()).map(Some).ok_or(output)
    })
}

/// Judged from Kubernetes' objects and kubectl's output alone, so that both rolls use one measure.
fn cause_of_stall(
    cluster: &Cluster,
    platform: &Platform,
    pod: &str,
    output: &str,
) -> Option<&'static str> {
    if pod == Platform::STUCK {
        let is_held = cluster.api.find(&pod_path(pod)).is_some();
        return (is_held && output.contains(&format!("evicting pod {pod}"))).then_some(STUCK);
    }
    let budget = cluster.api.get(&platform.app_of(pod).budget_path()?);
    let refusal = format!("error when evicting pods/\"{}\"", split_id(pod).1);
    (budget["spec"]["maxUnavailable"] == 0 && output.contains(&refusal)).then_some(BUDGET)
}

fn step_in(cluster: &Cluster, stall: &Stall) {
    let (kind, object, patch) = match stall.reason {
        STUCK => ("pod", stall.pod.as_str(), json!({"metadata": {"finalizers": null}})),
        _ => ("pdb", Platform::FROZEN, json!({"spec": {"maxUnavailable": 1}})),
    };
    let (namespace, name) = split_id(object);
    let line = format!("kubectl patch {kind} -n {namespace} {name} --type merge -p '{patch}'");
    run(&cluster.kubectl, &line).expect_success();
}

fn is_job(platform: &Platform, outage: &Outage) -> bool {
    platform.app_of(&outage.pod).kind() == "Job"
}

fn loss_of(platform: &Platform, outage: &Outage) -> &'static str {
    if is_job(platform, outage) { "availability/WorkLost" } else { "availability/Downtime" }
}

fn is_loss(reason: &Value) -> bool {
    reason == "availability/Downtime" || reason == "availability/WorkLost"
}
