//! Whether Patroni would promote a standby.

use super::objects::{PatroniConfig, PatroniObject, PatroniState, PatroniStatus, SyncMode};
use super::{prefix_of, status_of};
use crate::groups::{Group, Health, Member, Shortfall};
use crate::model::{Name, Pod};
use crate::policy::Role;
use crate::store::Snapshot;
use crate::text::quoted;

/// Sets each member's health, and whether it could be promoted once `leaving` has left.
pub fn observe(snapshot: &Snapshot, leaving: &Pod, group: &mut Group) {
    let statuses: Vec<_> = group.members().map(|member| member.pod.and_then(status_of)).collect();
    let primaries = group.members().zip(&statuses).filter(|(it, _)| it.role == Role::Primary);
    let primaries = primaries.filter_map(|(_, status)| status.as_ref()?.as_ref().ok());
    let mut cluster = Cluster::new(&primaries.collect::<Vec<_>>());
    if let Some(prefix) = group.profile().and_then(|profile| prefix_of(profile, leaving)) {
        cluster.read_shared_state(snapshot, &leaving.key.namespace, &prefix);
    }

    let running: Vec<_> = statuses.into_iter().map(running).collect();
    for (member, status) in group.members_mut().zip(&running) {
        member.set_health(status.as_ref().map(drop).map_err(Clone::clone));
    }
    let is_voting = |other: &&Member| other.up.is_ok() && cluster.is_synchronous(&other.name);
    let voters = group.others.iter().filter(is_voting).count();
    for (member, status) in group.members_mut().zip(running) {
        let judge = |test: &dyn Fn(&PatroniStatus) -> Health| {
            status.as_ref().map_err(Clone::clone).and_then(test)
        };
        let by_patroni = judge(&|status| cluster.promotable(&member.name, status, voters));
        member.promotable = by_patroni.and(member.promotable.clone());
        member.caught_up = judge(&|status| cluster.will_catch_up(status));
        member.lag = status.ok().and_then(|status| cluster.lag(&status));
    }
}

/// With no status to go by, only a member that has been given a role label is a standby.
pub fn observe_roles(group: &mut Group) {
    let Some(profile) = group.profile() else { return };
    for member in group.members_mut() {
        if member.pod.is_some_and(|pod| !profile.has_role_label(pod)) {
            member.promotable = Err(Shortfall::NotStandby);
        }
    }
}

/// The member's status, if it says that Postgres runs.
fn running(status: Option<Result<PatroniStatus, String>>) -> Result<PatroniStatus, Shortfall> {
    match status.unwrap_or_else(|| Err("the pod has no status annotation".into())) {
        Err(cause) => {
            Err(Shortfall::transient(format!("has a Patroni status that cannot be read ({cause})")))
        }
        Ok(status) if status.state != "running" => {
            Err(Shortfall::transient(format!("is in Patroni state {}", quoted(&status.state))))
        }
        Ok(status) => Ok(status),
    }
}

/// The state that a cluster's members share.
struct Cluster<'a> {
    config: Result<PatroniConfig, &'a String>,
    synchronous: &'a [Name],
    quorum: usize,
    position: Option<u64>,
    /// The position that the primary last wrote to its lock.
    recorded: Option<u64>,
    timeline: Option<u64>,
}

impl<'a> Cluster<'a> {
    fn new(primaries: &[&PatroniStatus]) -> Self {
        Self {
            config: Ok(PatroniConfig::default()),
            synchronous: &[],
            quorum: 0,
            recorded: None,
            position: primaries.iter().filter_map(|status| status.position).max(),
            timeline: primaries.iter().filter_map(|status| status.timeline).max(),
        }
    }

    fn read_shared_state(&mut self, snapshot: &'a Snapshot, namespace: &str, scope: &str) {
        let found = ["-config", "-sync", "-leader", ""]
            .map(|suffix| PatroniObject::find(snapshot, namespace, scope, suffix));
        for (_, object) in found.into_iter().flatten() {
            match &object.state {
                PatroniState::Config(config) => self.config = config.as_ref().copied(),
                PatroniState::Sync { standbys, quorum } => {
                    (self.synchronous, self.quorum) = (standbys, *quorum)
                }
                PatroniState::Leader { position } => {
                    (self.position, self.recorded) = (self.position.max(*position), *position)
                }
            }
        }
    }

    fn lag(&self, status: &PatroniStatus) -> Option<u64> {
        Some(self.position?.saturating_sub(status.position?))
    }

    /// A primary that stops sends its last writes to the standbys that stream. Patroni would
    /// promote any other as well, if its lag is small, and those writes would be lost.
    fn will_catch_up(&self, status: &PatroniStatus) -> Health {
        let behind = status.position.zip(self.recorded).is_some_and(|(own, primary)| own < primary);
        if behind && !status.streaming {
            return Err(Shortfall::transient(
                "is not streaming from the primary, and is behind it",
            ));
        }
        Ok(())
    }

    fn is_synchronous(&self, member: &str) -> bool {
        self.synchronous.iter().any(|name| name.eq_ignore_ascii_case(member))
    }

    /// `voters` counts the synchronous standbys that would be left.
    fn promotable(&self, member: &str, status: &PatroniStatus, voters: usize) -> Health {
        let config = self.config.map_err(|cause| {
            Shortfall::lasting(format!("has a Patroni config that cannot be read ({cause})"))
        })?;
        let (lag, limit) = (self.lag(status).unwrap_or(0), config.maximum_lag);
        Err(if config.paused || status.paused {
            Shortfall::lasting("cannot be promoted while Patroni is paused")
        } else if status.nofailover {
            Shortfall::lasting("is tagged nofailover")
        } else if !status.has_api {
            Shortfall::lasting("publishes no api_url")
        } else if i128::from(lag) > limit.into() {
            Shortfall::transient(format!("lags by {lag} bytes, over the limit of {limit}"))
        } else if config.check_timeline && status.timeline < self.timeline {
            Shortfall::transient("is on an old timeline")
        } else if config.sync != SyncMode::Off && !self.is_synchronous(member) {
            Shortfall::transient("is not synchronous")
        } else if config.sync == SyncMode::Quorum && voters <= self.quorum {
            Shortfall::transient("has too few synchronous peers to win a quorum")
        } else {
            return Ok(());
        })
    }
}
