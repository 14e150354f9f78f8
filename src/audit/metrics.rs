//! Prometheus metrics. A label's values come from an enum, or are namespaces or rolls.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::rolls::RollMetrics;
use crate::api::{Effect, Finding, Reason, Roll, SubjectKind};
use crate::cluster::Cache;
use crate::rules::Verdict;
use crate::text::is_name;

type Labels<const N: usize> = [(&'static str, &'static str); N];
/// The last label is the workload's namespace, which is empty for a node.
type Namespaced<const N: usize> = [(&'static str, String); N];

/// Where an audit write was lost.
#[derive(Clone, Copy, IntoStaticStr, EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Sink {
    Queue,
    Record,
    Event,
    Log,
}

/// Why a request or connection got no verdict. The API server may then let the request pass.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    Malformed,
    TooLarge,
    TooSlow,
    Overloaded,
    Handshake,
    TooManyConnections,
}

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    decisions: Family<Labels<4>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    downtime: Family<Namespaced<2>, Counter>,
    stalls: Family<Labels<1>, Counter>,
    dropped: Family<Labels<1>, Counter>,
    refused: Family<Labels<1>, Counter>,
    cache_age: Family<Labels<1>, Gauge<f64, AtomicU64>>,
    cache_stale: Gauge,
    draining_nodes: Gauge,
    holds: Family<Namespaced<3>, Gauge>,
    oldest_blocked: Gauge,
    policy_errors: Gauge,
    roll_metrics: RollMetrics,
    /// As they were last read.
    pub rolls: Mutex<Vec<Roll>>,
    pub certificate_expiry: Gauge,
    pub backstop_uncovered: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: prometheus_client::registry::Metric + Clone>(
            registry: &mut Registry,
            name: &str,
            help: &str,
            metric: M,
        ) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("drainguard");
        let to = &mut registry;
        let histograms: Family<_, _> = Family::new_with_constructor(
            (|| Histogram::new(exponential_buckets(0.000_1, 3.0, 11))) as fn() -> _,
        );
        let metrics = Self {
            requests: add(to, "requests", "Requests that were answered", Family::default()),
            decisions: add(
                to,
                "decisions",
                "Findings, by what they did to the request",
                Family::default(),
            ),
            durations: add(to, "request_duration_seconds", "Time to answer", histograms),
            downtime: add(
                to,
                "downtime",
                "Evicted pods that took a workload down or lost work",
                Family::default(),
            ),
            stalls: add(
                to,
                "stalls",
                "Pods and nodes that held up a request or a drain",
                Family::default(),
            ),
            dropped: add(to, "audit_dropped", "Audit writes that were lost", Family::default()),
            refused: add(
                to,
                "refused",
                "Requests and connections that got no verdict",
                Family::default(),
            ),
            cache_age: add(
                to,
                "cache_age_seconds",
                "Time since a watch's last sign of life",
                Family::default(),
            ),
            cache_stale: add(
                to,
                "cache_stale",
                "1 while guarded pods cannot be approved",
                Gauge::default(),
            ),
            draining_nodes: add(
                to,
                "draining_nodes",
                "Nodes that are cordoned or tainted for removal",
                Gauge::default(),
            ),
            holds: add(to, "holds", "Denials and stalls that have not ended", Family::default()),
            oldest_blocked: add(
                to,
                "oldest_blocked_drain_seconds",
                "Age of the oldest denial or stall that has not ended",
                Gauge::default(),
            ),
            policy_errors: add(
                to,
                "policy_errors",
                "Parts of the DrainPolicy that are ignored",
                Gauge::default(),
            ),
            certificate_expiry: add(
                to,
                "certificate_expiry_timestamp_seconds",
                "End of the served certificate",
                Gauge::default(),
            ),
            backstop_uncovered: add(
                to,
                "backstop_uncovered",
                "Guarded groups and nodes that would not be held if drainguard were down",
                Gauge::default(),
            ),
            roll_metrics: RollMetrics::register(to),
            rolls: Mutex::default(),
            registry,
        };
        // Start each counter at zero, or Prometheus would not see its first increase.
        Sink::iter().for_each(|sink| drop(metrics.dropped.get_or_create(&[("sink", sink.into())])));
        Refusal::iter()
            .for_each(|cause| drop(metrics.refused.get_or_create(&[("cause", cause.into())])));
        // A would-be denial in Warn mode is not retried, so its first count may be its only one.
        for reason in Reason::iter() {
            drop(metrics.decisions.get_or_create(&decision(reason, Effect::WouldDeny, "false")));
        }
        for reason in Reason::iter().filter(|reason| reason.means_downtime()) {
            drop(metrics.downtime.get_or_create(&downtime(reason, "")));
        }
        for reason in [Reason::BudgetExhausted, Reason::Stuck] {
            drop(metrics.stalls.get_or_create(&[("reason", reason.name())]));
        }
        metrics
    }
}

