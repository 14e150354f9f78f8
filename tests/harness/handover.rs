//! Granting and switching on hand-over, as its page in the docs tells a user to.

use super::PROJECT;
use super::cluster::Cluster;

impl Cluster {
    /// Applies `manifests/handover`.
    #[track_caller]
    pub fn grant_handover(&self) {
        let mut command = self.kubectl.command("kubectl");
        command.args(["apply", "--validate=false", "-k", "manifests/handover"]);
        self.sandbox.run(command.current_dir(PROJECT)).expect_success();
    }
}
