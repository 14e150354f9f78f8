//! A whole cluster is rolled with plain `kubectl drain`. docs/evidence.md has the method.

use crate::stories::roll;

#[test]
fn with_drainguard_only_single_replicas_go_down_and_nothing_is_silent() {
    roll::with_drainguard();
}

#[test]
fn without_drainguard_the_same_roll_takes_dns_and_the_webhook_down() {
    roll::without_drainguard();
}
