//! `drainguard status`: whether the cluster is really guarded, and what is.

mod draining;
mod outage;
mod overrides;
mod registration;
mod rolls;
mod unprofiled;

use std::collections::BTreeMap;
use std::process::ExitCode;

use axum::http::Response;
use axum::http::header::WARNING;
use console::style;
use jiff::Timestamp;
use kube::Client;
use kube::api::EvictParams;
use kube::core::Request;
use kube::core::params::PostParams;
use serde::Serialize;

use self::draining::Draining;
use self::outage::Outage;
use self::rolls::RollStatus;
use self::unprofiled::Unprofiled;
use super::output::{self, Format};
use super::{Connection, load, values};
use crate::api::{Handover, Mode, Reason, Rule};
use crate::backstop;
use crate::cluster::{ApiError, NAME, bounded};
use crate::drain::Store;
use crate::groups::{Caller, Eviction, Roster, World, groups_of};
use crate::model::{Key, Name, Pod};
use crate::operators;
use crate::plan::Forecast;
use crate::policy::Policy;
use crate::rules::{judge_eviction, karpenter_advice};
use crate::text::{abridged, plain};
use crate::webhook::probe::{self, Answer};

pub const EXAMPLES: &str = "\
Exits with 0 when all is well, 1 when it found a problem, a blocked drain or a stopped roll, and 2 on an error.

Examples:
  drainguard status
  drainguard status --suggest   # starting profiles for stateful workloads that have none
  drainguard status -o json";

const UNREACHED: &str = "the API server does not reach drainguard, so evictions pass unguarded";

