//! The server's JSON log.

use std::io::{self, BufWriter, Stdout, Write};
use std::time::Duration;

use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

const QUEUED_LINES: usize = 8192;
const BETWEEN_BATCHES: Duration = Duration::from_millis(10);

/// Lets lines gather between writes. Waking the writer for each would cost more than deciding.
struct Batched(BufWriter<Stdout>);

impl Write for Batched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush().inspect(|()| std::thread::sleep(BETWEEN_BATCHES))
    }
}

/// A reader that stalls costs log lines, which are counted, and never an answer.
pub fn start() -> (WorkerGuard, ErrorCounter) {
    let stdout = Batched(BufWriter::with_capacity(1 << 16, io::stdout()));
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES).finish(stdout);
    let dropped = writer.error_counter();
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new("info,kube_client=off,kube_runtime=error"));
    let format = tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false);
    format.with_env_filter(filter).with_writer(writer).init();
    (guard, dropped)
}
