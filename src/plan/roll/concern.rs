//! What a roll tells its user, waits for or stops at.

use serde::Serialize;

use crate::api::{Effect, Finding, Harm, Outlook, Reason, WorkloadId};
use crate::model::{Key, Pod};
use crate::plan::Consequence;
use crate::plan::kubectl::Flag;
use crate::store::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Impact {
    Notice,
    Handover,
    Wait,
    Downtime,
    Blocked,
}

/// One line of a plan, or the reason why a run does not go on at this moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Concern {
    pub impact: Impact,
    pub pod: Option<Key>,
    pub workload: Option<WorkloadId>,
    pub reason: Option<Reason>,
    pub harm: Option<Harm>,
    /// The flag that it is about, where kubectl would object too.
    pub flag: Option<Flag>,
    /// How often the workload may go down in the whole roll, where a pod's restart takes it down.
    pub times: Option<usize>,
    pub message: String,
    /// Someone has set an override for it.
    #[serde(skip)]
    pub is_overridden: bool,
    /// Its workload goes down, and has declared that it may.
    #[serde(skip)]
    pub is_declared: bool,
    #[serde(skip)]
    pub consequence: Consequence,
}

impl Concern {
    pub fn new(outlook: Outlook, message: impl ToString) -> Self {
        let impact = if outlook == Outlook::Wait { Impact::Wait } else { Impact::Blocked };
        Self::plain(impact, message.to_string())
    }

    pub fn wait(message: impl ToString) -> Self {
        Self::new(Outlook::Wait, message)
    }

    pub fn needs_a_person(&self) -> bool {
        self.impact == Impact::Blocked
    }

    pub fn goes_down(&self) -> bool {
        self.impact == Impact::Downtime || self.is_declared
    }

    /// The first that needs a person, or else the first.
    pub fn worst(concerns: impl IntoIterator<Item = Self>) -> Option<Self> {
        concerns.into_iter().min_by_key(|concern| !concern.needs_a_person())
    }

    /// What a person must have agreed to, if it is a downtime.
    pub fn harm_done(&self) -> Harm {
        self.harm.unwrap_or(Harm::Restart)
    }

    pub(super) fn plain(impact: Impact, message: String) -> Self {
        let (pod, workload, reason, harm, flag, times, consequence) = Default::default();
        Self {
            impact,
            pod,
            workload,
            reason,
            harm,
            flag,
            times,
            message,
            is_overridden: false,
            is_declared: false,
            consequence,
        }
    }

    pub(super) fn about(self, snapshot: &Snapshot, pod: &Pod) -> Self {
        Self { pod: Some(pod.key.clone()), workload: Some(snapshot.workload_id(pod)), ..self }
    }

    pub(super) fn of(impact: Impact, finding: &Finding) -> Self {
        let message = match impact {
            Impact::Handover => format!("{}.", crate::text::plain(&finding.risk)),
            _ => finding.to_string(),
        };
        Self {
            reason: Some(finding.reason),
            harm: finding.harm,
            is_declared: finding.effect == Effect::Accepted && finding.reason.means_downtime(),
            is_overridden: finding.override_reason.is_some(),
            ..Self::plain(impact, message)
        }
    }

    pub(super) fn about_node(finding: &Finding) -> Self {
        let impact = match (finding.blocks(), finding.outlook) {
            (true, Outlook::Action) => Impact::Blocked,
            (true, Outlook::Wait) => Impact::Wait,
            (false, _) if finding.reason == Reason::LocalData => Impact::Downtime,
            (false, _) => Impact::Notice,
        };
        Self::of(impact, finding)
    }
}

impl From<&Finding> for Concern {
    fn from(denial: &Finding) -> Self {
        Self { reason: Some(denial.reason), harm: denial.harm, ..Self::new(denial.outlook, denial) }
    }
}
