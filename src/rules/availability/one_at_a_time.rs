//! `OneAtATime`: a member that has data waits for any sibling that is on its way. Nothing says how
//! many copies such a system keeps, so two that are away may be all that a shard has.

use super::serving_in;
use super::siblings::on_its_way;
use crate::api::{Finding, Reason};
use crate::groups::{Case, Group};
use crate::rules::delay::Delay;

pub fn judge(case: &Case, groups: &[Group]) -> Option<Finding> {
    let group =
        serving_in(case, groups).filter(|it| it.takes_turns(case.pod) && !case.has_budget())?;
    let (count, now) = (group.in_turn(), case.world.now);
    if count.can_spare_one() || !on_its_way(case, group) {
        return None;
    }
    // Each sibling is waited for until the patience is over, and there may be a queue of them.
    let members = i32::try_from(group.size).unwrap_or(i32::MAX);
    let returned =
        group.other_pods().filter_map(|it| now.checked_sub(it.ready_for(now)?).ok()).max();
    let delay = Delay::new(case, case.world.policy.patience.saturating_mul(members), returned)?;
    let (pod, title, absences) = (&case.pod.key, group.title(), count.absences(case).text);
    let risk = format!("{pod} has data, and so waits for its turn in {title}: {absences}");
    Some(delay.finding(case, Reason::OneAtATime, risk, "the others are up"))
}
