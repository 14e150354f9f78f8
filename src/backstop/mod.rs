//! A second registration, which fails closed and names only what is guarded. So a hold outlives
//! drainguard, as a PodDisruptionBudget outlives its controller. docs/backstop.md describes it.

mod keeper;
mod list;
pub mod registration;
mod shape;
#[cfg(test)]
mod tests;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use arc_swap::ArcSwap;
use kube::Client;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

pub use self::keeper::Keeper;
pub use self::list::List;
use self::registration::RIGHT;
use crate::cluster::ApiError;
use crate::cluster::access::{self, Right};
use crate::groups::{Eviction, NodeRequest, Via};
use crate::policy::Policy;

/// How long API servers get to notice a change to the registration.
const PROPAGATION: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub on: bool,
    /// The shapes of names, and the nodes, that should be in the registration and are not.
    pub uncovered: usize,
}

/// Whether the API server also asks about a request through the backstop.
#[derive(Clone, Copy, PartialEq)]
pub enum Covered {
    No,
    /// It has only just been listed.
    Probably,
    Surely,
}

/// What this replica knows of the backstop.
pub struct Backstop {
    client: Client,
    namespace: String,
    known: ArcSwap<Known>,
    /// A call has arrived since the keeper last cleared this.
    was_called: AtomicBool,
}

#[derive(Default)]
struct Known {
    state: State,
    listed: List,
    /// What has been listed for long enough that every API server has it.
    in_force: List,
    /// After this time the keeper has not confirmed that.
    until: Option<Instant>,
}

async fn is_on(client: &Client, namespace: &str) -> Result<bool, ApiError> {
    let right = Right::new(&[RIGHT[0]], format!("{}.{}", RIGHT[1], RIGHT[2])).within(namespace);
    Ok(access::missing(client, &[right]).await?.is_empty())
}

impl Backstop {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self {
            client,
            namespace: namespace.into(),
            known: ArcSwap::default(),
            was_called: false.into(),
        }
    }

    /// Asks the API server whether drainguard has the right that switches the backstop on.
    pub async fn is_on(&self) -> Result<bool, ApiError> {
        is_on(&self.client, &self.namespace).await
    }

    pub fn note_call(&self) {
        // A write for every request would have the cores fight over it.
        if !self.was_called.load(Relaxed) {
            self.was_called.store(true, Relaxed);
        }
    }

    /// Until it has been read, a replica would record both calls for one request.
    pub async fn wait_until_read(&self) {
        while self.known.load().until.is_none() {
            sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn state(&self) -> State {
        self.known.load().state
    }

    fn covers(&self, has: impl Fn(&List) -> bool) -> Covered {
        let known = self.known.load();
        if !has(&known.listed) || known.until.is_none_or(|until| Instant::now() >= until) {
            Covered::No
        } else if has(&known.in_force) {
            Covered::Surely
        } else {
            Covered::Probably
        }
    }

    pub fn covers_eviction(&self, eviction: &Eviction) -> Covered {
        self.covers(|list| eviction.via == Via::Evict && list.has_pod(&eviction.pod))
    }

    pub fn covers_node(&self, policy: &Policy, request: &NodeRequest) -> Covered {
        let is_not_waived = registration::is_not_waived(policy, request);
        self.covers(|list| is_not_waived && list.nodes.contains(request.node.name()))
    }
}