#[derive(clap::Args)]
pub struct Args {
    /// The namespace in which to try the dry-run eviction. No pod is touched
    #[arg(short, long, default_value = "default", value_parser = values::name)]
    namespace: String,
    /// Print only a starting profile for each stateful workload that has none
    #[arg(long, conflicts_with = "output")]
    suggest: bool,
    /// Output format
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

/// Also the JSON output, which docs/cli.md describes.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    healthy: bool,
    problems: Vec<String>,
    /// Whether the API server got an answer from the webhook.
    reached: bool,
    webhook: Option<Answer>,
    /// Those whose evictions the registration does not send to drainguard.
    unguarded_namespaces: Vec<Name>,
    mode: Mode,
    policy_errors: Vec<String>,
    handover: Vec<Handover>,
    handover_without_access: Vec<Handover>,
    groups: Vec<GroupStatus>,
    draining: Vec<Draining>,
    rolls: Vec<RollStatus>,
    overrides: Vec<overrides::InForce>,
    unprofiled: Vec<Unprofiled>,
    advice: Vec<String>,
    #[serde(flatten)]
    outage: Outage,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupStatus {
    namespace: Name,
    name: String,
    rules: Vec<Rule>,
    profile: Option<String>,
    mode: Mode,
    ready: usize,
    size: usize,
    held_while_down: bool,
}

async fn evict_dry_run(
    client: &Client,
    pod: &Key,
) -> Result<Response<kube::client::Body>, ApiError> {
    let params = EvictParams {
        post_options: PostParams { dry_run: true, ..PostParams::default() },
        ..EvictParams::default()
    };
    let request = Request::new(format!("/api/v1/namespaces/{}/pods", pod.namespace));
    bounded(client.send(request.evict(&pod.name, &params)?.map(Into::into))).await
}

/// The API server silently ignores a failed call to the webhook, so only the webhook's own warning
/// proves that it was reached.
async fn ask(client: &Client, namespace: &str) -> Result<Result<Answer, String>, ApiError> {
    let response = evict_dry_run(client, &Key::new(namespace, probe::POD)).await?;
    let mut warnings =
        response.headers().get_all(WARNING).iter().filter_map(|header| header.to_str().ok());
    if let Some(answer) = warnings.find_map(Answer::from_header) {
        return Ok(Ok(answer));
    }
    let code = response.status().as_u16();
    let status: kube::core::Status =
        serde_json::from_slice(&bounded(response.into_body().collect_bytes()).await?)?;
    match code {
        404 if status.details.is_none_or(|details| details.kind != "namespaces") => {
            Ok(Err(UNREACHED.into()))
        }
        500 => Ok(Err(format!("the API server does not reach drainguard: {}", status.message))),
        _ => Err(ApiError::Refused { code, message: status.message }),
    }
}

fn groups(world: World, outage: &Outage) -> Vec<GroupStatus> {
    let mut groups = BTreeMap::new();
    for pod in world.snapshot.pods.iter().filter(|pod| pod.is_active()) {
        for group in groups_of(world, pod) {
            let Some(&rule) = group.rules.first() else { continue };
            groups.entry((group.id.clone(), rule.to_string())).or_insert_with(|| {
                let Roster { pods, size, .. } = Roster::of(world, &group, pod);
                let is_held = |pod: &&Pod| outage.holds(&pod.key);
                GroupStatus {
                    mode: group.mode(world),
                    namespace: group.id.namespace,
                    name: group.title,
                    rules: group.rules,
                    profile: group.profile.map(|profile| profile.name().into()),
                    ready: pods.iter().filter(|pod| pod.is_ready() && pod.is_active()).count(),
                    size,
                    held_while_down: pods.iter().any(is_held)
                        && pods.iter().filter(|it| it.is_ready()).all(is_held),
                }
            });
        }
    }
    groups.into_values().collect()
}

/// For each sole primary on a node that Karpenter may disrupt, and for replicas that could be apart.
fn advice(world: World, outage: &Outage) -> Vec<String> {
    let is_sole_primary = |pod: &Pod| {
        let eviction = Eviction::dry_run(&pod.key, &Caller::default());
        !groups_of(world, pod).is_empty()
            && judge_eviction(world, &eviction)
                .deciding()
                .any(|it| it.reason == Reason::SolePrimary)
    };
    let pods = world.snapshot.pods.iter();
    let mut advice: Vec<String> = pods
        .filter_map(|pod| karpenter_advice(world, pod).filter(|_| is_sole_primary(pod)))
        .collect();
    advice.sort();
    if outage.replicas_share_a_node && world.snapshot.nodes.count() > 1 {
        advice.push("drainguard's replicas share a node, and would fail together. Delete one of its pods to part them".into());
    }
    advice
}

impl Status {
    fn new(
        world: World,
        answer: Result<Answer, String>,
        unguarded_namespaces: Vec<Name>,
        outage: Outage,
        rolls: Result<Vec<RollStatus>, ApiError>,
    ) -> Self {
        let policy = world.policy;
        let mut problems = Vec::new();
        match &answer {
            Err(why) if why == UNREACHED && outage.holds_any() => problems.push(format!(
                "{why}, apart from those that the backstop refuses. Mend drainguard, or free those with: {}",
                backstop::registration::lift_command()
            )),
            Err(why) => problems.push(format!(
                "{why}. Look at: kubectl get pods,validatingwebhookconfigurations -A -l app.kubernetes.io/name=drainguard"
            )),
            Ok(answer) if answer.stale => problems.push(
                "drainguard's cache is stale, so it approves no guarded pod. Its log has the cause"
                    .into(),
            ),
            Ok(_) => {}
        }
        problems.extend(outage.problems(answer.as_ref().ok().map(|it| it.backstop)));
        problems.extend(registration::problem(&unguarded_namespaces));
        problems.extend(
            policy
                .errors
                .iter()
                .map(|error| format!("the policy has an error, and this part is ignored: {error}")),
        );
        problems.extend(policy.handover_without_access.iter().map(|action| {
            format!("hand-over {action} is switched on, but drainguard lacks the RBAC for it. Apply manifests/handover, or set the Helm value handover.enabled")
        }));
        let forbidden = answer.iter().flat_map(|answer| &answer.resources_without_access);
        problems.extend(forbidden.map(|resource| {
            format!("drainguard may not read {resource}, so its rules do without them. Grant its ServiceAccount list and watch on them")
        }));
        let draining = draining::nodes(world);
        let blocked = draining.iter().filter(|node| node.verdict == Forecast::Blocked);
        let blocked = abridged(blocked.map(|node| &node.name), ", ");
        if !blocked.is_empty() {
            problems.push(format!("the drain of {blocked} is blocked until someone acts"));
        }
        problems.extend(rolls.iter().flatten().filter_map(RollStatus::problem));
        problems.extend(rolls::unstarted_runs(world));
        problems
            .extend(rolls.as_ref().err().map(|cause| format!("the rolls are not known: {cause}")));
        Self {
            rolls: rolls.unwrap_or_default(),
            healthy: problems.is_empty(),
            problems,
            reached: answer.is_ok(),
            webhook: answer.ok(),
            unguarded_namespaces,
            mode: policy.mode,
            policy_errors: policy.errors.clone(),
            handover: policy.handover.clone(),
            handover_without_access: policy.handover_without_access.clone(),
            groups: groups(world, &outage),
            draining,
            overrides: overrides::find(world),
            unprofiled: unprofiled::find(world),
            advice: advice(world, &outage),
            outage,
        }
    }

