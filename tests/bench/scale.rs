//! The benchmark of speed and memory at scale. docs/evidence.md gives the method.

#[path = "../harness/mod.rs"]
mod harness;

mod calls;
mod figures;
mod population;
mod real;
mod replay;
mod report;
mod reviews;
mod site;
mod webhook;
mod wrk;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Context, ensure};
use clap::{Parser, value_parser};
use strum::IntoEnumIterator;

use figures::{Figure, Rounds};
use population::Size;
use report::Report;
use site::{Server, Site};
use wrk::Load;

/// Measures drainguard's speed and memory, and prints a Markdown table.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench scale --")]
struct Options {
    /// Only this size
    #[arg(long)]
    size: Option<Size>,
    /// Only this API server
    #[arg(long)]
    server: Option<Server>,
    /// Only these figures
    #[arg(long, value_delimiter = ',')]
    figure: Vec<Figure>,
    /// How many rounds each median is taken over
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u8).range(1..))]
    rounds: u8,
    /// The length of each run of wrk
    #[arg(long, default_value_t = 2, value_parser = value_parser!(u16).range(1..=600))]
    seconds: u16,
    /// Measure this drainguard instead of the one that cargo built
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Only compare rates and peak memory with this other drainguard's, on the replay server
    #[arg(long, value_name = "PATH", conflicts_with_all = ["server", "figure", "hold"])]
    against: Option<PathBuf>,
    /// Measure nothing: keep one cluster up, and print commands that load and profile it
    #[arg(long)]
    hold: bool,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn sizes(&self, server: Server) -> Vec<Size> {
        let mut sizes = match server {
            Server::Real => vec![Size::Small],
            Server::Replay => vec![Size::Small, Size::Large],
        };
        sizes.retain(|&size| self.size.is_none_or(|only| only == size));
        sizes
    }

    fn figures(&self, server: Server) -> Vec<Figure> {
        let mut figures = Figure::RUN_ORDER.to_vec();
        figures.retain(|figure| self.figure.is_empty() || self.figure.contains(figure));
        figures.retain(|figure| figure.runs_on(server));
        figures
    }

    /// The servers that have something to do.
    fn servers(&self) -> Vec<Server> {
        let mut servers = vec![Server::Real, Server::Replay];
        servers.retain(|&server| self.server.is_none_or(|only| only == server));
        servers
            .retain(|&server| !self.sizes(server).is_empty() && !self.figures(server).is_empty());
        servers
    }
}

fn main() -> anyhow::Result<()> {
    if !std::env::args_os().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let options = Options::parse();
    wrk::ensure_installed()?;
    let binary = options.binary.as_deref().unwrap_or_else(|| harness::tools::drainguard());
    let find = |path: &Path| path.canonicalize().with_context(|| path.display().to_string());
    let (binary, against) = (find(binary)?, options.against.as_deref().map(find).transpose()?);
    let servers = options.servers();
    ensure!(!servers.is_empty(), "no figure is measured with this size and server: see --help");

    let start = Instant::now();
    let announce = |step: String| eprintln!("[{:>3} s] {step}", start.elapsed().as_secs());
    let start_site = |server, size, binary: &Path| {
        announce(format!("Starting the {size} cluster ({server:?})"));
        Site::start(server, size, binary)
    };
    if options.hold {
        let server = servers[servers.len() - 1];
        hold(&start_site(server, options.sizes(server)[0], &binary));
    }

    let rounds = Rounds {
        count: options.rounds.into(),
        duration: Duration::from_secs(options.seconds.into()),
    };
    let mut report = Report::default();
    if let Some(other) = &against {
        for size in options.sizes(Server::Replay) {
            let mut sites = [&binary, other].map(|it| start_site(Server::Replay, size, it));
            report.add(Figure::Throughput, figures::against::compare(&mut sites, rounds));
        }
    } else {
        for server in servers {
            let sizes = options.sizes(server).into_iter();
            let mut sites: Vec<Site> =
                sizes.map(|size| start_site(server, size, &binary)).collect();
            for figure in options.figures(server) {
                announce(format!("{figure:?}"));
                report.add(figure, figure.measure(&mut sites, rounds));
            }
            report.add(Figure::Memory, figures::memory::after_all_loads(&sites));
        }
    }
    announce("Done\n".to_owned());
    println!("{report}");
    println!("Hardware: {}, shared by drainguard, wrk and the API server.", report::hardware());
    println!("Rounds: {}, with {} s for each run of wrk.", options.rounds, options.seconds);
    Ok(())
}

fn hold(site: &Site) -> ! {
    println!("# Holding the cluster ({site}) until Ctrl-C.");
    for load in Load::iter() {
        let command = load.command(site, 10);
        let words = iter::once(command.get_program()).chain(command.get_args());
        let line = shlex::try_join(words.map(|word| word.to_str().expect("a UTF-8 path")));
        println!("# {load}\n{}", line.expect("no NUL in a path"));
    }
    println!("# Profile\nperf record -g -p {} -- sleep 10", site.webhook.id());
    println!("# For the CLI\nexport KUBECONFIG={}", site.kubectl.kubeconfig().display());
    loop {
        thread::park();
    }
}
