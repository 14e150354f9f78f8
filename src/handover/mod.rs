//! Carries out hand-overs, for the webhook and for a roll.
//!
//! Each action stamps the object that it changes, under that object's version, so it happens once
//! however many processes try it or are restarted half way.

mod surge;
mod switchover;
mod worker;

use kube::Client;
pub use worker::Worker;

use crate::api::{Action, Attempt, Outcome};
use crate::cluster::ApiError;
use crate::groups::{Abilities, World};
use crate::rules::handover::{Progress, Turn, progress};

/// The request read the cordon live. The cache gets this long to catch up.
const CACHE_LAG: jiff::SignedDuration = jiff::SignedDuration::from_secs(2);

/// What a try at beginning an action came to.
enum Start {
    Began(String),
    /// It is under way already, or must wait for someone else's.
    Waiting,
    /// It can no longer be done, for this reason.
    Impossible(&'static str),
}

/// Takes the attempt one step on. One that ends without success is withdrawn.
pub async fn advance(
    client: &Client,
    world: World<'_>,
    attempt: &Attempt,
    can: Abilities,
) -> Result<Turn, ApiError> {
    let (pod, is_young) = (&attempt.pod, world.now.duration_since(attempt.started) < CACHE_LAG);
    let (outcome, message) = match progress(world, attempt, can) {
        Progress::PodLeft | Progress::Unwanted(_) if is_young => return Ok(Turn::Unchanged),
        Progress::UnderWay => return Ok(Turn::Unchanged),
        Progress::Wanted if attempt.failed => return Ok(Turn::Unchanged),
        Progress::Wanted => {
            let failure = |why: &str| format!("the hand-over of {pod} could not begin: {why}");
            match begin(client, world, attempt).await {
                Ok(Start::Began(message)) => return Ok(Turn::Asked(message)),
                Ok(Start::Waiting) => return Ok(Turn::Unchanged),
                Ok(Start::Impossible(why)) => (Outcome::HandoverFailed, failure(why)),
                Err(error) if error.may_pass() => return Err(error),
                Err(error) => return Ok(Turn::Refused(failure(&error.to_string()))),
            }
        }
        Progress::Succeeded => {
            (Outcome::HandedOver, format!("the work of {pod} has moved to another pod"))
        }
        Progress::TimedOut(why) => (Outcome::HandoverFailed, why),
        Progress::PodLeft => (Outcome::Gone, format!("{pod} left before its hand-over ended")),
        Progress::Unwanted(why) => {
            (Outcome::Uncordoned, format!("the hand-over of {pod} is withdrawn, as {why}"))
        }
    };
    if outcome != Outcome::HandedOver && !attempt.failed {
        match withdraw(client, world, attempt).await {
            Err(error) if error.may_pass() => return Err(error),
            Err(error) => {
                let message = format!("{message}. Its request could not be withdrawn: {error}");
                return Ok(Turn::Ended(outcome, message));
            }
            Ok(()) => {}
        }
    }
    Ok(Turn::Ended(outcome, message))
}

/// Asks for the attempt's action, unless that has been done.
async fn begin(client: &Client, world: World<'_>, attempt: &Attempt) -> Result<Start, ApiError> {
    match (&attempt.action, switchover::Request::new(client, world, attempt)) {
        (Action::Surge { deployment }, _) => surge::begin(client, attempt, deployment).await,
        (_, Some(request)) => request.submit().await,
        (_, None) => Ok(Start::Impossible("the operator's objects are gone")),
    }
}

/// Takes back a request that the operator has not acted on. A restart cannot be taken back.
pub async fn withdraw(
    client: &Client,
    world: World<'_>,
    attempt: &Attempt,
) -> Result<(), ApiError> {
    match switchover::Request::new(client, world, attempt) {
        Some(request) => request.withdraw().await,
        None => Ok(()),
    }
}
