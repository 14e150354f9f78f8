//! A cluster of public charts is rebooted whole, and then replaced whole.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use super::{REBOOT_TIME, assert_ends, events, finish, run, spawn, traces, user};
use crate::harness::fixtures::{Charts, ZONE};
use crate::harness::{Cluster, ClusterOptions, Machines, Outages, items, text};

fn times<'a>(entries: impl Iterator<Item = &'a Value>) -> BTreeMap<String, u64> {
    let id = |it: &Value| format!("{}/{}", text(&it["namespace"]), text(&it["name"]));
    let mut times = BTreeMap::new();
    for entry in entries {
        let most = times.entry(id(&entry["workload"])).or_default();
        *most = entry["times"].as_u64().unwrap_or(1).max(*most);
    }
    times
}

/// Holds the report to what happened, and that to the plan. Gives how often each workload was down.
#[track_caller]
fn check(output: &str, outages: &Outages) -> BTreeMap<String, u64> {
    let mut real = BTreeMap::<String, u64>::new();
    outages.so_far().into_iter().for_each(|it| *real.entry(it.app).or_default() += 1);
    let (plan, report) = (events(output, "plan").remove(0), events(output, "report").remove(0));
    let notes = items(&plan["nodes"]).iter().flat_map(|node| items(&node["notes"]));
    let planned =
        times(notes.filter(|note| {
            note["impact"] == "downtime" || note["reason"] == "primary/SolePrimary"
        }));
    println!("planned {planned:?}\nreal {real:?}\nin {} s", report["seconds"]);
    assert_eq!(times(items(&report["downtime"]).iter()), real, "{output}");
    assert!(real.iter().all(|(app, times)| planned.get(app) >= Some(times)));
    real
}

#[test]
#[ignore = "takes several minutes"]
fn no_workload_is_down_more_often_than_the_plan_says() {
    let cluster = Cluster::start_with(ClusterOptions::all_workloads());
    let charts = Charts::start(&cluster);
    cluster.kubelet.delay_ready("*", Duration::from_secs(1));
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let flags = "-l pool=old --max-parallel 3 --delete-emptydir-data --accept-downtime --yes";

    let refused = run(&cluster, &sre, &format!("{flags} --reboot")).stdout;
    let accept = refused.lines().map(str::trim).find(|line| line.starts_with("kubectl annotate"));
    cluster.kubectl.paste(accept.expect(&refused)).expect_success();

    let outages = Outages::watch(&cluster, &charts.apps);
    let reboot = format!("{flags} --reboot -o json --exec '{}'", machines.command());
    let output = finish(spawn(&cluster, &sre, &reboot));
    charts.wait_until_whole(&cluster);
    check(&output, &outages);
    let log = machines.log();
    assert!(log.rebooted.len() == 9 && log.killed.is_empty(), "{log:?}");
    assert_eq!(traces(&cluster), [""; 0]);

    let add_zone = |zone: &str| {
        for number in 1..=3 {
            cluster
                .add_labelled_node(&format!("new-{zone}{number}"), &[(ZONE, &format!("z-{zone}"))]);
        }
    };
    ["a", "b"].into_iter().for_each(add_zone);
    assert_ends(
        &run(&cluster, &sre, &format!("{flags} --delete")),
        1,
        &["z-c", "Nothing was changed"],
    );
    add_zone("c");
    let outages = Outages::watch(&cluster, &charts.apps);
    let output = finish(spawn(&cluster, &sre, &format!("{flags} --delete -o json")));
    charts.wait_until_whole(&cluster);
    assert!(check(&output, &outages).values().all(|times| *times == 1));
    assert_eq!(cluster.api.list("/api/v1/nodes?labelSelector=pool=old"), [] as [Value; 0]);
}
