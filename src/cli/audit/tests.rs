use clap::Parser;
use serde_json::{Value, json};

use super::*;
use crate::model::fixtures::{NOW, record};

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

fn audit(flags: &str, patches: &[Value]) -> String {
    let args = Command::parse_from(format!("audit {flags}").split_whitespace()).args;
    let records = patches
        .iter()
        .map(|patch| serde_json::from_value(record("r", patch.clone())["spec"].take()).unwrap());
    args.render(&args.select(records.collect(), NOW.parse().unwrap())).unwrap()
}

fn night() -> [Value; 3] {
    let ended = |first, end| json!({"firstTime": first, "lastTime": first, "endTime": end, "outcome": "Allowed"});
    let other = json!({
        "node": "n2",
        "object": {"namespace": "rook"},
        "reason": "quorum/QuorumAtRisk",
        "decision": "WouldDeny",
        "denials": 0,
    });
    [
        json!({}),
        ended("2030-01-01T01:00:00Z", "2030-01-01T01:30:00Z"),
        crate::model::fixtures::with(ended("2030-01-01T03:00:00Z", "2030-01-01T03:10:00Z"), other),
    ]
}

#[test]
fn filters_narrow_the_records() {
    let table = [
        ("", 3),
        ("--node n2", 1),
        ("-n db", 2),
        ("--reason quorum", 1),
        ("--reason soleprimary", 2),
        ("--reason primary/LastStandby", 0),
        ("--since 2030-01-01T01:29:00Z --until 2030-01-01T02:00:00Z", 1),
        ("--since 2030-01-01T11:59:00Z", 1),
    ];
    for (flags, count) in table {
        let output: Value =
            serde_json::from_str(&audit(&format!("{flags} -o json"), &night())).unwrap();
        assert_eq!(output["records"].as_array().unwrap().len(), count, "{flags}");
    }
}

#[test]
fn the_summary_puts_the_longest_block_first() {
    let expected = "\
REASON                DECISION    RECORDS   REQUESTS   OPEN   BLOCKED   LONGEST
primary/SolePrimary   Denied      2         4          1      1h30m     1h0m
quorum/QuorumAtRisk   WouldDeny   1         2          0      0s        0s
";
    assert_eq!(audit("--summary", &night()), expected);
}

#[test]
fn no_cell_is_a_formula_and_no_text_reaches_the_terminal() {
    let hostile =
        [json!({"caller": "=1+1", "message": " @SUM(A1);=2\n\u{1b}[2J", "override": "\t-2"})];
    let csv = audit("-o csv", &hostile);
    let row = csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap();
    assert_eq!(
        [&row[3], &row[7], &row[9], &row[11]],
        ["'=1+1", "3600", "' @SUM(A1);=2\\n\\u{1b}[2J", "'\\t-2"]
    );
    assert!(!audit("-o wide", &hostile).contains('\u{1b}'));
}

#[test]
fn the_timeline_tells_each_nodes_drain_in_order() {
    let at = |time| format!("2030-01-01T{time}:00Z");
    let ended = |patch| {
        let times = json!({
            "firstTime": at("01:30"),
            "lastTime": at("01:30"),
            "endTime": at("01:30"),
        });
        crate::model::fixtures::with(times, patch)
    };
    let records = [
        json!({"node": "n2", "message": "stuck", "reason": "termination/Stuck", "denials": 0}),
        ended(json!({"firstTime": at("01:00"), "outcome": "Allowed"})),
        ended(json!({
            "reason": "availability/Downtime", "decision": "Warned", "denials": 0,
            "outcome": "Allowed", "message": "web is down",
        })),
    ];
    let expected = "\
n1: 1 held, 1 down
  2030-01-01T01:00:00Z  held      no
  2030-01-01T01:30:00Z  released  primary/SolePrimary: db/pg-0 was held for 30m0s, until it was allowed
  2030-01-01T01:30:00Z  down      web is down

n2: 1 held (1 still), 0 down
  2030-01-01T11:00:00Z  held      stuck
";
    assert_eq!(audit("--timeline", &records), expected);
    assert_eq!(audit("--timeline -o csv", &records).lines().count(), 5);
}

#[test]
fn a_held_pod_that_went_with_no_approval_counts_as_down() {
    let gone = |reason| [json!({"reason": reason, "outcome": "Gone", "endTime": NOW})];
    let timeline = audit("--timeline", &gone("primary/SolePrimary"));
    assert!(
        timeline.contains("1 held, 1 down") && timeline.contains("went unjudged"),
        "{timeline}"
    );
    assert!(audit("--timeline", &gone("termination/Stuck")).contains("1 held, 0 down"));
}
