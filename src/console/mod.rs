//! Collects a traced program's output while the live view has the terminal.
//!
//! The program writes to a pseudo-terminal, so its output stays line-buffered. A [`relay`] process
//! copies it to an unlinked file, which cltop reads at its own pace. The program therefore neither
//! blocks when cltop stalls nor gets an error when cltop is killed.

mod lines;
pub mod relay;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;

use crate::formats::output;
use crate::model::{Event, EventSink, Problem, ProgramOutput};
use lines::LineSplitter;

const READ_INTERVAL: Duration = Duration::from_millis(100);
/// More than this is saved to a file on exit, since printing it would take long and scroll away.
const MAX_PRINTED_BYTES: u64 = 1 << 20;
/// How long the relay gets to drain. It lives on if the program has left a daemon behind.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(500);

pub struct OutputCapture {
    unprinted: LogReader,
    /// Disconnects when the relay has ended.
    relay_ended: Receiver<()>,
}

impl OutputCapture {
    /// Also returns the terminal for the program. What it prints is sent as [`Event::Printed`].
    pub fn open(sink: EventSink) -> anyhow::Result<(Self, OwnedFd)> {
        let log = tempfile::tempfile().context("cannot create a file for the program's output")?;
        let (mut relay, terminal) = relay::start(&log).context("cannot start the output relay")?;
        let log = Arc::new(log);
        let (ended_sender, relay_ended) = mpsc::channel();
        let (stop_sender, stopped) = mpsc::channel::<()>();
        let problem_sink = sink.clone();
        thread::spawn(move || {
            let lines =
                relay.stderr.take().into_iter().flat_map(|pipe| BufReader::new(pipe).lines());
            for message in lines.map_while(Result::ok) {
                let fix = Some("Make room in the temporary directory, or set TMPDIR.".to_owned());
                problem_sink.send(Event::Problem(Problem {
                    source: "output".into(),
                    message,
                    fix,
                }));
            }
            let _ = relay.wait();
            drop((ended_sender, stop_sender));
        });
        let reader = LogReader::new(&log);
        thread::spawn(move || tail_log(reader, &stopped, &sink));
        Ok((Self { unprinted: LogReader::new(&log), relay_ended }, terminal))
    }

    /// Saves a long output in the working directory. [`Self::print`] then skips the saved part.
    pub fn save_if_long(&mut self) -> anyhow::Result<Option<PathBuf>> {
        let length = self.unprinted.log.metadata()?.len();
        if length <= MAX_PRINTED_BYTES {
            return Ok(None);
        }
        let (path, mut copy) =
            (output::new_name("".as_ref(), "log"), LogReader::new(&self.unprinted.log));
        output::write(&path, |out| {
            while copy.offset < length {
                out.write_all(copy.next_bytes()?)?;
            }
            Ok(())
        })?;
        self.unprinted.offset = copy.offset;
        Ok(Some(path))
    }

    /// Writes the whole lines that have not been written yet.
    pub fn print(&mut self, out: &mut impl Write) -> io::Result<()> {
        let length = self.unprinted.log.metadata()?.len();
        while self.unprinted.offset < length {
            let mut text = String::new();
            self.unprinted.next_lines(|line| text.extend([&line, "\n"]))?;
            out.write_all(text.as_bytes())?;
        }
        Ok(())
    }

    /// Writes the rest, once the program has ended.
    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        let _ = self.relay_ended.recv_timeout(DRAIN_TIMEOUT);
        self.print(out)?;
        match self.unprinted.lines.unfinished() {
            "" => Ok(()),
            last => writeln!(out, "{last}"),
        }
    }
}

fn tail_log(mut reader: LogReader, stopped: &Receiver<()>, sink: &EventSink) -> io::Result<()> {
    loop {
        let is_last = stopped.recv_timeout(READ_INTERVAL) != Err(RecvTimeoutError::Timeout);
        let length = reader.log.metadata()?.len();
        while reader.offset < length {
            // Lines that would scroll out of the pane before its next frame are only counted.
            let (mut printed, due) = (ProgramOutput::default(), Instant::now() + READ_INTERVAL);
            while reader.offset < length && Instant::now() < due {
                reader.next_lines(|line| printed.push(line))?;
            }
            printed.unfinished_line = reader.lines.unfinished().to_owned();
            sink.send(Event::Printed(printed));
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Reads with `pread`, since the relay shares the file's own offset.
struct LogReader {
    log: Arc<File>,
    offset: u64,
    chunk: Vec<u8>,
    lines: LineSplitter,
}

impl LogReader {
    fn new(log: &Arc<File>) -> Self {
        Self { log: Arc::clone(log), offset: 0, chunk: Vec::new(), lines: LineSplitter::default() }
    }

    fn next_bytes(&mut self) -> io::Result<&[u8]> {
        self.chunk.resize(1 << 16, 0);
        let length = self.log.read_at(&mut self.chunk, self.offset)?;
        self.chunk.truncate(length);
        self.offset += length as u64;
        Ok(&self.chunk)
    }

    fn next_lines(&mut self, on_line: impl FnMut(String)) -> io::Result<()> {
        self.next_bytes()?;
        self.lines.feed(&self.chunk, on_line);
        Ok(())
    }
}
