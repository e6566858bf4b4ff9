//! Collects a traced program's output while the live view has the terminal.
//!
//! The program writes to a pseudo-terminal, so its lines come as promptly as ever. A [`relay`]
//! process copies them to an unnamed file, which cltop reads at its own pace. The program therefore
//! neither blocks when cltop stalls nor gets an error when cltop is killed.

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
use lines::Lines;

const READ_INTERVAL: Duration = Duration::from_millis(100);
/// More than this is saved to a file on exit, since printing it would take long and scroll away.
const MOST_TO_PRINT: u64 = 1 << 20;
/// How long the relay gets to drain. It lives on if the program has left a daemon behind.
const LONGEST_DRAIN: Duration = Duration::from_millis(500);

pub struct Console {
    echo: Reader,
    /// Disconnects when the relay has ended.
    relay_ended: Receiver<()>,
}

impl Console {
    /// Also returns the terminal for the program. What it prints is sent as [`Event::Printed`].
    pub fn open(sink: EventSink) -> anyhow::Result<(Self, OwnedFd)> {
        let log = tempfile::tempfile().context("cannot create a file for the program's output")?;
        let (mut relay, terminal) = relay::start(&log).context("cannot start the output relay")?;
        let log = Arc::new(log);
        let (ends, relay_ended) = mpsc::channel();
        let (stops, stopped) = mpsc::channel::<()>();
        let complaints = sink.clone();
        thread::spawn(move || {
            let lines = relay.stderr.take().into_iter().flat_map(|it| BufReader::new(it).lines());
            for message in lines.map_while(Result::ok) {
                let fix = Some("Make room in the temporary directory, or set TMPDIR.".to_owned());
                complaints.send(Event::Problem(Problem { source: "output".into(), message, fix }));
            }
            let _ = relay.wait();
            drop((ends, stops));
        });
        let reader = Reader::new(&log);
        thread::spawn(move || follow(reader, &stopped, &sink));
        Ok((Self { echo: Reader::new(&log), relay_ended }, terminal))
    }

    /// Saves a long output in the working directory, so that [`Self::print`] goes on after it.
    pub fn save_if_long(&mut self) -> anyhow::Result<Option<PathBuf>> {
        let length = self.echo.log.metadata()?.len();
        if length <= MOST_TO_PRINT {
            return Ok(None);
        }
        let (path, mut copy) = (output::new_name("".as_ref(), "log"), Reader::new(&self.echo.log));
        output::write(&path, |out| {
            while copy.offset < length {
                out.write_all(copy.next_bytes()?)?;
            }
            Ok(())
        })?;
        self.echo.offset = copy.offset;
        Ok(Some(path))
    }

    /// Writes the whole lines that have not been written yet.
    pub fn print(&mut self, out: &mut impl Write) -> io::Result<()> {
        let length = self.echo.log.metadata()?.len();
        while self.echo.offset < length {
            let mut text = String::new();
            self.echo.next_lines(|line| text.extend([&line, "\n"]))?;
            out.write_all(text.as_bytes())?;
        }
        Ok(())
    }

    /// Writes the rest, once the program has ended.
    pub fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        let _ = self.relay_ended.recv_timeout(LONGEST_DRAIN);
        self.print(out)?;
        match self.echo.lines.unfinished() {
            "" => Ok(()),
            last => writeln!(out, "{last}"),
        }
    }
}

fn follow(mut reader: Reader, stopped: &Receiver<()>, sink: &EventSink) -> io::Result<()> {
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

/// Has an offset of its own, since the file's is the relay's.
struct Reader {
    log: Arc<File>,
    offset: u64,
    chunk: Vec<u8>,
    lines: Lines,
}

impl Reader {
    fn new(log: &Arc<File>) -> Self {
        Self { log: Arc::clone(log), offset: 0, chunk: Vec::new(), lines: Lines::default() }
    }

    fn next_bytes(&mut self) -> io::Result<&[u8]> {
        self.chunk.resize(1 << 16, 0);
        let length = self.log.read_at(&mut self.chunk, self.offset)?;
        self.chunk.truncate(length);
        self.offset += length as u64;
        Ok(&self.chunk)
    }

    fn next_lines(&mut self, take: impl FnMut(String)) -> io::Result<()> {
        self.next_bytes()?;
        self.lines.feed(&self.chunk, take);
        Ok(())
    }
}
