//! What a process tells cltop about its OpenCL libraries, whether or not it is traced.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NoteKind {
    /// The library has OpenCL's functions and is no ICD loader, so the tracer stays out.
    NoLoader,
    /// Calls to this loader could not be redirected.
    NotRedirected,
    /// The loader has layers, and did not start the tracer's.
    NoLayer,
    /// The loader found no platform. The detail is where it looked.
    NoPlatform,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Note<'a> {
    pub pid: u32,
    pub kind: NoteKind,
    pub library: &'a [u8],
    pub detail: &'a [u8],
}

impl<'a> Note<'a> {
    pub const MAX_FILE_BYTES: u64 = 1 << 20;

    /// Four fields, each ended by a zero byte.
    pub fn encode(&self) -> Vec<u8> {
        let numbers = format!("{}\0{}", self.pid, self.kind as u8);
        [numbers.as_bytes(), self.library, self.detail, b""].join(&0)
    }

    pub fn decode_all(file: &'a [u8]) -> Vec<Self> {
        use NoteKind::*;
        let number = |field| str::from_utf8(field).ok()?.parse::<u32>().ok();
        let mut fields: Vec<_> = file.split(|&byte| byte == 0).collect();
        fields.pop();
        let decode = |&[pid, kind, library, detail]: &[&'a [u8]; 4]| {
            let kind =
                *[NoLoader, NotRedirected, NoLayer, NoPlatform].get(number(kind)? as usize)?;
            Some(Self { pid: number(pid)?, kind, library, detail })
        };
        fields.as_chunks().0.iter().filter_map(decode).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{NoteKind::*, *};

    #[test]
    fn a_file_that_is_cut_anywhere_gives_its_whole_notes() {
        let notes = [NoLoader, NotRedirected, NoLayer, NoPlatform].map(|kind| Note {
            pid: 71,
            kind,
            library: b"/a b\n\xff.so",
            detail: b"",
        });
        let file = notes.map(|note| note.encode()).concat();
        for length in 0..=file.len() {
            let whole = length / (file.len() / notes.len());
            assert_eq!(Note::decode_all(&file[..length]), notes[..whole]);
        }
    }
}
