//! Cuts a byte stream into lines of bounded length.

/// This is far more than any engine's final event needs. The rest of a longer line is dropped.
const LONGEST_LINE: usize = 2 << 20;
/// Decoding bytes that are not UTF-8 can triple their size, so only a line shorter than this is decoded whole.
const LONGEST_DAMAGED_LINE: usize = LONGEST_LINE / 4;
/// How much is shown of a long line that is cut off or is not UTF-8. Such a line cannot be an event.
const SHOWN_OF_DAMAGED_LINE: usize = 16 << 10;

#[derive(Default)]
pub struct LineSplitter {
    /// The bytes since the last line break.
    partial: Vec<u8>,
}

impl LineSplitter {
    pub fn feed(&mut self, mut bytes: &[u8], mut on_line: impl FnMut(&str)) {
        while let Some(at) = memchr::memchr(b'\n', bytes) {
            self.keep(&bytes[..at]);
            self.deliver(&mut on_line);
            bytes = &bytes[at + 1..];
        }
        self.keep(bytes);
    }

    /// Delivers a last line that has no line break.
    pub fn finish(&mut self, mut on_line: impl FnMut(&str)) {
        if !self.partial.is_empty() {
            self.deliver(&mut on_line);
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        let room = LONGEST_LINE - self.partial.len();
        self.partial.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn deliver(&mut self, on_line: &mut impl FnMut(&str)) {
        match str::from_utf8(&self.partial) {
            Ok(line) if line.len() < LONGEST_LINE => on_line(line.trim_end_matches('\r')),
            _ if self.partial.len() < LONGEST_DAMAGED_LINE => on_line(&String::from_utf8_lossy(&self.partial)),
            _ => on_line(&String::from_utf8_lossy(&self.partial[..SHOWN_OF_DAMAGED_LINE])),
        }
        self.partial.clear();
    }
}
