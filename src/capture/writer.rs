//! Writes a capture as its data arrives, holding one block of it at a time.

use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::Path;

use atomic_write_file::AtomicWriteFile;
use atomic_write_file::unix::OpenOptionsExt as _;
use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use super::format::{Error, MAGIC, MAX_DESCRIPTION_BYTES, VERSION, check_size};
use super::launch::{Launch, Timing};

/// Takes the contents through [`Write`], in the order of [`Launch::sections`].
pub struct Writer<W: Write = AtomicWriteFile> {
    encoder: FrameEncoder<W>,
    remaining_bytes: u64,
}

impl Writer {
    /// The file has mode 0600, and appears only at [`Self::commit`].
    pub fn create(path: &Path, launch: &Launch) -> Result<Self, Error> {
        // A link stays a link: the file behind it is the one replaced.
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if target.exists() && !target.is_file() {
            return Err(io::Error::other("it is not a regular file").into());
        }
        let mut options = AtomicWriteFile::options();
        options.preserve_mode(false).preserve_owner(false).mode(0o600);
        Self::new(options.open(target)?, launch)
    }

    pub fn commit(self, timing: Timing) -> Result<(), Error> {
        Ok(self.finish(timing)?.commit()?)
    }
}

impl<W: Write> Writer<W> {
    pub fn new(mut output: W, launch: &Launch) -> Result<Self, Error> {
        launch.validate()?;
        let description = serde_json::to_vec(launch).map_err(io::Error::from)?;
        check_size("the launch's description", description.len() as u64, MAX_DESCRIPTION_BYTES)?;
        output.write_all(MAGIC)?;
        output.write_all(&VERSION.to_le_bytes())?;
        let frame = FrameInfo::new().block_size(BlockSize::Max1MB).content_checksum(true);
        let mut encoder = FrameEncoder::with_frame_info(frame, output);
        write_section(&mut encoder, &description)?;
        write_section(&mut encoder, &launch.program.code)?;
        Ok(Self { encoder, remaining_bytes: launch.contents_bytes() })
    }

    pub fn finish(mut self, timing: Timing) -> Result<W, Error> {
        if self.remaining_bytes > 0 {
            return Err(Error::Truncated);
        }
        write_section(&mut self.encoder, &serde_json::to_vec(&timing).map_err(io::Error::from)?)?;
        let mut output = self.encoder.finish().map_err(io::Error::from)?;
        output.write_all(MAGIC)?;
        Ok(output)
    }
}

impl<W: Write> Write for Writer<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let remaining = self.remaining_bytes.checked_sub(bytes.len() as u64);
        self.remaining_bytes =
            remaining.ok_or_else(|| io::Error::other("more data than the allocations hold"))?;
        self.encoder.write_all(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.encoder.flush()
    }
}

fn write_section(output: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    output.write_all(&(bytes.len() as u64).to_le_bytes())?;
    output.write_all(bytes)
}
