//! Whether Patroni would promote a standby.

use super::Group;
use super::health::Shortfall;
use crate::model::{
    Key, Kind, Name, PatroniConfig, PatroniObject, PatroniState, PatroniStatus, Pod, Snapshot,
    SyncMode,
};

/// The member's status, if it says that Postgres runs.
pub fn running(pod: &Pod) -> Result<&PatroniStatus, Shortfall> {
    match pod.patroni.as_deref() {
        None => Err(Shortfall::UnreadableStatus("the pod has no status annotation".into())),
        Some(Err(cause)) => Err(Shortfall::UnreadableStatus(cause.clone())),
        Some(Ok(status)) if status.state != "running" => {
            Err(Shortfall::NotRunning(status.state.clone()))
        }
        Some(Ok(status)) => Ok(status),
    }
}

/// The object `<scope><suffix>`, and the kind in which this cluster keeps its state.
pub fn object<'a>(
    snapshot: &'a Snapshot,
    member: &Key,
    scope: &str,
    suffix: &str,
) -> Option<(Kind, &'a PatroniObject)> {
    let name = [scope, suffix].concat();
    let config_map = snapshot
        .patroni_config_maps
        .find(&member.namespace, &name)
        .map(|found| (Kind::PatroniConfigMap, found));
    config_map.or_else(|| {
        snapshot
            .patroni_endpoints
            .find(&member.namespace, &name)
            .map(|found| (Kind::PatroniEndpoints, found))
    })
}

/// The state that a cluster's members share.
pub struct Cluster<'a> {
    config: Result<PatroniConfig, &'a String>,
    synchronous: &'a [Name],
    quorum: usize,
    position: Option<u64>,
    /// The position that the primary last wrote to its lock.
    recorded: Option<u64>,
    timeline: Option<u64>,
}

impl<'a> Cluster<'a> {
    pub fn read(snapshot: &'a Snapshot, group: &Group<'a>, member: &Pod) -> Self {
        let profile = group.guard.profile;
        let primaries = group
            .members
            .iter()
            .filter(|member| profile.is_some_and(|profile| profile.is_primary(member)));
        let statuses = primaries.filter_map(|primary| primary.patroni.as_deref()?.as_ref().ok());
        let mut cluster = Self {
            config: Ok(PatroniConfig::default()),
            synchronous: &[],
            quorum: 0,
            recorded: None,
            position: statuses.clone().filter_map(|status| status.position).max(),
            timeline: statuses.filter_map(|status| status.timeline).max(),
        };
        let Some((_, scope)) = profile.and_then(|profile| profile.patroni_scope(member)) else {
            return cluster;
        };
        let found = ["-config", "-sync", "-leader", ""]
            .map(|suffix| object(snapshot, &member.key, scope, suffix));
        for (_, object) in found.into_iter().flatten() {
            match &object.state {
                PatroniState::Config(config) => cluster.config = config.as_ref().copied(),
                PatroniState::Sync { standbys, quorum } => {
                    (cluster.synchronous, cluster.quorum) = (standbys, *quorum)
                }
                PatroniState::Leader { position } => {
                    (cluster.position, cluster.recorded) =
                        (cluster.position.max(*position), *position)
                }
            }
        }
        cluster
    }

    pub fn lag(&self, status: &PatroniStatus) -> Option<u64> {
        Some(self.position?.saturating_sub(status.position?))
    }

    /// A primary that stops sends its last writes to the standbys that stream. Patroni would
    /// promote any other as well, if its lag is small, and those writes would be lost.
    pub fn will_catch_up(&self, pod: &Pod) -> Result<(), Shortfall> {
        let status = running(pod)?;
        let behind = status.position.zip(self.recorded).is_some_and(|(own, primary)| own < primary);
        if behind && !status.streaming { Err(Shortfall::NotStreaming) } else { Ok(()) }
    }

    pub fn is_voter(&self, pod: &Pod) -> bool {
        self.synchronous.iter().any(|name| name.eq_ignore_ascii_case(&pod.key.name))
    }

    /// `voters` counts the synchronous standbys that would be left.
    pub fn promotable(&self, pod: &Pod, voters: usize) -> Result<(), Shortfall> {
        let status = running(pod)?;
        let config = self.config.map_err(|cause| Shortfall::UnreadableConfig(cause.clone()))?;
        let bytes = self.lag(status).unwrap_or(0);
        let checks = [
            (config.paused || status.paused, Shortfall::Paused),
            (status.nofailover, Shortfall::NoFailover),
            (!status.has_api, Shortfall::NoApi),
            (
                i128::from(bytes) > config.maximum_lag.into(),
                Shortfall::Lagging { bytes, limit: config.maximum_lag },
            ),
            (config.check_timeline && status.timeline < self.timeline, Shortfall::OldTimeline),
            (config.sync != SyncMode::Off && !self.is_voter(pod), Shortfall::NotSynchronous),
            (config.sync == SyncMode::Quorum && voters <= self.quorum, Shortfall::TooFewVoters),
        ];
        checks.into_iter().find(|(fails, _)| *fails).map_or(Ok(()), |(_, shortfall)| Err(shortfall))
    }
}
