//! What one replica remembers of the ordinary pods that it has answered. A clone is cheap.

use jiff::Timestamp;

use super::World;
use crate::api::Reservation;
use crate::model::{Key, Name, Pod, Uid};

type ByUid<T> =
    imbl::GenericHashMap<Uid, T, rustc_hash::FxBuildHasher, imbl::shared_ptr::DefaultSharedPtr>;

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Who evicted each pod, and when. The cache shows an eviction only a moment later.
    approved: ByUid<(Name, Timestamp)>,
    /// When each pod was first delayed. DrainRecords tell the other replicas.
    delayed: ByUid<(Key, Timestamp)>,
}

impl Memory {
    pub fn approve(&mut self, pod: &Pod, caller: &Name, now: Timestamp) {
        self.approved.insert(pod.uid.clone(), (caller.clone(), now));
    }

    /// Who has lately been allowed to evict this pod.
    pub fn evictor(&self, uid: &Uid, now: Timestamp) -> Option<&Name> {
        let (caller, at) = self.approved.get(uid)?;
        (now.duration_since(*at) < Reservation::LIFE).then_some(caller)
    }

    pub fn has_approvals(&self) -> bool {
        !self.approved.is_empty()
    }

    pub fn delay(&mut self, pod: &Pod, since: Timestamp) {
        self.delayed.insert(pod.uid.clone(), (pod.key.clone(), since));
    }

    pub fn delayed_since(&self, uid: &Uid) -> Option<Timestamp> {
        self.delayed.get(uid).map(|(_, since)| *since)
    }

    /// The entries that no longer count, for `forget`. Finding them takes no lock on the original.
    pub fn outdated(
        &self,
        world: World,
        delay_is_over: fn(World, &Pod, Timestamp) -> bool,
    ) -> [Vec<Uid>; 2] {
        let approvals = self.approved.keys().filter(|uid| self.evictor(uid, world.now).is_none());
        let delays = self.delayed.iter().filter(|(uid, (key, since))| {
            let pod = world.snapshot.pods.get(key).filter(|pod| pod.uid == **uid);
            pod.is_none_or(|pod| delay_is_over(world, pod, *since))
        });
        [approvals.cloned().collect(), delays.map(|(uid, _)| uid.clone()).collect()]
    }

    pub fn forget(&mut self, [approvals, delays]: [Vec<Uid>; 2], now: Timestamp) {
        for uid in approvals {
            // It may have been approved again meanwhile.
            if self.evictor(&uid, now).is_none() {
                self.approved.remove(&uid);
            }
        }
        delays.iter().for_each(|uid| _ = self.delayed.remove(uid));
    }
}
