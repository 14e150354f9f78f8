//! A stand-in for a controller: it looks at the cluster ten times a second, until it is dropped.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Api;

#[must_use]
pub struct Controller(Option<(Sender<()>, JoinHandle<()>)>);

impl Api {
    pub fn control(&self, mut reconcile: impl FnMut(&Api) + Send + 'static) -> Controller {
        let (api, (stop, stopped)) = (self.clone(), channel());
        reconcile(&api);
        let thread = thread::spawn(move || {
            while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout)
            {
                reconcile(&api);
            }
        });
        Controller(Some((stop, thread)))
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.0.take() else { return };
        drop(stop);
        assert!(thread.join().is_ok() || thread::panicking(), "a stand-in has failed");
    }
}
