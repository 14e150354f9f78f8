//! Machines, kubelets and controllers. It uses nothing of the engine.

use fastrand::Rng;

use super::layout::{App, Attachment, Kind, LONG_AGO, Machine, Node, Pod};

/// The node lifecycle controller's grace period.
const NOTICED_AFTER: i64 = 45;
/// From a kubelet's first report on its Node to that on its pods.
const STATUS_LAG: i64 = 4;
const STOPS_IN: i64 = 3;
const DETACHES_IN: i64 = 7;
const NEW_NODE_IN: i64 = 70;

#[derive(Clone)]
pub struct Cluster {
    pub now: i64,
    pub machines: Vec<Machine>,
    pub apps: Vec<App>,
    pub pods: Vec<Pod>,
    pub attachments: Vec<Attachment>,
    /// The machines that have a copy of each of Longhorn's volumes.
    pub copies: Vec<Vec<usize>>,
    /// Controllers act only this often.
    pub controllers_every: i64,
    /// A pod that stays Pending gets a new machine.
    pub is_autoscaled: bool,
    /// A machine that is destroyed is followed by one with its labels.
    pub replaces_machines: bool,
    pub random: Rng,
    serials: usize,
}

pub enum Evicted {
    Yes,
    Missing,
    ByNoMeans,
}

impl Cluster {
    pub fn new(machines: Vec<Machine>, apps: Vec<App>) -> Self {
        let mut pods = Vec::new();
        for (app, own) in apps.iter().enumerate() {
            for (ordinal, home) in own.homes.iter().enumerate() {
                let began = if own.kind == Kind::Job { 0 } else { LONG_AGO };
                pods.push(Pod {
                    serial: pods.len(),
                    app,
                    ordinal,
                    machine: Some(*home),
                    created: began,
                    up_at: Some(began),
                    shows_ready: true,
                    shows_since: began,
                    ..Pod::default()
                });
            }
        }
        let mut cluster = Self {
            now: 0,
            serials: pods.len(),
            machines,
            apps,
            pods,
            attachments: Vec::new(),
            copies: Vec::new(),
            controllers_every: 1,
            is_autoscaled: false,
            replaces_machines: false,
            random: Rng::with_seed(0),
        };
        cluster.attach();
        cluster
    }

    pub fn machine_named(&self, name: &str) -> usize {
        self.machines.iter().rposition(|machine| machine.name == name).expect(name)
    }

    pub fn runs(&self, pod: &Pod) -> bool {
        let is_on = pod.machine.is_some_and(|it| self.machines[it].off_since.is_none());
        is_on && pod.stopped.is_none() && pod.up_at.is_some_and(|at| at <= self.now)
    }

