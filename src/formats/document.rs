//! A text file in whatever encoding it was saved, which can be written back byte for byte.

use std::borrow::Cow;

/// Bytes that are not UTF-8 travel as the last 128 private-use characters.
const ESCAPE_BASE: u32 = 0x10ff00;
const WINDOWS_1252_HIGH: &str = "€\u{fffd}‚ƒ„…†‡ˆ‰Š‹Œ\u{fffd}Ž\u{fffd}\u{fffd}‘’“”•–—˜™š›œ\u{fffd}žŸ";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub text: String,
    encoding: Encoding,
    bom: bool,
}

impl Document {
    /// Plain UTF-8, the usual case, is not copied here or in `encode`.
    pub fn decode(bytes: Vec<u8>) -> Result<Self, String> {
        let (encoding, bom_length) = match bytes[..] {
            [0xef, 0xbb, 0xbf, ..] => (Encoding::Utf8, 3),
            [0xff, 0xfe, ..] => (Encoding::Utf16Le, 2),
            [0xfe, 0xff, ..] => (Encoding::Utf16Be, 2),
            [1..=255, 0, ..] => (Encoding::Utf16Le, 0),
            [0, 1..=255, ..] => (Encoding::Utf16Be, 0),
            _ => (Encoding::Utf8, 0),
        };
        let body = &bytes[bom_length..];
        let text = match encoding {
            Encoding::Utf8 if bom_length == 0 && !may_hold_escapes(body) => {
                String::from_utf8(bytes).unwrap_or_else(|invalid| decode_lossless(invalid.as_bytes()).into_owned())
            }
            Encoding::Utf8 => decode_lossless(body).into_owned(),
            Encoding::Utf16Le => decode_utf16(body, u16::from_le_bytes)?,
            Encoding::Utf16Be => decode_utf16(body, u16::from_be_bytes)?,
        };
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Err("it holds NUL bytes, so it is not text or it mixes encodings".into());
        }
        Ok(Self { text, encoding, bom: bom_length > 0 })
    }

    /// For an earlier version of a file, where one that was missing or not text counts as empty.
    pub fn or_empty(bytes: Option<Vec<u8>>) -> Self {
        bytes.and_then(|bytes| Self::decode(bytes).ok()).unwrap_or_default()
    }

    pub fn encode(&self) -> Cow<'_, [u8]> {
        let bom = if self.bom { "\u{feff}" } else { "" };
        let units = || bom.encode_utf16().chain(self.text.encode_utf16());
        match self.encoding {
            Encoding::Utf8 if !self.bom => encode_lossless(&self.text),
            Encoding::Utf8 => [bom.as_bytes(), &encode_lossless(&self.text)].concat().into(),
            Encoding::Utf16Le => units().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => units().flat_map(u16::to_be_bytes).collect(),
        }
    }

    /// Other text in the same encoding.
    pub fn with_text(&self, text: String) -> Self {
        Self { text, encoding: self.encoding, bom: self.bom }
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

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks::<2>();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().filter(|_| rest.is_empty()).ok_or_else(|| "it starts as UTF-16 but does not go on so".into())
}

fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPE_BASE)?).ok().filter(|byte| *byte >= 0x80)
}

fn may_hold_escapes(bytes: &[u8]) -> bool {
    memchr::memchr(0xf4, bytes).is_some()
}

/// Text from any bytes, such that `encode_lossless` gives the same bytes back.
pub fn decode_lossless(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !may_hold_escapes(bytes)
    {
        return Cow::Borrowed(text);
    }
    let escape = |byte: &u8| char::from_u32(ESCAPE_BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                Some(_) => text.extend(character.to_string().as_bytes().iter().filter_map(escape)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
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

/// For people and prompts: bytes that were not UTF-8 are read as Windows-1252.
pub fn readable(text: &str) -> Cow<'_, str> {
    if !may_hold_escapes(text.as_bytes()) {
        return Cow::Borrowed(text);
    }
    let read = |byte: u8| WINDOWS_1252_HIGH.chars().nth(usize::from(byte - 0x80)).unwrap_or(char::from(byte));
    text.chars().map(|character| escaped_byte(character).map_or(character, read)).collect()
}

/// The same, with every line ending as `\n`.
pub fn readable_lines(text: &str) -> String {
    readable(text).replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::{Document, readable};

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
