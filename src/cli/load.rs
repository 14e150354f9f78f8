//! Reads a whole cluster once, for the commands that report.

use anyhow::anyhow;
use futures::future::try_join_all;
use jiff::Timestamp;
use kube::Client;
use parking_lot::Mutex;

use crate::api::Ledgers;
use crate::cluster::leases;
use crate::cluster::{ApiError, Change, Listed, Reader};
use crate::groups::World;
use crate::operators;
use crate::policy::Policy;
use crate::store::{Kind, Query, Snapshot};

#[derive(Default)]
pub struct Loaded {
    pub snapshot: Snapshot,
    /// Empty where the Leases may not be read.
    pub ledgers: Ledgers,
    /// The kinds of which a dump has no object.
    pub lacking: Vec<Kind>,
    /// Signs that a dump is not of the whole cluster.
    pub doubts: Vec<String>,
    /// What was left out because it could not be read.
    pub unreadable: Vec<String>,
    /// The kinds that the caller may not list, and that the rules can do without.
    pub forbidden: Vec<Kind>,
}

impl Loaded {
    pub fn lacking_kinds(&self) -> Vec<String> {
        Kind::names(&self.lacking)
    }

    /// What an answer had to do without.
    pub fn caveats(&self) -> Vec<String> {
        let mut lacking = Vec::from_iter(
            self.lacking
                .iter()
                .map(|kind| if kind.is_custom { kind.to_string() } else { kind.plural.into() }),
        );
        lacking.dedup();
        let (lacking, forbidden) = (lacking.join(", "), Kind::names(&self.forbidden).join(", "));
        let lacking = (!lacking.is_empty()).then(|| {
            format!("The dump has no {lacking}. If the cluster has any, the answer may differ.")
        });
        let forbidden = (!forbidden.is_empty()).then(|| {
            format!("You may not list {forbidden}, so the answer does without them and may differ.")
        });
        let unreadable = self.unreadable.iter();
        let unreadable = unreadable.map(|what| format!("Left out, as it cannot be read: {what}"));
        self.doubts.iter().cloned().chain(lacking).chain(forbidden).chain(unreadable).collect()
    }

    pub fn world<'a>(&'a self, policy: &'a Policy) -> World<'a> {
        World {
            ledgers: &self.ledgers,
            ..operators::world(&self.snapshot, policy, Timestamp::now())
        }
    }
}

/// The kinds that a preview needs. Records only shorten a delay that is under way.
pub fn kinds(policy: &Policy) -> impl Iterator<Item = Kind> {
    policy.kinds().into_iter().filter(|kind| *kind != Kind::RECORD)
}

/// Before machines are destroyed. Without such a kind, a node with the last copy would look clear.
pub fn require_sight_of_data(forbidden: &[Kind]) -> anyhow::Result<()> {
    match forbidden.iter().find(|kind| kind.locates_data) {
        Some(kind) => Err(anyhow!(
            "you may not list {kind}, which say what data goes with a node. Ask for that permission"
        )),
        None => Ok(()),
    }
}

/// The cause, and the next step.
pub fn explain(doing: impl std::fmt::Display, error: ApiError) -> anyhow::Error {
    let step = match error.code() {
        Some(401) => "Log in to the cluster again",
        Some(403) => "Ask for that permission, or use another --context",
        Some(404) => "Check the name, and --context",
        Some(_) => "Try again",
        None => "Check --kubeconfig and --context, and that the cluster is up",
    };
    let message = format!("cannot {doing}: {error}. {step}");
    anyhow!(Failed { message, is_transient: error.is_transient() })
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failed {
    message: String,
    pub is_transient: bool,
}

pub async fn cluster(client: &Client) -> anyhow::Result<Loaded> {
    let progress = super::output::spinner("Reading the cluster: {human_pos} objects")?;

    let (reader, loaded) = (Reader(client.clone()), Mutex::new(Loaded::default()));
    let list = async |kind: Kind| {
        let page = |changes: Vec<Change>| {
            progress.inc(changes.len() as u64);
            let mut loaded = loaded.lock();
            for change in changes {
                match change {
                    Change::Put(object) => loaded.snapshot.insert(object),
                    Change::Unreadable(key, cause) => {
                        loaded.unreadable.push(format!("{kind} {key}: {cause}"))
                    }
                    Change::Remove(_) => {}
                }
            }
        };
        let listed = reader.list(&Query::all(kind), page).await;
        if listed.map_err(|error| explain(format_args!("list {kind}"), error))? == Listed::Forbidden
            && kind != Kind::RECORD
        {
            loaded.lock().forbidden.push(kind);
        }
        anyhow::Ok(())
    };
    // The policy says which other kinds there are.
    try_join_all(Kind::CORE.iter().copied().map(list)).await?;
    // Before anything is installed there are none, and a preview needs no right to them.
    let ledgers = leases::find_ledgers(client).await.unwrap_or_default();
    loaded.lock().ledgers = ledgers;
    let policy = Policy::of(&loaded.lock().snapshot, operators::catalog());
    try_join_all(kinds(&policy).filter(|kind| !Kind::CORE.contains(kind)).map(list)).await?;
    loaded.lock().forbidden.sort();
    Ok(loaded.into_inner())
}
