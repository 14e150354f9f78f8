use crate::scene::*;

const WAIT: &[&str] = &["wait BudgetExhausted"];
const ACTION: &[&str] = &["action BudgetExhausted"];

#[test]
#[rustfmt::skip]
fn its_budget_holds_the_primary_until_a_cordon_moves_the_role() {
    check(held_primary, |s| s.evict("db/pg-0"), &[
        (
            "nobody will move the role",
            |s| s,
            ACTION,
            "switch over to a standby, or set enable_pod_disruption_budget",
        ),
        (
            "Zalando moves it for a cordon",
            |s| s.patch("n1", cordoned()),
            WAIT,
            "PodDisruptionBudget db/pdb",
        ),
        (
            "unless one of two settings keeps it",
            |s| s.patch("n1", cordoned()),
            WAIT,
            "its node_readiness_label, and only within the cluster's maintenanceWindows",
        ),
        (
            "but not for a taint",
            |s| s.patch("n1", tainted("karpenter.sh/disrupted", "NoSchedule")),
            ACTION,
            "",
        ),
    ]);
}
