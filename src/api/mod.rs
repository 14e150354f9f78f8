//! What users see and keep: reasons, findings, suggested commands, and the stored formats. Later
//! releases read all that is stored, so a field is never removed or given a new meaning.

mod checkpoint;
pub mod command;
#[cfg(test)]
mod crds;
mod finding;
mod ledger;
mod policy;
mod profile;
mod reason;
mod record;
mod roll;
mod workload;

pub use checkpoint::{Checkpoint, CheckpointStage};
pub use finding::Finding;
pub use ledger::{Action, Attempt, GroupId, Ledger, Ledgers, Reservation};
pub use policy::{
    DrainPolicy, DrainPolicySpec, ExceptionSpec, Handover, Mode, PolicyStatus, StoredPolicy,
};
pub use profile::{DataSpec, HealthReader, OperatorName, ProfileSpec, ResourceSpec};
pub use reason::{Harm, Outlook, Reason, Rule, Trait};
pub use record::{DrainRecord, DrainRecordSpec, Effect, Outcome, Record, Subject, SubjectKind};
pub use roll::{
    AskedEviction, Consent, Due, Finish, Followed, Mark, Outage, Resident, Roll, RollNode, Stage,
    Visit,
};
pub use workload::WorkloadId;
