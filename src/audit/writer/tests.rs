use serde_json::json;

use super::*;
use crate::api::Effect;
use crate::model::Key;
use crate::scene::*;

#[test]
#[rustfmt::skip]
fn a_record_ends_when_the_cluster_shows_that_its_drain_has() {
    type Case = (fn(&mut Scene) -> &mut Scene, Option<Outcome>);
    let table: [Case; 6] = [
        (|s| s, None),
        (|s| s.remove("pg-0"), Some(Outcome::Gone)),
        (|s| s.patch("pg-0", json!({"metadata": {"uid": "successor"}})), Some(Outcome::Gone)),
        (|s| s.patch("n1", json!({"spec": null})), Some(Outcome::Uncordoned)),
        (
            |s| s.patch("n1", json!({"spec": null}))
                .patch("r", json!({"spec": {"draining": false}})),
            None,
        ),
        (
            |s| s.patch("r", json!({"spec": {"lastTime": "2030-01-01T10:59:59Z"}})),
            Some(Outcome::Abandoned),
        ),
    ];
    for (index, (change, expected)) in table.into_iter().enumerate() {
        let scene = Scene::new(1)
            .built(|s| change(s.postgres(1).patch("n1", cordoned()).add(record("r", json!({})))));
        let found = scene.with_world(|world| ending(
            world.snapshot,
            &world.snapshot.blocked_records().next().unwrap().spec,
            world.now,
        ));
        assert_eq!(found, expected, "row {index}");
    }
}

#[test]
fn only_a_request_just_before_a_cordon_showed_belongs_to_its_drain() {
    let table = [
        ("2030-01-01T11:59:58Z", true, true),
        ("2030-01-01T11:59:58Z", false, false),
        ("2030-01-01T11:59:00Z", true, false),
    ];
    for (asked, is_cordoned, expected) in table {
        let mut scene = Scene::new(1);
        scene.add(record("r", json!({"draining": false, "lastTime": asked})));
        if is_cordoned {
            scene.patch("n1", cordoned());
        }
        let found = scene.with_world(|world| {
            let record = world.snapshot.blocked_records().next().unwrap();
            missed_its_cordon(world.snapshot, &record.spec, world.now)
        });
        assert_eq!(found, expected, "asked at {asked}, cordoned: {is_cordoned}");
    }
}

#[test]
fn records_are_pruned_by_age_and_then_by_cap_ended_ones_first() {
    let mut scene = Scene::new(0);
    scene.add(record("expired", json!({"lastTime": "2029-12-02T11:59:59Z"})));
    scene.add(record("old-but-blocked", json!({"lastTime": "2029-12-02T12:00:00Z"})));
    scene.add(record("ended", json!({"outcome": "Allowed"})));
    scene.with_world(|world| {
        let pruned = |snapshot: &Snapshot| {
            surplus(snapshot, world.now)
                .iter()
                .map(|record| record.key.to_string())
                .collect::<Vec<_>>()
        };
        assert_eq!(pruned(world.snapshot), ["expired"]);

        let (mut full, blocked) = (
            world.snapshot.clone(),
            world.snapshot.records.get(&Key::global("old-but-blocked")).unwrap(),
        );
        (1..KEEP_AT_MOST).for_each(|index| {
            full.records.insert(Record { key: Key::global(index.to_string()), ..blocked.clone() })
        });
        assert_eq!(pruned(&full), ["expired", "ended"]);

        let advice =
            DrainRecordSpec { decision: Effect::Warned, denials: 0, ..blocked.spec.clone() };
        (0..KEEP_AT_MOST).for_each(|index| {
            let key = Key::global(format!("advice-{index}"));
            full.records.insert(Record { key, spec: advice.clone() })
        });
        assert_eq!(pruned(&full), ["expired", "ended"], "advice has a cap of its own");
    });
}
