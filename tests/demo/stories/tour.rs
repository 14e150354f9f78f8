//! A newcomer's first look: a drain is foreseen, held and let go, and then every node is rebooted.

use std::collections::BTreeSet;
use std::time::Duration;

use console::style;

use super::terminal::{Drain, follow_advice, print_run, run, say};
use crate::harness::fixtures::{App, Patroni};
use crate::harness::{Machines, Outages, Scene, Verdict, wait_until};

pub fn tour() {
    let cluster = Scene::start(&["node-1"]);
    let postgres = Patroni::new("db/pg", 1).start(&cluster);
    let apps = [App::deployment("shop/web", 2), App::deployment("shop/admin", 1)];
    apps[0].start(&cluster);
    cluster.add_nodes(&["node-2", "node-3"]);
    cluster.cordon("node-1");
    apps[1].start(&cluster);
    cluster.uncordon("node-1");
    cluster.kubelet.delay_ready("*", Duration::from_secs(2));
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));
    let outages = Outages::watch(&cluster, &apps);

    say("node-1 has both web servers and the only Postgres. What would a drain do?");
    let check = print_run("drainguard check node-1", || cluster.drainguard("check node-1"));
    assert_eq!(check.code, Some(1));

    say("Someone drains it anyway. One web server waits for the other, and Postgres is held.");
    let mut drain = Drain::start(&cluster.kubectl, "node-1").in_short();
    let message = drain.expect_denial("primary/SolePrimary");
    say("This database may restart, so we paste the command that the denial ends with.");
    follow_advice(&cluster.kubectl, &message);
    drain.expect_drained();
    cluster.uncordon("node-1");
    postgres.wait_until_whole(&cluster);
    apps.iter().for_each(|app| drop(app.wait_until_whole(&cluster)));

    say("Now every node needs a new kernel. Postgres may restart for that, and nothing else may.");
    run(&cluster.kubectl, "kubectl annotate namespace db drainguard.dev/downtime=accepted")
        .expect_success();
    let machines = Machines::start(&cluster, Duration::from_secs(2));
    let line = format!("drain node-1 node-2 node-3 --reboot --exec '{}' --yes", machines.command());
    println!("{}", style(format!("$ drainguard {line}")).bold());
    let (mut roll, mut shown) = (cluster.sandbox.spawn(&mut cluster.kubectl.drainguard(&line)), 0);
    wait_until("the roll to end", || {
        let (is_over, output) = (!roll.is_running(), roll.output());
        let news = ["In all:", ": restarted ", ": done (", " was down", " nodes done in"];
        let lines = output
            .split_inclusive('\n')
            .filter(|it| it.ends_with('\n') && news.iter().any(|new| it.contains(new)));
        shown += lines.skip(shown).inspect(|line| print!("  {line}")).count();
        is_over
    });
    roll.wait_for_success();

    assert_eq!(BTreeSet::from_iter(machines.log().rebooted).len(), 3);
    assert!(outages.so_far().is_empty(), "{:?}", outages.so_far());
    say("A watch of its own saw neither the web nor the admin server go down at any moment.");
}
