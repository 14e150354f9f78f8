//! Finds the cluster's rolls, and takes one for this process.

use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::api::{Roll, RollNode};
use crate::cli::load::explain;
use crate::drain::{LAPSES_AFTER, Rolls, Store};
use crate::groups::World;
use crate::model::Name;
use crate::roll::migration;
use crate::roll::opening::Wish;
use crate::text::{abridged, digest, quoted};

/// The stored rolls, and those that 0.2 left unfinished.
pub async fn survey(store: &Store, world: World<'_>, wish: &Wish) -> anyhow::Result<Vec<Roll>> {
    let mut rolls = store.read().await.map_err(|error| explain("read the rolls", error))?.all;
    let nodes = store.annotated_nodes().await.map_err(|error| explain("list the nodes", error))?;
    rolls.extend(migration::rolls(world, &nodes, &rolls, wish)?);
    Ok(rolls)
}

fn at_work(roll: &Roll) -> anyhow::Error {
    let nodes = abridged(roll.names(|stage| !stage.is_finished()), ", ");
    anyhow!("another drainguard drain, by {}, is at work on {nodes}", quoted(&roll.user))
}

/// Names the process that is at work on the roll, if one is. Only watching it tells.
pub async fn rival(
    store: &Store,
    world: World<'_>,
    wish: &Wish,
    roll: &Roll,
) -> anyhow::Result<Option<anyhow::Error>> {
    let began = Instant::now();
    while roll.may_be_running(Timestamp::now()) && began.elapsed() < LAPSES_AFTER {
        sleep(Duration::from_secs(1)).await;
        let rolls = survey(store, world, wish).await?;
        if rolls.iter().find(|it| it.id == roll.id).is_none_or(|it| it.renewed != roll.renewed) {
            return Ok(Some(at_work(roll)));
        }
    }
    Ok(None)
}

/// Stores the roll with this process as its holder. Of two that claim the same nodes at once, one
/// meets a roll that is not among those that it had `seen`.
pub async fn claim(
    store: &Store,
    seen: &[Roll],
    roll: &mut Roll,
) -> anyhow::Result<Result<Rolls, anyhow::Error>> {
    let holder = digest(&[&std::process::id().to_string(), &Timestamp::now().to_string()]);
    (roll.holder, roll.renewed) = (Some(Name::from(holder)), Timestamp::now());
    let failed = |error| explain("store the roll", error);
    loop {
        let rolls = store.read().await.map_err(failed)?;
        let is_rival = |stored: &&Roll| match stored.id == roll.id {
            true => !seen.contains(stored),
            false => {
                let shares =
                    |it: &RollNode| roll.node(&it.name).is_some_and(|own| own.uid == it.uid);
                !stored.is_idle() && stored.nodes.iter().any(shares)
            }
        };
        if let Some(rival) = rolls.all.iter().find(is_rival) {
            return Ok(Err(at_work(rival)));
        }
        if let Some(rolls) = store.write(&rolls, &roll.id, Some(roll)).await.map_err(failed)? {
            return Ok(Ok(rolls));
        }
    }
}

/// Stores a roll that has not run, unless someone else has written it since it was `seen`.
pub async fn leave(store: &Store, seen: &[Roll], roll: Roll) -> anyhow::Result<()> {
    let (roll, failed) = (Roll { holder: None, ..roll }, |error| explain("store the roll", error));
    loop {
        let rolls = store.read().await.map_err(failed)?;
        if rolls.get(&roll.id).is_some_and(|stored| !seen.contains(stored))
            || store.write(&rolls, &roll.id, Some(&roll)).await.map_err(failed)?.is_some()
        {
            return Ok(());
        }
    }
}
