//! Races evictions at two replicas that are killed at random. See docs/evidence.md.

mod checker;
mod data;
mod drains;
mod groups;

use std::ops::Range;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use self::checker::{Checker, Outage};
use self::drains::{Eviction, Member, Outcome};
use self::groups::{GROUPS, Group, POOL, Rule};
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Replica, Weight, eventually, setting,
    text, wait_until,
};

const RULES: [Rule; 4] = [Rule::Primary, Rule::Quorum, Rule::Replacement, Rule::Availability];
/// A replica is killed in one of this many waves.
const WAVES_PER_KILL: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Kills {
    Never,
    AtRandom,
}

#[test]
fn raced_evictions_never_take_a_group_down() {
    let cluster = Cluster::start_with(drains::with_audit_log(bare_cluster()));
    let target = setting("DRAINGUARD_RACE_EVICTIONS", 500);
    let run = Run::race(&cluster, Kills::AtRandom, |run| run.answered() >= target);
    for rule in RULES {
        if let Some(violation) = run.violations(rule).next() {
            panic!("{}", violation.account);
        }
        // Neither denying nor approving everything may pass.
        let all = run.raced(rule).count();
        for outcome in [Outcome::Approved, Outcome::Denied] {
            assert!(
                run.count(rule, outcome) * 10 >= all,
                "few {rule:?} evictions were {outcome:?}"
            );
        }
    }
    for eviction in &run.evictions {
        let wrong = match eviction.rule {
            Rule::Availability => [Outcome::Unverified, Outcome::FailedClosed],
            _ => [Outcome::Unanswered, Outcome::PassedUnverified],
        };
        assert!(!wrong.contains(&eviction.outcome), "{eviction:?}");
    }
    assert!(!run.kills.is_empty(), "no replica was killed");
    assert!(run.shared_waves * 4 >= run.waves, "the replicas seldom approved side by side");
}

#[test]
fn without_reservations_the_checker_finds_violations() {
    let cluster = cluster_without_reservations(drains::with_audit_log(bare_cluster()));
    let each_rule_broken = |run: &Run| RULES.iter().all(|rule| run.violations(*rule).count() > 0);
    let run =
        Run::race(&cluster, Kills::Never, |run| each_rule_broken(run) || run.answered() >= 3000);
    assert!(each_rule_broken(&run), "the checker missed a rule");
}

fn bare_cluster() -> ClusterOptions {
    ClusterOptions { kubelet: false, weight: Weight::Alone, ..ClusterOptions::api_server_only() }
}

fn cluster_without_reservations(mut options: ClusterOptions) -> Cluster {
    options.api_server_flags.extend([
        "--feature-gates=MutatingAdmissionPolicy=true".to_owned(),
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true".to_owned(),
    ]);
    let cluster = Cluster::start_with(options);
    erase_reservations(&cluster);
    cluster
}

/// Has the API server empty the ledger of every Lease that is written. drainguard cannot tell.
fn erase_reservations(cluster: &Cluster) {
    const LEDGER: &str = "drainguard.dev/ledger";
    let (version, metadata) = ("admissionregistration.k8s.io/v1beta1", json!({"name": "erase"}));
    let patch = format!(
        "[JSONPatch{{op: 'replace', path: '/metadata/annotations/' + jsonpatch.escapeKey('{LEDGER}'), value: '{{}}'}}]"
    );
    cluster.create(&json!({
        "apiVersion": version, "kind": "MutatingAdmissionPolicy", "metadata": metadata,
        "spec": {
            "matchConstraints": {"resourceRules": [{
                "apiGroups": ["coordination.k8s.io"], "apiVersions": ["v1"],
                "resources": ["leases"], "operations": ["CREATE", "UPDATE"],
            }]},
            "matchConditions": [{"name": "ledger", "expression": format!("object.metadata.?annotations['{LEDGER}'].hasValue()")}],
            "reinvocationPolicy": "Never",
            "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
        },
    }));
    cluster.create(&json!({
        "apiVersion": version, "kind": "MutatingAdmissionPolicyBinding", "metadata": metadata,
        "spec": {"policyName": "erase"},
    }));
    let lease = json!({"metadata": {"name": "probe", "annotations": {LEDGER: "kept"}}});
    eventually("the policy to take effect", || {
        let reply = cluster.api.send(
            "POST",
            "/apis/coordination.k8s.io/v1/namespaces/default/leases?dryRun=All",
            &lease,
        );
        (reply.body["metadata"]["annotations"][LEDGER] == "{}")
            .then_some(())
            .ok_or(format!("{reply:?}"))
    });
}

#[derive(Default)]
struct Run {
    evictions: Vec<Eviction>,
    outages: Vec<Outage>,
    waves: usize,
    /// Waves in which both replicas approved an eviction.
    shared_waves: usize,
    /// For each kill, the evictions of its wave.
    kills: Vec<Range<usize>>,
}

