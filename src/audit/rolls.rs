//! The stored rolls as metrics. A finished roll is removed, and its series go with it.

use jiff::Timestamp;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::api::{Roll, Stage};

type Gauges<const N: usize> = Family<[(&'static str, String); N], Gauge>;

#[derive(Default)]
pub struct RollMetrics {
    nodes: Gauges<2>,
    failed: Gauges<1>,
    due: Gauges<1>,
}

fn state(stage: Stage) -> &'static str {
    match stage {
        Stage::Queued => "due",
        Stage::Done => "done",
        Stage::LeftOut => "left_out",
        _ => "out",
    }
}

impl RollMetrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let own = Self::default();
        registry.register("roll_nodes", "The nodes of each unfinished roll", own.nodes.clone());
        registry.register(
            "roll_failed",
            "1 if the roll has stopped, and not for its window",
            own.failed.clone(),
        );
        registry.register(
            "roll_due_seconds",
            "How long the roll has had nodes to do",
            own.due.clone(),
        );
        own
    }

    pub(super) fn show(&self, rolls: &[Roll], now: Timestamp) {
        self.nodes.clear();
        self.failed.clear();
        self.due.clear();
        // With no series, nobody could tell that there is no roll from a metric that is missing.
        let none = [Roll { is_paused: true, ..Roll::default() }];
        for roll in if rolls.is_empty() { &none } else { rolls } {
            let id = || ("roll", roll.id.to_string());
            for own in [Stage::Queued, Stage::Emptying, Stage::Done, Stage::LeftOut].map(state) {
                let count = roll.nodes.iter().filter(|node| state(node.stage) == own).count();
                self.nodes.get_or_create(&[id(), ("state", own.into())]).set(count as i64);
            }
            self.failed.get_or_create(&[id()]).set(roll.has_stopped(now).into());
            let waited = now.duration_since(roll.due_since.unwrap_or(roll.began)).as_secs();
            let has_due = roll.nodes.iter().any(|node| node.stage != Stage::Done);
            self.due.get_or_create(&[id()]).set(if has_due { waited } else { 0 });
        }
    }
}
