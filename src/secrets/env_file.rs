//! Files of variables, such as `.env`.
//!
//! A value is wanted as it is written, since that is what gets copied. A loader such as dotenvy would expand a `$` in a
//! password, and lose the rest of the file to a lone quote in one.

use crate::formats::pattern;

/// Whether a file of this name holds variables with real values, which a template such as `.env.example` does not.
pub fn is_named(file_name: &str) -> bool {
    pattern!(r"^\.env(?:$|[._-])|\.env$|^\.(?:envrc|flaskenv|dev\.vars)$").is_match(file_name)
        && !pattern!(r"example|sample|template|\.dist$").is_match(file_name)
}

/// Yields each variable's name and value. A line that sets none is passed over.
pub fn variables(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let assignment = pattern!(
        r#"(?mRx) ^[\ \t]* (?:export[\ \t]+)? ([A-Za-z0-9_.-]+) [\ \t]* [=:] [\ \t]*
           (?: "((?:\\.|[^"\\])*)" | '([^']*)' | (.*?) ) ;? (?:[\ \t]+\#.*)? [\ \t]* $"#
    );
    assignment.captures_iter(text).filter_map(|groups| {
        let value = groups.iter().skip(2).flatten().next()?;
        Some((groups.get(1)?.as_str(), value.as_str()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_people_write_them() {
        let text = "# A=1\nexport B = two # note\nC=\"a # b\"\nnonsense\nD=it's$x#y\n  E='one\ntwo'\nF=\nG: last";
        for ending in ["\n", "\r\n"] {
            let (text, two_lines) = (text.replace('\n', ending), format!("one{ending}two"));
            let expected =
                [("B", "two"), ("C", "a # b"), ("D", "it's$x#y"), ("E", &two_lines), ("F", ""), ("G", "last")];
            assert_eq!(variables(&text).collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn a_template_holds_no_real_values() {
        assert!([".env", ".env.local", "prod.env", ".envrc"].into_iter().all(is_named));
        assert!(![".env.example", ".environment", "env.rs"].into_iter().any(is_named));
    }
}
