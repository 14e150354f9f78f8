//! What happens to a node once it is empty: the command, and its return or its deletion.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use tokio::time::{Instant, sleep, timeout};

use super::node::Task;
use super::{GRACE, TICK, world};
use crate::api::{Finish, Stage};
use crate::model::Node;
use crate::plan::roll::{Concern, before_deletion};

/// Without a timeout. Some machines spend many minutes in their firmware.
const LONGEST_REBOOT: Duration = Duration::from_secs(30 * 60);

impl Task<'_> {
    /// Whether an earlier run's command is known to have set the reboot off.
    pub(super) fn is_rebooting(&self) -> bool {
        let checkpoint = self
            .run
            .checkpoints
            .get(&self.name)
            .filter(|checkpoint| checkpoint.finish == Finish::Reboot);
        checkpoint.is_some_and(|checkpoint| {
            let has_changed =
                |it: Node| (checkpoint.was_ready && !it.ready) || it.boot_id != checkpoint.boot_id;
            checkpoint.stage == Stage::Executed
                || (checkpoint.stage == Stage::Executing && self.node().is_some_and(has_changed))
        })
    }

    pub(super) async fn finish(&mut self) -> anyhow::Result<()> {
        let (run, checkpoints, finish) =
            (self.run, self.run.checkpoints, self.run.options.terms.finish);
        if finish == Finish::Delete {
            self.wait_if_last().await?;
            self.wait_for_teardown().await?;
        }
        if checkpoints.stage(&self.name) != Stage::Executed && !self.is_rebooting() {
            ensure!(
                !run.state.lock().has_lost_a_node,
                "it is not rebooted, as another node has not come back"
            );
            checkpoints.before_command(&self.name, run.options.command.is_some()).await?;
            // Someone else, such as an autoscaler, has removed it.
            let Some(checkpoint) = checkpoints.get(&self.name) else { return Ok(()) };
            self.old_boot_id = checkpoint.boot_id;
            if let Some(command) = &run.options.command {
                self.execute(command).await?;
            }
            checkpoints.set_stage(&self.name, Stage::Executed).await?;
        }
        match finish {
            Finish::Cordon => checkpoints.set_stage(&self.name, Stage::Done).await,
            Finish::Delete => {
                self.wait_for_teardown().await?;
                checkpoints.delete(&self.name).await
            }
            Finish::Reboot => {
                let returned = self.wait_for_return().await;
                run.state.lock().has_lost_a_node |= returned.is_err();
                returned?;
                self.reopen().await
            }
        }
    }

    /// The checkpoints go with the nodes, and without any the same command would begin a new roll. So the
    /// last node stays until nothing is left to wait for.
    async fn wait_if_last(&mut self) -> anyhow::Result<()> {
        self.run.state.lock().full.remove(&self.name);
        if !self.run.state.lock().full.is_empty() {
            return Ok(());
        }
        loop {
            let view = self.run.view();
            let awaited = self.run.state.lock().recovery.awaited(world(&view));
            let Some(awaited) = awaited else { break };
            self.wait(Concern::wait(awaited), Duration::ZERO).await?;
        }
        ensure!(self.run.state.lock().failures.is_empty(), "it is kept, as the roll is not over");
        Ok(())
    }

    async fn wait_for_teardown(&mut self) -> anyhow::Result<()> {
        loop {
            let (view, terms) = (self.run.view(), &self.run.options.terms);
            let node = view.snapshot.node(&self.name);
            let denial = || before_deletion(world(&view), terms, node?);
            match self.run.pause().or_else(denial) {
                Some(concern) => self.wait(concern, GRACE).await?,
                None => return Ok(()),
            }
        }
    }

    async fn reopen(&mut self) -> anyhow::Result<()> {
        let (has_uncordoned, began) =
            (self.run.checkpoints.reopen(&self.name).await?, Instant::now());
        // The next node is chosen from the cache.
        while has_uncordoned
            && began.elapsed() < GRACE
            && self.node().is_some_and(|node| node.cordoned)
        {
            sleep(TICK / 5).await;
        }
        Ok(())
    }

    async fn wait_for_return(&mut self) -> anyhow::Result<()> {
        let began = Instant::now();
        while !self.node().is_some_and(|node| node.ready && node.boot_id != self.old_boot_id) {
            if self.run.options.deadline.is_none() && began.elapsed() > LONGEST_REBOOT {
                bail!("it has not come back with a new boot ID in 30 minutes");
            }
            self.wait(Concern::wait("it to come back with a new boot ID"), GRACE).await?;
        }
        Ok(())
    }

    async fn execute(&mut self, command: &str) -> anyhow::Result<()> {
        let mut shell = tokio::process::Command::new("sh");
        // Standard output is the run's own, and may be JSON.
        shell.args(["-c", command]).env("NODE", self.name.as_str());
        shell.stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true);
        let mut child = shell.spawn().context("cannot start the command")?;
        loop {
            match timeout(Duration::ZERO, child.wait()).await {
                Ok(Ok(status)) if status.success() => return Ok(()),
                Ok(status) => bail!("the command failed: {}", status?),
                Err(_) => self.wait(Concern::wait("the command to end"), GRACE).await?,
            }
        }
    }
}