impl Run {
    fn race(cluster: &Cluster, kills: Kills, is_enough: impl Fn(&Run) -> bool) -> Run {
        let mut random = Rng::with_seed(setting("DRAINGUARD_RACE_SEED", 0));
        cluster.add_nodes(&POOL);
        POOL.iter().for_each(|node| cluster.cordon(node));
        cluster.add_nodes(&["spare"]);
        let checker = Checker::start(&cluster.api);
        let groups = GROUPS.map(|group| Group::create(cluster, group));
        let places =
            groups.iter().flat_map(|group| (0..group.size).map(move |index| (group, index)));
        let mut members: Vec<Member> =
            places.map(|(group, index)| Member::start(group, index, random.fork())).collect();
        let mut guard = start_guard(cluster);
        Drainguard::wait_for_backstop(cluster, &groups[0].pod_id(0), true);

        let mut run = Run::default();
        while !is_enough(&run) {
            // Judging reads the whole history, so it is done less often as that grows.
            for _ in 0..WAVES_PER_KILL.max(run.waves / 16) {
                let kill = kills == Kills::AtRandom && run.waves % WAVES_PER_KILL == 1;
                run.wave(cluster, &mut members, &mut guard, kill.then_some(&mut random));
            }
            drains::mark_unanswered(cluster, &mut run.evictions);
            run.outages = checker.outages(&run.evictions);
        }
        run.print();
        run
    }

    fn wave(
        &mut self,
        cluster: &Cluster,
        members: &mut [Member],
        guard: &mut Drainguard,
        killer: Option<&mut Rng>,
    ) {
        let replicas = &mut guard.replicas;
        // Else the API server would open all its connections to the survivor, and keep them.
        replicas.iter_mut().for_each(Replica::wait_until_ready);
        let own = self.evictions.len()..self.evictions.len() + members.len();
        let before: Vec<u64> = replicas.iter().map(approvals).collect();
        self.evictions.extend(drains::wave(cluster, members, || {
            if let Some(random) = killer {
                thread::sleep(Duration::from_millis(random.u64(0..250)));
                let victim = &mut replicas[random.usize(0..2)];
                victim.process.assert_running();
                victim.restart();
                self.kills.push(own);
            }
        }));
        self.waves += 1;
        let shared =
            replicas.iter().zip(before).all(|(replica, before)| approvals(replica) > before);
        self.shared_waves += usize::from(shared);
    }

    fn raced(&self, rule: Rule) -> impl Iterator<Item = &Eviction> {
        self.evictions.iter().filter(move |eviction| eviction.raced && eviction.rule == rule)
    }

    fn count(&self, rule: Rule, outcome: Outcome) -> usize {
        self.raced(rule).filter(|eviction| eviction.outcome == outcome).count()
    }

    fn answered(&self) -> usize {
        let raced = RULES.into_iter().flat_map(|rule| self.raced(rule));
        raced
            .filter(|it| !matches!(it.outcome, Outcome::Unanswered | Outcome::FailedClosed))
            .count()
    }

    fn violations(&self, rule: Rule) -> impl Iterator<Item = &Outage> {
        self.outages.iter().filter(move |outage| outage.rule == rule && outage.excuse.is_none())
    }

    fn print(&self) {
        let Run { waves, shared_waves, kills, .. } = self;
        println!(
            "{} evictions in {waves} waves; {} raced and were answered",
            self.evictions.len(),
            self.answered()
        );
        println!("{} kills; both replicas approved in {shared_waves} waves", kills.len());
        let unanswered = |evictions: &[Eviction]| {
            evictions.iter().filter(|it| it.outcome == Outcome::Unanswered).count()
        };
        let at_kills: usize =
            kills.iter().map(|wave| unanswered(&self.evictions[wave.clone()])).sum();
        println!(
            "{} unanswered, {at_kills} of them in a wave with a kill",
            unanswered(&self.evictions)
        );
        let row = |name: &str, count: &dyn Fn(Rule) -> usize| {
            println!("{name:<28}{}", RULES.map(|rule| format!("{:>14}", count(rule))).concat());
        };
        println!("{:<28}{}", "", RULES.map(|it| format!("{:>14}", format!("{it:?}"))).concat());
        for outcome in
            [Outcome::Approved, Outcome::Denied, Outcome::Unverified, Outcome::FailedClosed]
        {
            row(&format!("raced, {outcome:?}"), &|rule| self.count(rule, outcome));
        }
        row("violations", &|rule| self.violations(rule).count());
        for pass in [Outcome::Unanswered, Outcome::PassedUnverified, Outcome::AfterPatience] {
            row(&format!("raced, {pass:?}"), &|rule| self.count(rule, pass));
            row("  outages put down to those", &|rule| {
                self.outages.iter().filter(|it| it.rule == rule && it.excuse == Some(pass)).count()
            });
        }
    }
}

/// The policy comes first, so that no replica ever runs without it.
fn start_guard(cluster: &Cluster) -> Drainguard {
    let mut guard = Drainguard::install(cluster, DrainguardOptions::default());
    wait_until("the policy to be accepted", || {
        let path = "/apis/drainguard.dev/v1alpha1/drainpolicies";
        cluster.api.send("POST", path, &groups::policy()).is_success()
    });
    guard.spawn(cluster);
    guard.spawn(cluster);
    guard.wait_until_reached(cluster);
    guard
}

fn approvals(replica: &Replica) -> u64 {
    requests(replica, &[r#"kind="eviction""#, r#"decision="allow""#])
}

/// The requests with these labels that this process has answered, or 0 while it starts.
fn requests(replica: &Replica, labels: &[&str]) -> u64 {
    let metrics = replica.ops_get("/metrics").map(|reply| reply.body).unwrap_or_default();
    let samples = text(&metrics).lines().filter(|line| {
        line.contains("drainguard_requests_total{") && labels.iter().all(|it| line.contains(it))
    });
    samples.filter_map(|line| line.rsplit_once(' ')?.1.parse::<u64>().ok()).sum()
}
