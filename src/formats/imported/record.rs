//! One object of a JSON export, with the line on which it starts.

use serde_json::Value;

use crate::formats::pattern;
use crate::formats::plain_text::{clip, one_line};
use crate::formats::plan::Mistake;

/// One object of a JSON array, or of JSON Lines.
pub(super) struct Record {
    /// The line on which it starts, or the array that holds it does.
    line: usize,
    pub(super) is_in_array: bool,
    pub(super) value: Value,
}

/// Returns `None` for text that does not start with plain JSON, since a plan may be Markdown or have comments.
pub(super) fn json_records(text: &str) -> Option<Result<Vec<Record>, Mistake>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    // Read as a plan, which may be looser JSON, issues would lose their text and their source.
    let looks_like_issues =
        pattern!(r#"^(?:\s*//.*)*\s*[\[{][^`]*?"(?:number|issue_type|depends_on_id)"\s*:"#).is_match(text);
    let mut records = Vec::new();
    let mut line = 1;
    let mut counted_to = 0;
    loop {
        let start = text.len() - text[values.byte_offset()..].trim_start().len();
        line += text[counted_to..start].matches('\n').count();
        counted_to = start;
        match values.next() {
            None => return Some(Ok(records)),
            Some(Ok(Value::Array(array))) => {
                records.extend(array.into_iter().map(|value| Record { line, is_in_array: true, value }));
            }
            Some(Ok(value @ Value::Object(_))) => records.push(Record { line, is_in_array: false, value }),
            Some(Err(error))
                if looks_like_issues || records.iter().any(|record| record.value.get("title").is_some()) =>
            {
                let problem = format!("this is not JSON: {error}");
                return Some(Err(Mistake {
                    line: error.line(),
                    problem,
                    fix: "mend the line, or export the file again",
                }));
            }
            Some(_) => return None,
        }
    }
}

impl Record {
    /// `place` is counted from 0.
    pub(super) fn decode<T: serde::de::DeserializeOwned>(self, place: usize, fix: &'static str) -> Result<T, Mistake> {
        serde_path_to_error::deserialize(self.value).map_err(|error| Mistake {
            line: self.line,
            problem: format!("issue {} of the file: {}", place + 1, clip(&one_line(&error.to_string()), 200)),
            fix,
        })
    }
}
