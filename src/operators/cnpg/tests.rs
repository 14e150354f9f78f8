use serde_json::json;

use crate::scene::*;

const WAIT: &[&str] = &["wait BudgetExhausted"];
const ACTION: &[&str] = &["action BudgetExhausted"];

fn cloudnative(scene: &mut Scene) -> &mut Scene {
    let role = |role| {
        labels(json!({
            "application": null,
            "cluster-name": null,
            "cnpg.io/cluster": "pg",
            "cnpg.io/instanceRole": role,
        }))
    };
    scene.patch("pg-0", role("primary")).patch("pg-1", role("replica")).patch("n1", cordoned())
}

#[test]
#[rustfmt::skip]
fn its_budget_holds_the_primary_until_a_standby_can_take_the_role() {
    check(held_primary, |s| s.evict("db/pg-0"), &[
        ("CloudNativePG moves it", cloudnative, WAIT, "enablePDB"),
        (
            "once a standby has left the pool",
            |s| cloudnative(s).patch("n2", cordoned()),
            ACTION,
            "drain n2 first",
        ),
    ]);
}
