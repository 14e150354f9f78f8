//! Seeded random clusters, commands and faults.

use fastrand::Rng;

use super::cluster::Cluster;
use super::layout::{App, Kind, Machine};
use super::session::{Command, Session};
use crate::api::Finish;

const ZONES: [&str; 3] = ["a", "b", "c"];

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Blip(usize, i64),
    /// The machine loses power until a person sees to it.
    Death(usize),
    Rollout(usize),
}

pub struct Scenario {
    pub session: Session,
    pub mishaps: Vec<(i64, Mishap)>,
    /// Each second, a process is killed with a chance of one in so many.
    pub kills: Option<usize>,
    /// Something may rightly stop a roll.
    pub may_stop: bool,
}

fn one_in(random: &mut Rng, odds: usize) -> bool {
    random.usize(..odds) == 0
}

fn machine(random: &mut Rng, name: String, pool: &'static str, has_zones: bool) -> Machine {
    Machine {
        zone: has_zones.then(|| ZONES[random.usize(..3)]),
        room: random.usize(3..=8),
        shutdown: if one_in(random, 4) { 60 } else { 0 },
        reboot: *random.choice(&[5, 8, 8, 30, 70]).unwrap(),
        registers_again: one_in(random, 15),
        ..Machine::new(name, pool)
    }
}

fn workload(random: &mut Rng, name: &str, machines: &[Machine], loads: &mut [usize]) -> App {
    let kinds = [
        Kind::Deployment,
        Kind::Deployment,
        Kind::Deployment,
        Kind::StatefulSet,
        Kind::StatefulSet,
        Kind::Recreated,
    ];
    let kind = *random.choice(&kinds).unwrap();
    let mut app = App {
        start: *random.choice(&[3, 5, 12, 40]).unwrap(),
        is_local: kind == Kind::StatefulSet && one_in(random, 4),
        is_apart: one_in(random, 3),
        tolerates_all: one_in(random, 20),
        zone: machines[random.usize(..machines.len())].zone.filter(|_| one_in(random, 6)),
        is_balanced: one_in(random, 14),
        ..App::new(name, kind, &[])
    };
    for _ in
        0..if kind == Kind::Recreated { 1 } else { *random.choice(&[1, 2, 2, 3, 3, 5]).unwrap() }
    {
        let fits = |at: &usize| {
            loads[*at] + 1 < machines[*at].room
                && app.zone.is_none_or(|zone| machines[*at].zone == Some(zone))
                && !(app.is_apart && app.homes.contains(at))
        };
        if let Some(home) = random.choice(Vec::from_iter((0..machines.len()).filter(fits))) {
            app.homes.push(home);
            loads[home] += 1;
        }
    }
    app.max_unavailable = match random.usize(..12) {
        0 if kind == Kind::Deployment => Some(0),
        1..=3 => Some(1),
        _ => None,
    };
    app
}

fn apps(random: &mut Rng, machines: &[Machine]) -> Vec<App> {
    let (all, mut loads) = (Vec::from_iter(0..machines.len()), vec![0; machines.len()]);
    let mut apps =
        vec![App { start: random.i64(3..25), ..App::new("agent", Kind::DaemonSet, &all) }];
    if one_in(random, 2) {
        let size = random.usize(2..=3);
        let homes = random.choose_multiple(all.clone(), size);
        let (start, is_balanced) = (random.i64(5..40), one_in(random, 4));
        apps.push(App {
            start,
            is_balanced,
            has_service: true,
            ..App::new("ingress", Kind::DaemonSet, &homes)
        });
    }
    if one_in(random, 3) {
        let homes = random.choose_multiple(all.clone(), 3);
        apps.push(App { start: 20, ..App::new("etcd", Kind::Etcd, &homes) });
    }
    if one_in(random, 5) {
        let (start, homes) = (random.i64(30..300), [random.usize(..machines.len())]);
        apps.push(App { start, is_protected: true, ..App::new("training", Kind::Job, &homes) });
    }
    for index in 0..random.usize(2..=machines.len() + 1) {
        apps.push(workload(random, &format!("app{index}"), machines, &mut loads));
    }
    apps.retain(|app| !app.homes.is_empty());
    apps
}

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let finish = *random
            .choice(&[
                Finish::Reboot,
                Finish::Reboot,
                Finish::Reboot,
                Finish::Delete,
                Finish::Cordon,
            ])
            .unwrap();
        let (has_zones, has_second) = (random.bool(), one_in(random, 4));
        let sizes = [
            ("one", random.usize(2..=6)),
            ("two", if finish == Finish::Reboot { random.usize(1..=3) } else { 5 }),
        ];
        let mut machines = Vec::new();
        for (pool, size) in sizes {
            machines.extend(
                (0..size).map(|at| machine(random, format!("{pool}-{at}"), pool, has_zones)),
            );
        }
        let (mut apps, count) = (apps(random, &machines), machines.len());

        let mut may_stop = false;
        let mut stops = |random: &mut Rng, odds| {
            let happens = one_in(random, odds);
            may_stop |= happens;
            happens
        };
        if stops(random, 8) {
            let daemon = apps.iter_mut().filter(|app| app.kind == Kind::DaemonSet);
            random.choice(Vec::from_iter(daemon)).unwrap().breaks = true;
        }
        machines[random.usize(..count)].failures = usize::from(stops(random, 8));
        let mut mishaps = Vec::new();
        if stops(random, 10) {
            mishaps.push((random.i64(1..200), Mishap::Death(random.usize(..count))));
        }
        let kills = stops(random, 3).then(|| random.usize(30..150));
        for _ in 0..random.usize(..3) {
            let mishap = match random.bool() {
                true => Mishap::Blip(random.usize(..count), random.i64(3..60)),
                false => Mishap::Rollout(random.usize(..apps.len())),
            };
            mishaps.push((random.i64(1..200), mishap));
        }

        let mut cluster = Cluster::new(machines, apps);
        cluster.controllers_every = *random.choice(&[1, 1, 1, 6]).unwrap();
        cluster.replaces_machines = random.bool();
        cluster.copies.extend((0..random.usize(..3)).map(|_| random.choose_multiple(0..count, 2)));
        cluster.random = random.fork();
        let mut commands = vec![Command::new("pool=one", finish, random.usize(1..=4))];
        commands[0].flags.has_command = finish == Finish::Reboot || random.bool();
        if has_second && finish == Finish::Reboot {
            commands.push(Command::new("pool=two", finish, random.usize(1..=2)));
        }
        let mut session = Session::new(cluster, commands);
        session.cache_lag = random.usize(..=1);
        if one_in(random, 4) {
            let from = random.i64(5..150);
            session.api_is_down = from..from + random.i64(3..90);
        }
        Self { session, mishaps, kills, may_stop }
    }
}
