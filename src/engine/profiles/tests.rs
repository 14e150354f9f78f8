use serde_json::json;

use crate::engine::scene::*;

const C: &str = "postgres-operator.crunchydata.com";

fn profile_of(labels: &serde_json::Value, status: bool) -> Option<(String, bool)> {
    let member = with(
        pod("db/a", "n1", labels.clone()),
        if status { patroni(json!({})) } else { json!({}) },
    );
    Scene::new(1).add(member).with_world(|world| {
        let pod = world.snapshot.pods().iter().next().unwrap();
        let profile = crate::engine::guards(world, pod).first()?.profile?;
        Some((profile.name.clone(), profile.is_primary(pod)))
    })
}

#[test]
#[rustfmt::skip]
fn built_in_profiles_know_their_primaries() {
    let table = [
        ("zalando", json!({"application": "spilo", "cluster-name": "x", "spilo-role": "master"})),
        ("crunchy", json!({format!("{C}/cluster"): "x", format!("{C}/instance"): "x-a", format!("{C}/role"): "master"})),
        ("crunchy", json!({format!("{C}/cluster"): "x", format!("{C}/instance"): "x-a", format!("{C}/role"): "primary"})),
        ("stackgres", json!({"stackgres.io/cluster-name": "x", "role": "primary"})),
        ("patroni", json!({"application": "patroni", "cluster-name": "x", "role": "primary"})),
        ("patroni-by-status", json!({"cluster-name": "x", "role": "master"})),
        ("cloudnative-pg", json!({"cnpg.io/cluster": "x", "cnpg.io/instanceRole": "primary"})),
        ("mariadb", json!({"k8s.mariadb.com/role": "primary"})),
        ("moco", json!({"moco.cybozu.com/role": "primary"})),
        ("opstree-redis", json!({"redis_setup_type": "replication", "redis-role": "master"})),
        ("spotahome-redis", json!({"redisfailovers-role": "master"})),
        ("dragonfly", json!({"app.kubernetes.io/name": "dragonfly", "app.kubernetes.io/part-of": "dragonfly", "role": "master"})),
        ("vault", json!({"vault-active": "true"})),
    ];
    for (name, labels) in table {
        assert_eq!(profile_of(&labels, true), Some((name.into(), true)));
    }
}

#[test]
#[rustfmt::skip]
fn poolers_jobs_and_strangers_are_not_members() {
    let table = [
        json!({"application": "db-connection-pooler", "cluster-name": "x"}),
        json!({format!("{C}/cluster"): "x", format!("{C}/role"): "pgbouncer"}),
        json!({"cnpg.io/cluster": "x", "cnpg.io/poolerName": "rw"}),
        json!({"cnpg.io/cluster": "x", "cnpg.io/instanceRole": "primary", "cnpg.io/jobRole": "initdb"}),
        json!({"cluster-name": "x", "role": "master"}),
        json!({"app": "redis", "role": "master"}),
        json!({"redis_setup_type": "cluster", "redis-role": "master"}),
        json!({"app": "rook-ceph-mon", "mon_canary": "true"}),
    ];
    for labels in table {
        assert_eq!(profile_of(&labels, false), None, "{labels}");
    }
}

#[test]
#[rustfmt::skip]
fn the_intended_size_comes_from_whatever_declares_it() {
    const WAIT: &[&str] = &["wait NoReadyStandby"];
    const SOLE: &[&str] = &["action SolePrimary"];
    fn primary(scene: &mut Scene, labels: serde_json::Value) -> &mut Scene {
        scene.add(with(pod("db/a", "n1", labels), patroni(json!({}))))
    }
    fn cnpg(scene: &mut Scene, instances: u8) -> &mut Scene {
        scene.add(object("postgresql.cnpg.io/v1", "Cluster", "db/x", json!({"spec": {"instances": instances}})));
        primary(scene, json!({"cnpg.io/cluster": "x", "cnpg.io/instanceRole": "primary"}))
    }
    check(|| Scene::new(2), |s| s.evict("db/a"), &[
        ("CloudNativePG's instances", |s| cnpg(s, 2), WAIT, ""),
        ("one instance", |s| cnpg(s, 1), SOLE, ""),
        ("an unhealthy instance", |s| cnpg(s, 2).add(pod("db/b", "n2", json!({"cnpg.io/cluster": "x", "cnpg.io/instanceRole": "unhealthy"}))), WAIT, "not labelled as a standby"),
        ("Crunchy's StatefulSet for each instance", |s| {
            let instance = |name: &str| json!({format!("{C}/cluster"): "x", format!("{C}/instance"): name});
            s.add(workload("StatefulSet", "db/x-a", 1, &instance("x-a"), &json!({}))).add(workload("StatefulSet", "db/x-b", 1, &instance("x-b"), &json!({})));
            primary(s, with(instance("x-a"), json!({format!("{C}/role"): "master"})))
        }, WAIT, ""),
        ("an owner whose template lacks the labels", |s| {
            s.add(workload("StatefulSet", "db/vault", 3, &json!({"app": "vault"}), &json!({})));
            primary(s, json!({"vault-active": "true"})).patch("a", owner("StatefulSet", "vault"))
        }, WAIT, "2 members do not exist yet"),
    ]);
}
