//! Narration, and commands shown with their own output.

use console::style;

use crate::harness::{Kubectl, Output, Process, eventually, suggested_commands};

pub fn say(narration: &str) {
    println!("{}", style(format!("# {narration}")).cyan());
}

/// Runs a line in a shell, and shows it with its output.
pub fn run(kubectl: &Kubectl, line: &str) -> Output {
    print_run(line, || kubectl.paste(line))
}

/// Shows a line, and then the output of `command`, which runs it.
pub fn print_run(line: &str, command: impl FnOnce() -> Output) -> Output {
    println!("{}", style(format!("$ {line}")).bold());
    let output = command();
    for line in output.stderr.lines().chain(output.stdout.lines()) {
        println!("  {line}");
    }
    output
}

/// Pastes the one command that a message suggests.
#[track_caller]
pub fn follow_advice(kubectl: &Kubectl, message: &str) {
    let [command] = suggested_commands(message)[..] else {
        panic!("expected one suggested command in: {message}");
    };
    run(kubectl, command).expect_success();
}

/// A `kubectl drain` in the background. Its output is shown whenever the story waits for it.
pub struct Drain {
    process: Process,
    node: String,
    lines_seen: usize,
    is_brief: bool,
    is_short: bool,
}

impl Drain {
    pub fn start(kubectl: &Kubectl, node: &str) -> Drain {
        let line = format!("$ kubectl drain {node} --ignore-daemonsets &");
        println!("{}", style(line).bold());
        Drain {
            process: kubectl.drain(node),
            node: node.to_owned(),
            lines_seen: 0,
            is_brief: false,
            is_short: false,
        }
    }

    /// Leaves out the lines about pods that simply go, and those that a retry repeats.
    pub fn briefly(self) -> Drain {
        Drain { is_brief: true, ..self }
    }

    /// Also leaves out the warnings, and gives only the first sentence of a denial.
    pub fn in_short(self) -> Drain {
        Drain { is_short: true, ..self.briefly() }
    }

    /// Waits until an eviction is denied for `reason`, and returns drainguard's message.
    #[track_caller]
    pub fn expect_denial(&mut self, reason: &str) -> String {
        eventually(&format!("a denial for {reason}"), || {
            let output = self.show();
            self.process.assert_running();
            output
                .lines()
                .filter_map(|line| Some(line.split_once("denied the request: ")?.1))
                .find(|message| message.contains(reason))
                .map(str::to_owned)
                .ok_or(output)
        })
    }

    /// Returns the latest warning that kubectl has printed with `needle` in it.
    #[track_caller]
    pub fn expect_warning(&mut self, needle: &str) -> String {
        let output = self.show();
        let mut warnings = output.lines().filter_map(|line| line.strip_prefix("Warning: "));
        let found = warnings.rfind(|warning| warning.contains(needle));
        found.unwrap_or_else(|| panic!("no warning about {needle} in:\n{output}")).to_owned()
    }

    pub fn is_running(&mut self) -> bool {
        self.process.is_running()
    }

    #[track_caller]
    pub fn expect_drained(&mut self) -> String {
        self.process.wait_for_success();
        let output = self.show();
        assert!(output.contains(&format!("node/{} drained", self.node)), "{output}");
        output
    }

    /// Shows the lines that are new, and returns all that are complete.
    pub fn show(&mut self) -> String {
        let mut output = self.process.output();
        output.truncate(output.rfind('\n').unwrap_or(0));
        let shorten = |line| match str::split_once(line, "denied the request: ") {
            Some((_, denial)) if self.is_short => denial.split(". ").next().unwrap_or(denial),
            _ => line,
        };
        let lines: Vec<&str> = output.lines().map(shorten).collect();
        for (index, line) in lines.iter().enumerate().skip(self.lines_seen) {
            let is_routine = line.starts_with("evicting pod ")
                || line.ends_with(" evicted")
                || (self.is_short && line.starts_with("Warning: "));
            if !(self.is_brief && (is_routine || lines[..index].contains(line))) {
                println!("  {} {line}", style(format!("{} |", self.node)).dim());
            }
        }
        self.lines_seen = lines.len();
        output
    }
}
