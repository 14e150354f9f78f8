//! `LastCopy`: a member whose data is in an `emptyDir` stays until another has all of it.

use crate::api::{Finding, Outlook, Reason, Rule};
use crate::groups::{Case, Group};
use crate::rules::exits::loses_data;

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    let copies = group.copies();
    // One that is alone was never meant to have a copy, and is taken for a cache.
    if !case.pod.may_have_data() || copies.size <= 1 {
        return None;
    }
    // A write needs only a majority, so once that is gone any one member may be the last to have it.
    let quorum = (group.has(Rule::Quorum) && group.own.votes).then(|| group.quorum(case));
    let short =
        Some(copies).filter(|it| !it.can_spare_one()).or(quorum.filter(|it| it.is_lost(case)));
    let (why, outlook) = match short {
        Some(count) => {
            let absences = count.absences(case);
            let outlook =
                if count.will_recover(&absences) { Outlook::Wait } else { Outlook::Action };
            (absences.text, outlook)
        }
        None => (group.ill_health.clone().filter(|_| group.own.one_at_a_time)?, Outlook::Wait),
    };
    let (pod, title) = (&case.pod.key, group.title());
    let risk = format!("{pod} may have the last copy of data of {title}, in an emptyDir: {why}");

    let is_all_here =
        group.other_pods().all(|other| other.node.is_none() || other.node == case.pod.node);
    if is_all_here && case.is_only_node_for(case.pod) {
        let risk = format!("{risk}. There is no other node to copy it to");
        return Some(Finding::warn(Reason::LastCopy, risk));
    }
    let remedy = match outlook {
        Outlook::Wait => "let the other members catch up",
        Outlook::Action => "bring the other members back",
    };
    Some(loses_data(case, Reason::LastCopy, outlook, risk, remedy))
}
