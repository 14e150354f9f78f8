//! The commands that go on with a roll, or give it up. Each runs as printed.

use crate::api::Roll;
use crate::cli::Connection;
use crate::text::{plain, word};

/// An argument with a line break cannot be shown so that it could be pasted back.
pub fn own() -> String {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments.iter().any(|argument| plain(argument) != **argument) {
        return "the same command".into();
    }
    arguments.iter().map(|argument| word(argument)).collect::<Vec<_>>().join(" ")
}

fn about(roll: &Roll, connection: &Connection, flags: Option<&str>) -> String {
    let mut words = vec![word(&std::env::args().next().unwrap_or_default()), "drain".into()];
    match &roll.selector {
        Some(selector) => words.extend(["-l".into(), word(selector)]),
        None => words.extend(roll.nodes.iter().map(|node| word(&node.name))),
    }
    words.extend(roll.due.revision_format.as_ref().map(|it| format!("--revision={}", word(it))));
    words.extend(roll.due.condition.as_ref().map(|it| format!("--condition={}", word(it))));
    let kubeconfig = connection.kubeconfig.as_ref().map(|path| path.to_string_lossy());
    words.extend(kubeconfig.map(|path| format!("--kubeconfig {}", word(&path))));
    words.extend(connection.context.as_ref().map(|name| format!("--context {}", word(name))));
    words.extend(flags.map(String::from));
    words.join(" ")
}

pub fn abort(roll: &Roll, connection: &Connection) -> String {
    about(roll, connection, Some("--abort"))
}

/// For someone who may not have the command that began it.
pub fn both_ways(roll: &Roll, connection: &Connection) -> String {
    let with = if roll.has_command { ", adding its --exec or --job" } else { "" };
    let (go_on, abort) = (about(roll, connection, roll.finish.flag()), abort(roll, connection));
    format!("To give it up, run `{abort}`. To go on with it{with}, run: {go_on}")
}
