//! The way out that a denial offers is pasted into a shell, ends by itself, and shows in `status`.

use serde_json::json;

use crate::harness::fixtures::{Patroni, budget};
use crate::harness::tools::{self, ZSH};
use crate::harness::{
    ON_A_TERMINAL, Scene, Verdict, path_of, pod_path, suggested_commands, text, wait_until,
};

#[test]
fn an_override_asks_for_its_reason_and_is_not_offered_behind_a_budget() {
    let cluster = Scene::start(&["node-1", "node-2"]);
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));
    let reply = cluster.api.evict_dry_run("db/pg-0");
    let once = suggested_commands(reply.message())[0];
    assert_eq!(once, "drainguard allow pod -n db pg-0");
    assert!(!reply.message().contains(" #") && suggested_commands(reply.message()).len() == 1);

    for shell in ["bash".into(), ZSH.program("zsh")] {
        let mut command = cluster.kubectl.command("sh");
        let script = r#"echo 'CHG-1, "urgent"' | PATH=$4:$PATH python3 -c "$1" "$2" -c "$3""#;
        command.args(["-c", script, "sh", ON_A_TERMINAL]).arg(shell).arg(once);
        cluster.sandbox.run(command.arg(tools::drainguard().with_file_name(""))).expect_success();
        let set = cluster.drainguard("status -o json").json()["overrides"][0].take();
        assert!(set["reason"] == r#"CHG-1, "urgent""# && set["until"].is_string(), "{set}");
        cluster.drainguard("allow pod -n db pg-0 --remove").expect_success();
    }

    cluster.api.annotate(&pod_path("db/pg-0"), "drainguard.dev/allow", Some("a\u{9b}31m\u{202e}"));
    let (shown, json) =
        (cluster.drainguard("status").stdout, cluster.drainguard("status -o json").stdout);
    assert!(shown.is_ascii() && json.is_ascii(), "{shown}{json}");
    let remove = shown.split("with no end. To remove it, run: ").nth(1).expect(&shown);
    cluster.kubectl.paste(remove.lines().next().expect("a line")).expect_success();

    cluster.add_budget(&budget("db/pg", &json!({"application": "spilo"}), 1));
    cluster.expect_eviction(
        "db/pg-0",
        Verdict::Denied(&["primary/SolePrimary", "budget/BudgetExhausted"]),
    );
    let reply = cluster.api.evict_dry_run("db/pg-0");
    assert!(!reply.message().contains("drainguard allow"), "{}", reply.message());

    cluster.api.create(&super::policy(json!({"mode": "Warn"})));
    wait_until("Warn mode", || {
        cluster.api.evict_dry_run("db/pg-0").warning("SolePrimary").is_some()
    });
    let reply = cluster.api.evict_dry_run("db/pg-0");
    assert!(reply.code == 429 && reply.warning("Allowed only").is_none(), "{reply:?}");
}

#[test]
fn a_record_ends_when_another_cause_takes_over() {
    let cluster = Scene::start(&["node-1", "node-2"]);
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    let held = budget("db/pg", &json!({"application": "spilo"}), 1);
    cluster.add_budget(&held);
    let outcome = |reason: &str| {
        assert_eq!(cluster.api.evict("db/pg-0").code, 429);
        let records = cluster.api.list("/apis/drainguard.dev/v1alpha1/drainrecords");
        let own = records.iter().find(|it| it["spec"]["reason"] == reason);
        own.map(|it| text(&it["spec"]["outcome"]).to_owned()).unwrap_or_default()
    };
    wait_until("the budget's record", || outcome("budget/BudgetExhausted") == "Blocked");
    cluster.api.delete(&path_of(&held));
    wait_until("its end", || outcome("budget/BudgetExhausted") == "Cleared");
    assert_eq!(outcome("primary/SolePrimary"), "Blocked");
}
