//! Steady requests in the background, each of which must succeed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::minimal::SOLE_PRIMARY;
use crate::harness::{Cluster, wait_until};

/// Leaves most of a small machine to the programs under test.
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Default)]
struct Progress {
    done: AtomicUsize,
    stop: AtomicBool,
}

pub struct Load {
    progress: Arc<Progress>,
    workers: Vec<JoinHandle<()>>,
}

impl Load {
    /// Repeats `request` on several threads. It fails the test by panicking.
    pub fn start(threads: usize, request: impl Fn() + Clone + Send + 'static) -> Load {
        let progress = Arc::<Progress>::default();
        let worker = |_| {
            let (progress, request) = (progress.clone(), request.clone());
            thread::spawn(move || {
                while !progress.stop.load(SeqCst) {
                    request();
                    progress.done.fetch_add(1, SeqCst);
                    thread::sleep(PAUSE);
                }
            })
        };
        let workers = (0..threads).map(worker).collect();
        let load = Load { progress, workers };
        load.wait_for_more();
        load
    }

    /// Real evictions of the sole primary. One unanswered review would take the pod down.
    pub fn of_evictions(cluster: &Cluster, threads: usize) -> Load {
        let api = cluster.api.clone();
        Load::start(threads, move || {
            let reply = api.evict(SOLE_PRIMARY);
            assert_eq!(reply.causes(), ["primary/SolePrimary"], "{reply:?}");
        })
    }

    /// Waits until some more requests have succeeded.
    #[track_caller]
    pub fn wait_for_more(&self) {
        let goal = self.progress.done.load(SeqCst) + 10;
        wait_until("more requests to succeed", || {
            let failed = self.workers.iter().any(JoinHandle::is_finished);
            assert!(!failed, "a request in the background failed");
            self.progress.done.load(SeqCst) >= goal
        });
    }

    /// Returns how many requests were made.
    #[track_caller]
    pub fn finish(mut self) -> usize {
        self.wait_for_more();
        self.progress.stop.store(true, SeqCst);
        for worker in self.workers.drain(..) {
            worker.join().expect("every request to succeed");
        }
        self.progress.done.load(SeqCst)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.progress.stop.store(true, SeqCst);
    }
}