    fn text(&self, now: Timestamp) -> String {
        let mut lines = match &self.webhook {
            Some(Answer { version, certificate_expires: end, .. }) => vec![
                format!(
                    "Webhook:      {} by the API server (version {})",
                    style("reached").green(),
                    plain(version)
                ),
                format!(
                    "Certificate:  expires {end}, in {}",
                    crate::text::duration(end.duration_since(now))
                ),
            ],
            None => vec![format!("Webhook:      {}", style("not reached").red())],
        };
        let actions: Vec<String> = self.handover.iter().map(ToString::to_string).collect();
        let held = self.groups.iter().filter(|group| group.held_while_down).count();
        let held = self.outage.held_text(held, self.webhook.as_ref().map(|it| it.backstop));
        lines.push(format!("Replicas:     {}", plain(&self.outage.replicas_text())));
        lines.push(format!("Held if down: {}", plain(&held)));
        lines.push(format!("Mode:         {}", self.mode));
        lines.push(format!(
            "Hand-over:    {}",
            if actions.is_empty() { "off".into() } else { actions.join(", ") }
        ));
        lines.extend(
            self.problems
                .iter()
                .map(|problem| format!("{}      {}", style("Problem:").red(), plain(problem))),
        );
        lines.extend(self.advice.iter().map(|advice| format!("Advice:       {}", plain(advice))));
        let row = |group: &GroupStatus| {
            let profile = group.profile.clone().unwrap_or("-".into());
            let ready = format!("{}/{}", group.ready, group.size);
            vec![
                group.namespace.to_string(),
                group.name.clone(),
                group.rules.iter().map(Rule::to_string).collect::<Vec<_>>().join(","),
                profile,
                group.mode.to_string(),
                ready,
                if group.held_while_down { "held" } else { "passes" }.into(),
            ]
        };
        let groups = if self.groups.is_empty() {
            "No pod has a profile or the protect label, or is a critical service.\n".into()
        } else {
            output::table(
                &["NAMESPACE", "GROUP", "RULE", "PROFILE", "MODE", "READY", "IF DOWN"],
                self.groups.iter().map(row),
            )
        };
        let (draining, unprofiled) =
            (draining::text(&self.draining), unprofiled::text(&self.unprofiled));
        let (rolls, overrides) = (rolls::text(&self.rolls), overrides::text(&self.overrides, now));
        format!("{}\n{rolls}{draining}{overrides}\n{groups}{unprofiled}", lines.join("\n"))
    }
}

pub async fn run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let client = connection.client().await?;
    if args.suggest {
        let loaded = load::cluster(&client).await?;
        let workloads =
            unprofiled::find(loaded.world(&Policy::of(&loaded.snapshot, operators::catalog())));
        return output::print(&unprofiled::suggest(&workloads)?).map(|()| ExitCode::SUCCESS);
    }
    let doing = format!("try a dry-run eviction in namespace {}", args.namespace);
    let answer =
        ask(&client, &args.namespace).await.map_err(|error| load::explain(doing, error))?;
    let loaded = load::cluster(&client).await?;
    let main = registration::read(&client, NAME).await?;
    let unguarded = registration::unguarded_namespaces(main.as_ref(), &loaded.snapshot)?;
    let default_mode = answer.as_ref().map(|answer| answer.default_mode).unwrap_or_default();
    let policy = Policy::of_or(&loaded.snapshot, operators::catalog(), default_mode);
    let world = loaded.world(&policy);
    let outage =
        Outage::find(&client, world, main.as_ref(), answer.as_ref().ok().map(|it| it.backstop))
            .await?;
    let rolls = Store(client).read().await.map(|rolls| {
        rolls.all.iter().map(|roll| RollStatus::new(roll, connection, world.now)).collect()
    });
    let status = Status::new(world, answer, unguarded, outage, rolls);
    output::print(&match args.output {
        Format::Text => status.text(Timestamp::now()),
        Format::Json => output::json(&status)?,
    })?;
    Ok(super::exit_code(status.healthy))
}