    pub fn pods_of(&self, app: usize) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| pod.app == app)
    }

    /// How many of the app's pods the API server takes to be healthy.
    pub fn healthy(&self, app: usize) -> usize {
        self.pods_of(app).filter(|pod| pod.shows_ready && pod.stopped.is_none()).count()
    }

    pub fn evict(&mut self, serial: usize) -> Evicted {
        let Some(at) = self.pods.iter().position(|it| it.serial == serial) else {
            return Evicted::Missing;
        };
        let (pod, app) = (&self.pods[at], &self.apps[self.pods[at].app]);
        if let Some(spare) =
            app.max_unavailable.filter(|_| pod.stopped.is_none() && pod.up_at.is_some())
        {
            let (healthy, desired) = (self.healthy(pod.app), app.homes.len().saturating_sub(spare));
            if healthy < desired + usize::from(pod.shows_ready) {
                return Evicted::ByNoMeans;
            }
        }
        self.pods[at].stopped.get_or_insert(self.now);
        Evicted::Yes
    }

    pub fn delete_node(&mut self, machine: usize) {
        self.machines[machine].node = None;
        self.pods.retain(|pod| pod.machine != Some(machine));
        self.attachments.retain(|it| it.machine != machine);
    }

    pub fn destroy(&mut self, machine: usize) {
        let old = &mut self.machines[machine];
        if !std::mem::replace(&mut old.is_destroyed, true) {
            (old.off_since, old.stays_off) = (Some(self.now), true);
            if self.replaces_machines {
                self.add_machine_like(machine);
            }
        }
    }

    fn add_machine_like(&mut self, machine: usize) {
        let (old, name) = (&self.machines[machine], format!("added-{}", self.machines.len()));
        let new = Machine { zone: old.zone, room: old.room.max(1), ..Machine::new(name, old.pool) };
        self.machines.push(Machine {
            node: None,
            off_since: Some(self.now),
            reboot: NEW_NODE_IN,
            ..new
        });
    }

    pub fn tick(&mut self) {
        self.now += 1;
        for machine in 0..self.machines.len() {
            self.power(machine);
            self.report(machine);
        }
        if self.now % self.controllers_every == 0 {
            (0..self.apps.len()).for_each(|app| self.control(app));
            self.schedule();
        }
        self.attach();
    }

    fn power(&mut self, at: usize) {
        let (now, machine) = (self.now, &mut self.machines[at]);
        if machine.goes_down_at.take_if(|time| *time <= now).is_some() {
            (machine.off_since, machine.is_patched) = (Some(now), true);
            if std::mem::take(&mut machine.registers_again) {
                self.delete_node(at);
            }
        }
        let machine = &mut self.machines[at];
        if machine
            .off_since
            .take_if(|since| now - *since >= machine.reboot && !machine.stays_off)
            .is_some()
        {
            (machine.boots, machine.on_since) = (machine.boots + 1, now);
            let serial = machine.boots;
            machine.node.get_or_insert(Node { serial, ..Node::default() });
            for pod in self.pods.iter_mut().filter(|pod| pod.machine == Some(at)) {
                pod.up_at = None;
            }
        }
    }

    /// The kubelet, or else the node lifecycle controller.
    fn report(&mut self, at: usize) {
        let (now, machine) = (self.now, &mut self.machines[at]);
        let silent_since = machine
            .off_since
            .or(machine.silent.contains(&now).then_some(machine.silent.start - NOTICED_AFTER));
        let Some(node) = &mut machine.node else { return };
        let is_ready =
            silent_since.is_none_or(|since| node.is_ready && now - since < NOTICED_AFTER);
        if node.is_ready != is_ready {
            (node.is_ready, node.since) = (is_ready, now);
        }
        if silent_since.is_none() {
            node.boots = machine.boots;
        }
        let speaks = silent_since.is_none() && now - machine.on_since >= STATUS_LAG;
        for pod in self.pods.iter_mut().filter(|pod| pod.machine == Some(at)) {
            let app = &self.apps[pod.app];
            let is_broken =
                (app.breaks && machine.is_patched) || (app.has_bad_revision && pod.revision > 0);
            if machine.off_since.is_none()
                && pod.up_at.is_none_or(|it| it == i64::MAX && !is_broken)
            {
                let start = if app.kind == Kind::Job { 0 } else { app.start };
                pod.up_at = Some(if is_broken { i64::MAX } else { now + start });
                pod.containers += 1;
            }
            let shows_ready = match speaks {
                true => pod.up_at.is_some_and(|at| at <= now),
                false => pod.shows_ready && is_ready,
            };
            if speaks {
                pod.shows_containers = pod.containers;
            }
            if pod.shows_ready != shows_ready {
                (pod.shows_ready, pod.shows_since) = (shows_ready, now);
            }
        }
        let has_ended = |pod: &Pod| {
            let is_done = self.apps[pod.app].kind == Kind::Job
                && now - pod.created >= self.apps[pod.app].start;
            pod.machine == Some(at)
                && (is_done || pod.stopped.is_some_and(|it| now - it >= STOPS_IN))
        };
        self.pods.retain(|pod| !(speaks && has_ended(pod)));
    }

    fn create(&mut self, app: usize, ordinal: usize, machine: Option<usize>) {
        let (serial, revision, now) = (self.serials, self.apps[app].revision, self.now);
        self.pods.push(Pod {
            serial,
            app,
            ordinal,
            revision,
            machine,
            created: now,
            shows_since: now,
            ..Pod::default()
        });
        self.serials += 1;
    }

    fn control(&mut self, at: usize) {
        let app = self.apps[at].clone();
        let lacks = |cluster: &Self, ordinal| cluster.pods_of(at).all(|pod| pod.ordinal != ordinal);
        for (ordinal, home) in app.homes.iter().enumerate() {
            let machine = &self.machines[*home];
            match app.kind {
                _ if !lacks(self, ordinal) => {}
                Kind::StatefulSet => self.create(at, ordinal, None),
                Kind::DaemonSet | Kind::Etcd if machine.node.is_some() => {
                    self.create(at, ordinal, Some(*home))
                }
                Kind::Job if app.recurs && !machine.is_cordoned() => {
                    self.create(at, ordinal, Some(*home))
                }
                _ => {}
            }
        }
        if !matches!(app.kind, Kind::Deployment | Kind::Recreated) {
            return;
        }
        let (size, now) = (app.homes.len(), self.now);
        let is_old =
            |pod: &Pod| pod.app == at && pod.stopped.is_none() && pod.revision < app.revision;
        let mut spare = self.healthy(at).saturating_sub(size);
        for pod in self.pods.iter_mut().filter(|pod| is_old(pod)) {
            if !pod.shows_ready || spare > 0 {
                (pod.stopped, spare) = (Some(now), spare - usize::from(pod.shows_ready));
            }
        }
        self.pods.retain(|pod| pod.machine.is_some() || pod.stopped.is_none());
        let old = self.pods.iter().filter(|pod| is_old(pod)).count();
        let active = self.pods_of(at).filter(|pod| pod.stopped.is_none()).count();
        for _ in active..size + usize::from(old > 0) {
            self.create(at, usize::MAX, None);
        }
    }

    fn load(&self, machine: usize) -> usize {
        self.pods
            .iter()
            .filter(|it| it.machine == Some(machine) && self.apps[it.app].takes_room())
            .count()
    }

    fn suits(&self, pod: &Pod, at: usize) -> bool {
        let (app, machine) = (&self.apps[pod.app], &self.machines[at]);
        (!app.is_local || app.homes[pod.ordinal] == at)
            && app.zone.is_none_or(|zone| machine.zone == Some(zone))
            && !(app.is_apart && self.pods_of(pod.app).any(|other| other.machine == Some(at)))
    }

    fn takes(&self, at: usize, pod: &Pod) -> bool {
        let (node, app) = (self.machines[at].node.as_ref(), &self.apps[pod.app]);
        node.is_some_and(|it| it.is_ready && (app.tolerates_all || !it.is_cordoned))
            && self.suits(pod, at)
            && self.load(at) < self.machines[at].room
    }

    /// How many other machines could take the pod's successor now.
    pub fn places(&self, pod: &Pod) -> usize {
        (0..self.machines.len())
            .filter(|at| pod.machine != Some(*at) && self.takes(*at, pod))
            .count()
    }

    fn schedule(&mut self) {
        for index in 0..self.pods.len() {
            let pod = self.pods[index].clone();
            if pod.machine.is_some() {
                continue;
            }
            let tolerates_all = self.apps[pod.app].tolerates_all;
            let mut open =
                Vec::from_iter((0..self.machines.len()).filter(|at| self.takes(*at, &pod)));
            self.random.shuffle(&mut open);
            let is_avoided = |at: usize| {
                !tolerates_all && self.machines[at].node.as_ref().is_some_and(|it| it.is_tainted)
            };
            self.pods[index].machine =
                open.into_iter().min_by_key(|at| (is_avoided(*at), self.load(*at)));
            let is_adding = self
                .machines
                .iter()
                .any(|it| it.boots == 0 && it.node.is_none() && !it.is_destroyed);
            if self.is_autoscaled && self.pods[index].machine.is_none() && !is_adding {
                self.add_machine_like(self.apps[pod.app].homes[0]);
            }
        }
    }

    fn attach(&mut self) {
        let has_volume = |pod: &&Pod| {
            self.apps[pod.app].kind == Kind::StatefulSet && !self.apps[pod.app].is_local
        };
        let used = self
            .pods
            .iter()
            .filter(has_volume)
            .filter_map(|it| Some((it.app, it.ordinal, it.machine?)));
        let mut used = Vec::from_iter(used);
        self.attachments.retain_mut(|it| {
            let is_used =
                used.extract_if(.., |own| *own == (it.app, it.ordinal, it.machine)).count() > 0;
            it.unused_since = (!is_used).then(|| it.unused_since.unwrap_or(self.now));
            it.unused_since.is_none_or(|since| self.now - since < DETACHES_IN)
        });
        let new = used.into_iter().map(|(app, ordinal, machine)| Attachment {
            app,
            ordinal,
            machine,
            unused_since: None,
        });
        self.attachments.extend(new);
    }
}
