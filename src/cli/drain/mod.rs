//! `drainguard drain`: plans a roll, asks, and carries it out.

mod args;
mod claim;
pub mod commands;
mod plan;
mod progress;
mod rights;
mod scheduled;
mod session;
mod unattended;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::bail;
use jiff::Timestamp;

pub use self::args::{Args, EXAMPLES};
use self::plan::Proposal;
use self::progress::Progress;
use self::session::Session;
use super::output::{self, Format};
use super::{Connection, dump, load};
use crate::api::Roll;
use crate::drain::Store;
use crate::groups::World;
use crate::operators;
use crate::plan::roll::Terms;
use crate::policy::Policy;
use crate::roll::opening::{self, Choices, Opened, Unopened, Wish};
use crate::roll::{Event, Report};
use crate::text::plain;

impl Args {
    /// Plans what is left of the roll, and prints that.
    fn propose(
        &self,
        world: World,
        roll: Roll,
        wish: &Wish,
        terms: Terms,
    ) -> anyhow::Result<Opened> {
        let choices = Choices {
            max_parallel: self.max_parallel.map(NonZeroUsize::get),
            skip_refused: self.skip_blocked,
        };
        let opened = opening::open(world, roll, wish, terms, choices);
        Proposal::new(&opened).print(self.output)?;
        Ok(opened)
    }
}

fn refuse(cause: impl std::fmt::Display) -> anyhow::Result<ExitCode> {
    eprintln!("drainguard: {}", plain(&format!("{cause:#}")));
    Ok(super::exit_code(false))
}

fn not_opened(cause: Unopened, args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    match &cause {
        Unopened::Overlaps(roll, _) | Unopened::LacksStep(roll) => {
            refuse(format!("{cause}. {}", commands::both_ways(roll, connection)))
        }
        Unopened::StillDue(..) if args.dry_run => refuse(cause),
        Unopened::NoneDue => {
            Progress::new(args.output.format(), 0)
                .tell(Event::Report(Report { succeeded: true, ..Report::default() }));
            Ok(ExitCode::SUCCESS)
        }
        _ => Err(cause.into()),
    }
}

async fn dry_run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    args.unattended.template("default")?;
    let client = if args.from.is_empty() { Some(connection.client().await?) } else { None };
    let loaded = match &client {
        Some(client) => load::cluster(client).await?,
        None => dump::read(&args.from)?,
    };
    if args.delete {
        load::require_sight_of_data(&loaded.forbidden)?;
    }
    let policy = Policy::of(&loaded.snapshot, operators::catalog()).for_a_roll();
    let (world, wish) =
        (operators::world(&loaded.snapshot, &policy, Timestamp::now()), args.wish());
    let (rolls, caller) = match client {
        Some(client) => (
            claim::survey(&Store(client.clone()), world, &wish).await?,
            rights::who_am_i(&client).await?,
        ),
        None => Default::default(),
    };
    // A preview of an unfinished roll need not repeat its step.
    let roll = match opening::find(world, &rolls, &Wish { has_command: true, ..wish.clone() }) {
        Ok(roll) => roll,
        Err(cause) => return not_opened(cause, args, connection),
    };
    let (mut terms, lacks_step) = (args.terms(caller), roll.has_command && !wish.has_command);
    terms.flags.has_command |= lacks_step;
    let opened = args.propose(world, roll, &wish, terms)?;
    if !opened.is_refused && args.output.format() == Format::Text {
        let with = if lacks_step { ", with the roll's --exec or --job" } else { "" };
        output::print(&format!("It would go ahead{with}.\n"))?;
    }
    loaded.caveats().iter().for_each(|caveat| eprintln!("{}", plain(caveat)));
    Ok(super::exit_code(!opened.is_refused))
}

pub async fn run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    if args.dry_run {
        return dry_run(args, connection).await;
    }
    let is_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    if !args.yes && !args.abort && (!is_terminal || args.output.format() == Format::Json) {
        bail!(
            "there is no terminal to ask on. Add --yes to go ahead, or --dry-run to see the plan"
        );
    }
    Session::open(args, connection).await?.run().await
}
