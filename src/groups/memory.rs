//! What one replica remembers of the pods that it has answered. A clone is cheap.

use jiff::{SignedDuration, Timestamp};

use super::World;
use crate::api::{Reason, Reservation};
use crate::model::{Key, Name, Pod, Uid};

type ByUid<T> =
    imbl::GenericHashMap<Uid, T, rustc_hash::FxBuildHasher, imbl::shared_ptr::DefaultSharedPtr>;

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// Who evicted each pod, and when. The cache shows an eviction only a moment later.
    approved: ByUid<(Name, Timestamp)>,
    /// When each pod was first delayed. DrainRecords tell the other replicas.
    delayed: ByUid<(Key, Timestamp)>,
    /// When each pod was last denied, and why. A DrainRecord learns of a retry only much later.
    denied: ByUid<(Key, Reason, Timestamp)>,
}

impl Memory {
    /// A caller that was denied this recently is taken to be retrying the same eviction.
    pub const RETRY_WINDOW: SignedDuration = SignedDuration::from_mins(2);

    pub fn deny(&mut self, pod: &Pod, reason: Reason, now: Timestamp) {
        self.denied.insert(pod.uid.clone(), (pod.key.clone(), reason, now));
    }

    /// The pods whose eviction is still being retried.
    pub fn retried<'a>(&self, world: World<'a>) -> impl Iterator<Item = (&'a Pod, Reason)> {
        let recent = self.denied.iter().filter(move |(_, it)| is_retried(it.2, world.now));
        recent.filter_map(move |(uid, (key, reason, _))| {
            Some((world.snapshot.pods.get(key).filter(|pod| pod.uid == *uid)?, *reason))
        })
    }

    pub fn approve(&mut self, pod: &Pod, caller: &Name, now: Timestamp) {
        self.approved.insert(pod.uid.clone(), (caller.clone(), now));
    }

    /// Takes an approval back, as the eviction was refused after all.
    pub fn withdraw(&mut self, uid: &Uid) {
        self.approved.remove(uid);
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
    ) -> [Vec<Uid>; 3] {
        let approvals = self.approved.keys().filter(|uid| self.evictor(uid, world.now).is_none());
        let delays = self.delayed.iter().filter(|(uid, (key, since))| {
            let pod = world.snapshot.pods.get(key).filter(|pod| pod.uid == **uid);
            pod.is_none_or(|pod| delay_is_over(world, pod, *since))
        });
        let denials = self.denied.iter().filter(|(_, it)| !is_retried(it.2, world.now));
        let denials = denials.map(|(uid, _)| uid.clone()).collect();
        [approvals.cloned().collect(), delays.map(|(uid, _)| uid.clone()).collect(), denials]
    }

    pub fn forget(&mut self, [approvals, delays, denials]: [Vec<Uid>; 3], now: Timestamp) {
        for uid in approvals {
            // It may have been approved again meanwhile.
            if self.evictor(&uid, now).is_none() {
                self.approved.remove(&uid);
            }
        }
        delays.iter().for_each(|uid| _ = self.delayed.remove(uid));
        for uid in denials {
            if self.denied.get(&uid).is_some_and(|it| !is_retried(it.2, now)) {
                self.denied.remove(&uid);
            }
        }
    }
}

fn is_retried(denied: Timestamp, now: Timestamp) -> bool {
    now.duration_since(denied) <= Memory::RETRY_WINDOW
}
