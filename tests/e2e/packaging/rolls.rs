//! Scheduled rolls, as the chart and the kustomize example make them.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use super::render;
use crate::harness::{Cluster, ClusterOptions, PROJECT, Sandbox, items, text};

fn arguments(cron_job: &Value) -> Vec<&str> {
    let pod = &cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"];
    items(&pod["containers"][0]["args"]).iter().map(text).collect()
}

#[test]
fn a_roll_has_its_own_account_and_the_webhook_gains_nothing() {
    let plain = render::objects(&render::helm("ops", "image.repository=d").expect_success().stdout);
    let values = "image.repository=d,rolls.weekly.schedule=@weekly,rolls.weekly.timeZone=Europe/Oslo,\
        rolls.needed.schedule=@daily,rolls.needed.condition=Reboot,rolls.needed.job=upgrade,\
        rolls.needed.acceptDowntime=true,rolls.needed.gateQueries[0]=up==0,\
        rolls.needed.prometheus.url=https://p,rolls.needed.prometheus.tokenSecret=p";
    let rendered = render::helm("ops", values).expect_success().stdout;
    let mut objects = render::objects(&rendered);
    assert!(plain.iter().all(|(name, object)| objects.remove(name).as_ref() == Some(object)));
    assert!(objects.values().all(|it| it["metadata"]["namespace"] != "ops"), "{objects:?}");
    let subjects = objects.values().flat_map(|object| items(&object["subjects"]));
    assert!(
        subjects.clone().count() == 2 && subjects.clone().all(|it| it["namespace"] == "ops-rolls")
    );

    let (weekly, needed) = (&objects["CronJob/weekly"], &objects["CronJob/needed"]);
    assert!(weekly["spec"]["timeZone"] == "Europe/Oslo" && weekly["spec"]["suspend"] == false);
    let common = "drain --yes --reboot --job=/roll/job.yaml";
    let all = "--selector=kubernetes.io/os=linux";
    assert_eq!(arguments(weekly).join(" "), format!("{common} --revision=weekly-%G-%V {all}"));
    assert_eq!(
        arguments(needed).join(" "),
        format!(
            "{common} --condition=Reboot --prometheus=https://p {all} --accept-downtime \
             --gate-query=up==0 --prometheus-token-file=/roll/token"
        )
    );
    assert!(text(&objects["ConfigMap/needed"]["data"]["job.yaml"]).contains("apt-get"));
}

#[test]
fn a_run_and_its_host_job_both_get_the_pull_secrets() {
    let values = "image.repository=d,image.pullSecrets={pull},rolls.weekly.schedule=@weekly";
    let objects = render::objects(&render::helm("ops", values).expect_success().stdout);
    let job: Value = serde_saphyr::from_str(text(&objects["ConfigMap/weekly"]["data"]["job.yaml"]))
        .expect("YAML");
    for job in [&job, &objects["CronJob/weekly"]["spec"]["jobTemplate"]] {
        assert_eq!(job["spec"]["template"]["spec"]["imagePullSecrets"], json!([{"name": "pull"}]));
    }
}

#[test]
fn the_example_applies_and_is_suspended() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.kubectl.run(&format!("apply -k {PROJECT}/manifests/rolls")).expect_success();
    let job = cluster.api.get("/apis/batch/v1/namespaces/drainguard-rolls/cronjobs/weekly");
    assert_eq!(job["spec"]["suspend"], true);
    let volume = &job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["volumes"][0];
    let map = format!(
        "/api/v1/namespaces/drainguard-rolls/configmaps/{}",
        text(&volume["configMap"]["name"])
    );
    assert!(text(&cluster.api.get(&map)["data"]["job.yaml"]).contains("kill -39 1"));
}

#[test]
fn the_upgrade_takes_the_nodes_package_manager_and_stops_if_that_fails() {
    let template: Value =
        serde_saphyr::from_str(include_str!("../../../manifests/rolls/jobs/upgrade.yaml"))
            .expect("YAML");
    let script = text(&template["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]);
    let table = [
        ("apt-get", 0, Some(0), "update\nupgrade\n"),
        ("apt-get", 100, Some(100), "update\n"),
        ("dnf", 0, Some(0), "upgrade\n"),
        ("pacman", 0, Some(1), "This node has neither apt-get nor dnf.\n"),
    ];
    for (program, exit, code, said) in table {
        // The script can find nothing but this stand-in.
        let sandbox = Sandbox::new();
        let stand_in =
            sandbox.write(&format!("bin/{program}"), format!("#!/bin/sh\necho $1; exit {exit}"));
        std::fs::set_permissions(&stand_in, PermissionsExt::from_mode(0o755)).expect("chmod");
        let mut shell = Command::new("/bin/sh");
        let output =
            sandbox.run(shell.args(["-ec", script]).env("PATH", stand_in.with_file_name("")));
        assert_eq!((output.code, output.stdout.as_str()), (code, said), "{program}");
    }
}