fn downtime(reason: Reason, namespace: &str) -> Namespaced<2> {
    // The encoder escapes nothing.
    let namespace = if is_name(namespace) { namespace } else { "" };
    [("reason", reason.name().into()), ("namespace", namespace.into())]
}

fn hold(reason: Reason, namespace: &str) -> Namespaced<3> {
    let ([reason_label, namespace], rule) =
        (downtime(reason, namespace), <&str>::from(reason.rule()));
    [("rule", rule.into()), reason_label, namespace]
}

fn decision(reason: Reason, effect: Effect, dry_run: &'static str) -> Labels<4> {
    [
        ("rule", reason.rule().into()),
        ("reason", reason.name()),
        ("decision", effect.label()),
        ("dry_run", dry_run),
    ]
}

impl Metrics {
    pub(super) fn count(
        &self,
        kind: SubjectKind,
        verdict: Verdict,
        dry_run: bool,
        findings: &[Finding],
        took: Duration,
    ) {
        let kind = ("kind", if kind == SubjectKind::Pod { "eviction" } else { "node" });
        let dry_run = if dry_run { "true" } else { "false" };
        let labels = [kind, ("decision", verdict.into()), ("dry_run", dry_run)];
        self.requests.get_or_create(&labels).inc();
        self.durations.get_or_create(&[kind]).observe(took.as_secs_f64());
        for finding in findings {
            self.decisions.get_or_create(&decision(finding.reason, finding.effect, dry_run)).inc();
        }
    }

    pub(super) fn went_down(&self, reason: Reason, namespace: &str) {
        self.downtime.get_or_create(&downtime(reason, namespace)).inc();
    }

    pub(super) fn stalled(&self, reason: Reason) {
        self.stalls.get_or_create(&[("reason", reason.name())]).inc();
    }

    pub fn dropped(&self, sink: Sink) {
        self.dropped.get_or_create(&[("sink", sink.into())]).inc();
    }

    pub fn refused(&self, cause: Refusal) {
        self.refused.get_or_create(&[("cause", cause.into())]).inc();
    }

    pub fn render(
        &self,
        cache: &Cache,
        dropped_log_lines: usize,
    ) -> Result<String, std::fmt::Error> {
        let (view, now) = (cache.view(), Timestamp::now());
        for (kind, age) in cache.ages() {
            self.cache_age.get_or_create(&[("kind", kind.label)]).set(age.as_secs_f64());
        }
        self.cache_stale.set(cache.stale().is_some().into());
        self.policy_errors.set(view.policy.errors.len() as i64);
        let draining = view.snapshot.nodes.around("").filter(|node| node.is_draining());
        self.draining_nodes.set(draining.count() as i64);
        // A budget that refuses the descheduler holds up no drain.
        let blocked =
            view.snapshot.blocked_records().filter(|it| it.spec.draining || !it.spec.is_advisory());
        let blocked: Vec<_> = blocked.collect();
        // Two scrapes at once must not clear what the other has set.
        let rolls = self.rolls.lock();
        self.roll_metrics.show(&rolls, now);
        self.holds.clear();
        Reason::iter().for_each(|reason| drop(self.holds.get_or_create(&hold(reason, ""))));
        for record in &blocked {
            self.holds
                .get_or_create(&hold(record.spec.reason, &record.spec.object.namespace))
                .inc();
        }
        let ages = blocked.iter().map(|record| {
            // Retries are written at doubling intervals. If a write is overdue, the caller has given up.
            let (retried, age) =
                (record.spec.duration(record.spec.last_time), record.spec.duration(now));
            if age <= retried.saturating_mul(2).saturating_add(60) { age } else { retried }
        });
        self.oldest_blocked.set(ages.max().unwrap_or(0));
        let log = self.dropped.get_or_create_owned(&[("sink", Sink::Log.into())]);
        log.inner().fetch_max(dropped_log_lines as u64, std::sync::atomic::Ordering::Relaxed);

        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_would_be_denial_is_an_increase() {
        let series = r#"drainguard_decisions_total{rule="primary",reason="SolePrimary",decision="would_deny",dry_run="false"}"#;
        let (metrics, cache) = (Metrics::default(), Cache::default());
        let shows =
            |count| metrics.render(&cache, 0).unwrap().contains(&format!("{series} {count}\n"));
        assert!(shows(0));
        let finding = Finding::warn(Reason::SolePrimary, String::new());
        let findings = [Finding { effect: Effect::WouldDeny, ..finding }];
        metrics.count(SubjectKind::Pod, Verdict::Allow, false, &findings, Duration::ZERO);
        assert!(shows(1));
    }
}
