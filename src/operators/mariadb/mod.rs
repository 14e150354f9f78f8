//! mariadb-operator: whether it would fail over, and whether its members form a Galera quorum.

use serde_json::Value;

use crate::api::OperatorName;
use crate::groups::{About, Case, Group, GroupRef, Operator, Shortfall, Unknown};
use crate::model::{Key, Name, Pod};
use crate::store::{Kind, KindSpec, Query, Row};

const MARIADBS: Kind = Kind(
    &KindSpec::new("k8s.mariadb.com/v1alpha1", "MariaDB", "mariadbs", &Settings::decode)
        .custom()
        .optional(),
);
const GALERA_PORT: u16 = 4567;

#[derive(Clone, Debug, PartialEq)]
struct Settings {
    key: Key,
    is_galera: bool,
    is_suspended: bool,
    fails_over: bool,
}

impl Settings {
    fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        let mut object: Value = serde_json::from_str(json)?;
        let key = serde_json::from_value(object["metadata"].take())?;
        let spec = &object["spec"];
        let is_galera = spec["galera"]["enabled"] == true;
        let primary = &spec[if is_galera { "galera" } else { "replication" }]["primary"];
        // Earlier releases use the longer name.
        let fails_over = primary["autoFailover"] != false && primary["automaticFailover"] != false;
        Ok(Some(Self { key, is_galera, is_suspended: spec["suspend"] == true, fails_over }))
    }

    /// Why no standby would be promoted.
    fn obstacle(&self) -> Option<&'static str> {
        if self.is_suspended {
            Some("cannot be promoted while the MariaDB is suspended")
        } else {
            (!self.fails_over).then_some("will not be promoted, as autoFailover is off")
        }
    }
}

impl Row for Settings {
    fn key(&self) -> &Key {
        &self.key
    }
}

fn name_of(pod: &Pod) -> Option<&Name> {
    pod.labels.get("app.kubernetes.io/instance")
}

#[derive(Debug)]
pub struct MariaDb;

impl Operator for MariaDb {
    fn about(&self) -> About {
        About {
            kinds: &[MARIADBS],
            ..About::serving(|profile| profile.operator == Some(OperatorName::MariaDb))
        }
    }

    fn reads(&self, _: &GroupRef, pod: &Pod) -> Vec<Query> {
        let query = |name: &Name| Query::within(MARIADBS, &pod.key.namespace).named(name.clone());
        name_of(pod).map(query).into_iter().collect()
    }

    fn observe<'a>(&self, case: &Case<'a>, group: &mut Group<'a>) -> Result<(), Unknown> {
        let table = case.world.snapshot.table::<Settings>(MARIADBS);
        let settings = table.and_then(|it| it.find(&case.pod.key.namespace, name_of(case.pod)?));
        let is_galera = settings.is_some_and(|settings| settings.is_galera)
            || case.pod.spec.containers.ports.contains(&GALERA_PORT);
        let obstacle = settings.and_then(Settings::obstacle);
        for member in group.members_mut() {
            member.votes &= is_galera;
            if let Some(obstacle) = obstacle {
                member.promotable = Err(Shortfall::lasting(obstacle));
            }
        }
        Ok(())
    }
}
