//! Reads a text file so that it can be written back byte for byte. It is UTF-8 unless a byte-order mark says UTF-16.
//!
//! `encoding_rs` does the decoding. It would replace a byte that is not UTF-8, though, and an edit to one task must
//! not damage the rest of a file. So each such byte is kept in the text as an *escape*: the private-use character
//! U+10FF00 plus the byte. Encoding turns escapes back into bytes, and `readable` turns them into letters.
//!
//! Stored state holds escapes, so this mapping must never change.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

const ESCAPE_BASE: u32 = 0x10ff00;
/// In UTF-8, every escape starts with this byte.
const ESCAPE_FIRST_BYTE: u8 = 0xf4;

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub text: String,
    /// The encoding is UTF-8, UTF-16LE or UTF-16BE.
    encoding: &'static Encoding,
    has_bom: bool,
}

impl Default for Document {
    fn default() -> Self {
        Self { text: String::new(), encoding: UTF_8, has_bom: false }
    }
}

impl Document {
    /// The error says why the bytes are not text.
    pub fn decode(mut bytes: Vec<u8>) -> Result<Self, String> {
        let (encoding, bom_length) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
        let text = if encoding == UTF_8 {
            bytes.drain(..bom_length);
            // Most files are their own text, and then a large one need not be copied.
            match String::from_utf8(bytes) {
                Ok(text) if !may_hold_escapes(text.as_bytes()) => text,
                Ok(text) => decode_lossless(text.as_bytes()).into_owned(),
                Err(error) => decode_lossless(error.as_bytes()).into_owned(),
            }
        } else {
            let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[bom_length..]);
            text.ok_or("it starts as UTF-16 but does not go on so")?.into_owned()
        };
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Err("it holds NUL bytes, so it is not text, or it is UTF-16 without a byte-order mark".into());
        }
        Ok(Self { text, encoding, has_bom: bom_length > 0 })
    }

    /// Decodes an earlier version of a file. One that was missing or not text counts as empty.
    pub fn or_empty(bytes: Option<Vec<u8>>) -> Self {
        bytes.and_then(|bytes| Self::decode(bytes).ok()).unwrap_or_default()
    }

    /// Encodes the text as it was saved. `encoding_rs` cannot do this, because it has no encoder for UTF-16.
    pub fn encode(&self) -> Cow<'_, [u8]> {
        let bom = if self.has_bom { "\u{feff}" } else { "" };
        let utf16 = bom.encode_utf16().chain(self.text.encode_utf16());
        if self.encoding == UTF_16LE {
            utf16.flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            utf16.flat_map(u16::to_be_bytes).collect()
        } else if self.has_bom {
            [bom.as_bytes(), &encode_lossless(&self.text)].concat().into()
        } else {
            encode_lossless(&self.text)
        }
    }

    /// Makes a document of other text in the same encoding.
    pub fn with_text(&self, text: String) -> Self {
        Self { text, encoding: self.encoding, has_bom: self.has_bom }
    }
}

impl From<Document> for Vec<u8> {
    fn from(document: Document) -> Self {
        match document.encode() {
            Cow::Borrowed(_) => document.text.into_bytes(),
            Cow::Owned(bytes) => bytes,
        }
    }
}

fn push_escapes(text: &mut String, bytes: &[u8]) {
    for byte in bytes {
        text.push(char::from_u32(ESCAPE_BASE + u32::from(*byte)).expect("every escape is a character"));
    }
}

/// Returns the byte that `character` stands for, if it is an escape. ASCII is valid UTF-8 and has no escapes.
fn escaped_byte(character: char) -> Option<u8> {
    let offset = u32::from(character).checked_sub(ESCAPE_BASE)?;
    u8::try_from(offset).ok().filter(|byte| !byte.is_ascii())
}

fn may_hold_escapes(bytes: &[u8]) -> bool {
    memchr::memchr(ESCAPE_FIRST_BYTE, bytes).is_some()
}

/// Makes text of any bytes, such that `encode_lossless` gives the same bytes back.
pub fn decode_lossless(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !may_hold_escapes(bytes)
    {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if escaped_byte(character).is_some() {
                // A real character that looks like an escape would come back as one byte, so it is escaped too.
                push_escapes(&mut text, character.to_string().as_bytes());
            } else {
                text.push(character);
            }
        }
        push_escapes(&mut text, chunk.invalid());
    }
    Cow::Owned(text)
}

