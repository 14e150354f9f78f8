//! The Events that a roll leaves on its nodes.

use crate::api::{Roll, RollNode, Stage, Subject, SubjectKind};
use crate::cluster::events::Notice;
use crate::model::Key;
use crate::roll::Event;

fn notice(node: &RollNode, reason: &str, message: String) -> Notice {
    Notice {
        about: Subject::new(SubjectKind::Node, &Key::global(node.name.clone()), &node.uid),
        is_warning: reason == "RollFailed",
        reason: reason.into(),
        action: "Roll".into(),
        message,
    }
}

pub fn of(roll: &Roll, event: &Event) -> Option<Notice> {
    let (done, all) = (roll.names(|it| it == Stage::Done).len(), roll.nodes.len());
    let progress = format!("{done} of {all} nodes are done");
    // What is about the whole roll goes to the node that it has come to.
    let next = || roll.nodes.iter().find(|it| !it.stage.is_finished()).or(roll.nodes.last());
    Some(match event {
        Event::Started { node } => {
            notice(roll.node(node)?, "RollStarted", format!("{} is draining it", roll.user))
        }
        Event::Done { node } => notice(roll.node(node)?, "RollDone", progress),
        Event::Failed { cause } => {
            let named = cause.split_once(": ").and_then(|(name, _)| roll.node(name));
            notice(named.or_else(next)?, "RollFailed", cause.clone())
        }
        Event::Report(report) if report.paused => {
            notice(next()?, "RollPaused", format!("its window has closed, and {progress}"))
        }
        _ => return None,
    })
}
