//! Workloads that nobody asked to guard: their delays, their downtimes and their stalls.

mod availability;
mod critical;
mod patience;
mod policy;
mod pool;
mod roll;
mod stalls;
mod strain;

const LAST_REPLICA: &str = "availability/LastReplica";
const MAJORITY_AT_RISK: &str = "availability/MajorityAtRisk";
const DOWNTIME: &str = "availability/Downtime";
const WORK_LOST: &str = "availability/WorkLost";
const NOT_READY: &str = "replacement/ReplacementNotReady";
const NOWHERE_TO_GO: &str = "replacement/NowhereToGo";
const BUDGET: &str = "budget/BudgetExhausted";
const STUCK: &str = "termination/Stuck";

const PROTECT: &str = "drainguard.dev/protect";