pub fn encode_lossless(text: &str) -> Cow<'_, [u8]> {
    if !may_hold_escapes(text.as_bytes()) {
        return Cow::Borrowed(text.as_bytes());
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Cow::Owned(bytes)
}

/// Prepares text for people and prompts, by reading the bytes that were not UTF-8 as Windows-1252.
pub fn readable(text: &str) -> Cow<'_, str> {
    if !may_hold_escapes(text.as_bytes()) {
        return Cow::Borrowed(text);
    }
    text.chars().map(|character| escaped_byte(character).map_or(character, read_as_windows_1252)).collect()
}

fn read_as_windows_1252(byte: u8) -> char {
    let bytes = [byte];
    let (text, _) = WINDOWS_1252.decode_without_bom_handling(&bytes);
    // The five bytes that Windows-1252 leaves undefined decode to control characters, which nobody would see.
    text.chars().find(|character| !character.is_control()).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Does what `readable` does, and also turns every line ending into `\n`.
pub fn readable_lines(text: &str) -> String {
    readable(text).replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::{Document, decode_lossless, encode_lossless, readable};

    #[test]
    fn each_encoding_is_read_and_written_back() {
        let files: [&[u8]; 4] = [
            b"a\xf0\x9f\x98\x81",
            b"\xef\xbb\xbfa\xf0\x9f\x98\x81",
            b"\xff\xfea\0\x3d\xd8\x01\xde",
            b"\xfe\xff\0a\xd8\x3d\xde\x01",
        ];
        for bytes in files {
            let document = Document::decode(bytes.to_vec()).unwrap();
            assert_eq!(document.text, "a😁", "{bytes:x?}");
            assert_eq!(document.encode(), bytes);
        }
    }

    #[test]
    fn a_second_bom_is_part_of_the_text() {
        let files: [&[u8]; 2] = [b"\xef\xbb\xbf\xef\xbb\xbfa", b"\xff\xfe\xff\xfea\0"];
        for bytes in files {
            assert_eq!(Document::decode(bytes.to_vec()).unwrap().text, "\u{feff}a");
        }
    }

    #[test]
    fn utf16_that_ends_early_or_has_a_lone_surrogate_is_refused() {
        let files: [&[u8]; 3] = [b"\xff\xfea\0b", b"\xff\xfe\x3d\xd8", b"\xfe\xff\0a\xde\x01\0b"];
        for bytes in files {
            assert_eq!(Document::decode(bytes.to_vec()).unwrap_err(), "it starts as UTF-16 but does not go on so");
        }
    }

    #[test]
    fn nul_bytes_are_refused() {
        let files: [&[u8]; 3] = [b"ab\0c", b"a\0\x3d\xd8\x01\xde", b"\0a\xd8\x3d\xde\x01"];
        for bytes in files {
            let error = Document::decode(bytes.to_vec()).unwrap_err();
            assert_eq!(error, "it holds NUL bytes, so it is not text, or it is UTF-16 without a byte-order mark");
        }
    }

    #[test]
    fn the_escapes_that_stored_state_holds_keep_their_meaning() {
        let cases: [(&[u8], &str); 4] = [
            (b"a\x80\xff", "a\u{10ff80}\u{10ffff}"),
            (b"\xe2\x82a", "\u{10ffe2}\u{10ff82}a"),
            ("\u{10ff80}".as_bytes(), "\u{10fff4}\u{10ff8f}\u{10ffbe}\u{10ff80}"),
            ("\u{10ff7f}".as_bytes(), "\u{10ff7f}"),
        ];
        for (bytes, text) in cases {
            assert_eq!(decode_lossless(bytes), text);
            assert_eq!(encode_lossless(text), bytes);
        }
    }

    #[test]
    fn bytes_that_windows_1252_leaves_undefined_stay_visible() {
        assert_eq!(readable(&decode_lossless(b"\x81\x8d\x8f\x90\x9d")), "\u{fffd}".repeat(5));
    }

    #[test]
    fn windows_1252_reads_well_and_keeps_its_bytes() {
        let bytes = b"caf\xe9 \x96 \x80";
        let document = Document::decode(bytes.to_vec()).unwrap();
        assert_eq!(readable(&document.text), "café – €");
        assert_eq!(*document.encode(), *bytes);
    }

    #[test]
    fn a_real_private_use_character_survives() {
        let bytes = "a\u{10ff80}b".as_bytes();
        assert_eq!(Document::decode(bytes.to_vec()).unwrap().encode(), bytes);
    }
}
