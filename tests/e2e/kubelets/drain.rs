//! `kubectl drain`, run again until it succeeds, as it gives up on a webhook that does not answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle, sleep};
use std::time::Duration;

use parking_lot::Mutex;

use crate::harness::eventually;
use crate::harness::real::RealCluster;

/// Dropping it gives the drain up, and leaves the node cordoned.
pub struct Drain {
    output: Arc<Mutex<String>>,
    given_up: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Drain {
    pub fn start(cluster: &RealCluster, node: &str) -> Drain {
        let (output, given_up) = (Arc::<Mutex<String>>::default(), Arc::<AtomicBool>::default());
        let (kubectl, node) = (cluster.kubectl.clone(), node.to_owned());
        let (shared, stop) = (output.clone(), given_up.clone());
        let thread = thread::spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                let (earlier, mut drain) = (shared.lock().clone(), kubectl.drain(&node));
                loop {
                    let is_running = drain.is_running();
                    *shared.lock() = format!("{earlier}{}", drain.output());
                    if stop.load(Ordering::Relaxed) {
                        return;
                    } else if !is_running {
                        break;
                    }
                    sleep(Duration::from_millis(100));
                }
                if drain.wait().success() {
                    return;
                }
                sleep(Duration::from_secs(1));
            }
        });
        Drain { output, given_up, thread: Some(thread) }
    }

    pub fn output(&self) -> String {
        self.output.lock().clone()
    }

    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// How many of its evictions have failed with this in the message.
    pub fn refusals(&self, needle: &str) -> usize {
        let is_refusal = |it: &&str| it.starts_with("error when evicting") && it.contains(needle);
        self.output().lines().filter(is_refusal).count()
    }

    /// Waits for one more such failure.
    #[track_caller]
    pub fn wait_for_refusal(&self, needle: &str) {
        let before = self.refusals(needle);
        eventually(&format!("the drain to be refused with {needle:?}"), || {
            assert!(!self.has_ended(), "the drain ended:\n{}", self.output());
            (self.refusals(needle) > before).then_some(()).ok_or_else(|| self.output())
        });
    }

    #[track_caller]
    pub fn wait_for_success(&self) {
        eventually("the drain to end", || {
            self.has_ended().then_some(()).ok_or_else(|| self.output())
        });
        assert!(self.output().trim_end().ends_with(" drained"), "{}", self.output());
    }
}

impl Drop for Drain {
    fn drop(&mut self) {
        self.given_up.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
