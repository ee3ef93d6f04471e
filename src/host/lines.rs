//! Cuts a byte stream into lines of bounded length.

/// Far above any final event of an engine. The rest of a longer line is dropped.
const LONGEST_LINE: usize = 2 << 20;

#[derive(Default)]
pub struct LineSplitter {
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

    pub fn finish(&mut self, mut on_line: impl FnMut(&str)) {
        if !self.partial.is_empty() {
            self.deliver(&mut on_line);
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.partial.extend_from_slice(&bytes[..bytes.len().min(LONGEST_LINE - self.partial.len())]);
    }

    fn deliver(&mut self, on_line: &mut impl FnMut(&str)) {
        // What is cut off or not UTF-8 cannot be an event, and decoding all of it would triple its size.
        const SHOWN: usize = 16 << 10;
        match str::from_utf8(&self.partial) {
            Ok(line) if line.len() < LONGEST_LINE => on_line(line.trim_end_matches('\r')),
            _ if self.partial.len() < LONGEST_LINE / 4 => on_line(&String::from_utf8_lossy(&self.partial)),
            _ => on_line(&String::from_utf8_lossy(&self.partial[..SHOWN])),
        }
        self.partial.clear();
    }
}
