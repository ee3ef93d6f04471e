//! The YAML at the top of a Markdown file, as far as it holds words and lists of words.

use std::collections::HashMap;

use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use crate::formats::pattern;
use crate::formats::plan::Mistake;

/// Splits a text into its front matter and the rest. The former keeps its opening lines, so that line numbers agree.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let opening = pattern!(r"^[\s\u{feff}]*---[ \t]*\n").find(text)?;
    let closing = pattern!(r"(?m)^---[ \t]*$").find_at(text, opening.end())?;
    Some((&text[..closing.start()], &text[closing.end()..]))
}

/// The values of each top-level key, as they are written: the id `1.10` is not the number 1.1.
pub(super) struct Fields(HashMap<String, Vec<String>>);

impl Fields {
    /// Aliases are not followed, so a small text cannot grow.
    pub fn parse(yaml: &str) -> Result<Self, Mistake> {
        // Backlog.md accepts `assignee: @name`, which is not YAML.
        let yaml = pattern!(r"(?m)^(assignee|reporter):.*@.*").replace_all(yaml, "$1:");
        let mut parser = Parser::new_from_str(&yaml);
        let mut fields: HashMap<String, Vec<String>> = HashMap::new();
        let (mut key, mut depth) = (None, 0);
        loop {
            let (event, _) = parser.next_token().map_err(|error| Mistake {
                line: error.marker().line(),
                problem: format!("this is not YAML: {}", error.info()),
                fix: "mend the line; a value that holds a colon needs quotes",
            })?;
            match (event, &key) {
                (Event::StreamEnd, _) => return Ok(Self(fields)),
                (Event::MappingStart(..) | Event::SequenceStart(..), _) => depth += 1,
                (Event::MappingEnd | Event::SequenceEnd, _) => depth -= 1,
                (Event::Scalar(name, ..), None) if depth == 1 => {
                    key = Some(name.to_lowercase());
                    continue;
                }
                (Event::Scalar(value, style, ..), Some(key)) if depth <= 2 => {
                    let is_null = style == TScalarStyle::Plain && matches!(&*value, "~" | "null");
                    let value = Some(value.trim().to_owned()).filter(|value| !is_null && !value.is_empty());
                    fields.entry(String::clone(key)).or_default().extend(value);
                }
                _ => {}
            }
            if depth <= 1 {
                key = None;
            }
        }
    }

    pub fn list(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.list(key).first().map(String::as_str)
    }
}
