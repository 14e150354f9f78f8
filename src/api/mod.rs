//! The formats that drainguard stores. Later releases read them all, so a field is never removed
//! or given a new meaning.

#[cfg(test)]
mod crds;
mod ledger;
mod mark;
mod policy;
mod profile;
mod reason;
mod record;

pub use ledger::{Action, Attempt, GroupId, Ledger, Ledgers, Reservation};
pub use mark::{Finish, Mark, Stage};
pub use policy::{
    DrainPolicy, DrainPolicySpec, ExceptionSpec, Handover, Mode, PolicyStatus, StoredPolicy,
};
pub use profile::{HealthReader, OperatorName, ProfileSpec, ResourceSpec};
pub use reason::{Outlook, Reason, Rule};
pub use record::{DrainRecord, DrainRecordSpec, Effect, Outcome, Record, Subject, SubjectKind};
