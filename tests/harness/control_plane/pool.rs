//! Control planes that serve one test after another, as a start costs more CPU than most tests do.
//!
//! Each has a sandbox of its own, so those that are idle when the process ends vanish with it.

use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::ControlPlane;
use super::baseline::Baseline;
use crate::harness::sandbox::Sandbox;

static IDLE: Mutex<Vec<(ControlPlane, Baseline)>> = Mutex::new(Vec::new());

/// A control plane that one test has to itself.
pub struct Loan {
    pub plane: ControlPlane,
    /// Absent if the control plane is to serve no other test.
    baseline: Option<Baseline>,
}

impl Loan {
    /// One with the usual flags, which holds only what a new one does.
    pub fn take() -> Loan {
        let idle = IDLE.lock().pop();
        let (plane, baseline) = match idle {
            Some((plane, mut baseline)) => {
                baseline.restore(&plane);
                (plane, baseline)
            }
            None => {
                let plane = ControlPlane::start(Arc::new(Sandbox::new()), &[]);
                let baseline = Baseline::of(&plane);
                (plane, baseline)
            }
        };
        Loan { plane, baseline: Some(baseline) }
    }

    /// A new one in the test's own sandbox, which ends with the test.
    pub fn start_private(sandbox: Arc<Sandbox>, flags: &[String]) -> Loan {
        Loan { plane: ControlPlane::start(sandbox, flags), baseline: None }
    }

    /// `stop_clients` must return only once no request of this test can reach the API server.
    pub fn give_back(self, stop_clients: impl FnOnce()) {
        let Loan { plane, baseline } = self;
        if let Some(mut baseline) = baseline.filter(|_| !plane.is_down && !thread::panicking()) {
            stop_clients();
            // The API server then has until the next test to drop what it built for these objects.
            baseline.restore_keys(&plane);
            IDLE.lock().push((plane, baseline));
        }
    }
}
