//! Reads a whole cluster once, for the commands that report.

use anyhow::anyhow;
use futures::future::try_join_all;
use kube::Client;
use parking_lot::Mutex;
use strum::IntoEnumIterator;

use crate::cluster::{ApiError, Change, Reader, bounded};
use crate::engine::Query;
use crate::model::{Kind, Snapshot};

#[derive(Default)]
pub struct Loaded {
    pub snapshot: Snapshot,
    /// The kinds of which a dump has no object.
    pub lacking: Vec<Kind>,
    /// What was left out because it could not be read.
    pub unreadable: Vec<String>,
}

/// The kinds that a preview needs. Records change no dry run.
pub fn kinds() -> impl Iterator<Item = Kind> {
    Kind::iter().filter(|kind| *kind != Kind::Record)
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
    anyhow!(Failed { message, passing: error.is_passing() })
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failed {
    message: String,
    pub passing: bool,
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
                    Change::Put(object) => loaded.snapshot.insert(*object),
                    Change::Unreadable(key, cause) => {
                        loaded.unreadable.push(format!("{kind} {key}: {cause}"))
                    }
                    Change::Remove(_) => {}
                }
            }
        };
        match reader.list(&Query::all(kind), page).await {
            Err(error) if error.code() == Some(403) && !is_served(client, kind).await => Ok(()),
            listed => listed.map(drop).map_err(|error| explain(format_args!("list {kind}"), error)),
        }
    };
    try_join_all(kinds().map(list)).await?;
    Ok(loaded.into_inner())
}

/// RBAC refuses a custom resource whether or not it exists. Anyone may ask which do.
async fn is_served(client: &Client, kind: Kind) -> bool {
    let names = kind.names();
    !kind.is_optional()
        || match bounded(client.list_api_group_resources(names.api_version)).await {
            Ok(served) => served.resources.iter().any(|resource| resource.name == names.plural),
            Err(error) => !error.is_not_found(),
        }
}
