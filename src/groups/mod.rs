//! Who belongs together, who is up, and how many can be spared.

mod absences;
mod blip;
mod case;
mod count;
mod ensemble;
mod group;
mod health;
mod hosts;
mod member;
mod memory;
mod operator;
mod reference;
mod request;
mod roster;
mod sample;
#[cfg(test)]
mod tests;
mod volume;
mod world;

pub use absences::{Absences, creation_is_refused};
pub use blip::before_blip;
pub use case::Case;
pub use count::{Count, Floor};
pub use group::{Group, Unknown};
pub use health::{Health, Shortfall, down_for, explain, is_overdue, is_superseded, serving};
pub use hosts::{Away, HostGroup, Spare};
pub use member::Member;
pub use memory::Memory;
pub use operator::{
    About, Operator, OperatorBudget, Peers, Remedy, SolePrimary, Switchover, SwitchoverRequest,
};
pub use reference::{GroupReads, GroupRef, groups_of};
pub use request::{Abilities, Caller, Disruption, Eviction, NodeChange, NodeRequest, Via};
pub use roster::{Declared, Roster, is_settled, workload_of};
pub use sample::spare_replicas;
pub use volume::StoredVolume;
pub use world::World;
