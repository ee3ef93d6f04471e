//! What a secret is: the value of a variable that holds one, or a token of a well-known form.
//!
//! The masker, the check before a commit and the sandbox all ask here.

pub mod credentials;
pub mod env_file;
mod forms;
mod variables;

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use globset::GlobSet;
use serde_json::Value;

pub use self::variables::secret_in;
use crate::formats::pattern;

const MASK: &str = "***";
/// A shorter value occurs by chance, so masking it would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Secrets {
    values: Vec<Secret>,
    /// The files of the repository that may hold a secret.
    pub allowed_files: GlobSet,
}

#[derive(Clone, Debug)]
struct Secret {
    value: String,
    /// The variable or the setting that holds it.
    holder: String,
}

/// A secret that a text holds.
pub struct Leak {
    pub value: String,
    /// What it is, in words that do not give it away.
    pub what: String,
    pub line: usize,
}

impl Secrets {
    /// Where there is a repository, `Git::secrets` knows those of its `.env` files too.
    pub fn from_environment() -> Self {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self::from_variables(variables)
    }

    fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in variables {
            secrets.add(&name, secret_in(&name, &value).unwrap_or_default());
        }
        secrets
    }

    pub fn add_env_file(&mut self, path: &str, text: &str) {
        for (name, value) in env_file::variables(text) {
            self.add(&format!("{name} in {path}"), secret_in(name, value).unwrap_or_default());
        }
    }

    /// Output is read by the line, so each line of a key is a secret of its own, apart from those that frame every key.
    pub fn add(&mut self, holder: &str, value: &str) {
        let lines = value.lines().flat_map(|line| line.split("\\n")).map(str::trim);
        for line in lines.filter(|line| line.len() >= SHORTEST_SECRET && !line.starts_with("-----")) {
            // Engines print JSON, where the secret appears with its quotes and backslashes escaped.
            let json = Value::from(line).to_string();
            for value in [line, &json[1..json.len() - 1]] {
                if self.values.iter().all(|known| known.value != value) {
                    self.values.push(Secret { value: value.to_owned(), holder: holder.to_owned() });
                }
            }
        }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let values = self.values.iter().flat_map(|secret| places_of(&secret.value, text));
        covered(text, values.chain(forms::tokens_in(text).map(|(_, place)| place)).collect())
    }

    /// The secrets that `after` holds and `before` does not. A password that is a plain word is none of them, since
    /// honest work has that word too.
    pub fn added(&self, before: &str, after: &str) -> Vec<Leak> {
        let is_plain_word = |value: &str| pattern!(r"^(?:[A-Za-z][a-z]{0,14}|[A-Z]{1,15})$").is_match(value);
        let mut places: Vec<(String, Range<usize>)> = Vec::new();
        for Secret { value, holder } in &self.values {
            let first = places_of(value, after).next().filter(|_| !is_plain_word(value));
            places.extend(first.map(|place| (format!("the value of {holder}"), place)));
        }
        places.extend(forms::tokens_in(after).map(|(name, place)| (name.to_owned(), place)));
        places.sort_by_key(|(_, place)| place.start);

        let mut seen = HashSet::new();
        let mut leaks = Vec::new();
        let (mut line, mut counted_to) = (1, 0);
        for (what, place) in places {
            line += after[counted_to..place.start].matches('\n').count();
            counted_to = place.start;
            let value = &after[place];
            if seen.insert(value) && !before.contains(value) {
                leaks.push(Leak { value: value.to_owned(), what, line });
            }
        }
        leaks
    }

    /// Masks every string in a JSON value, and says whether any held a secret.
    pub fn mask_json(&self, value: &mut Value) -> bool {
        let mut held_a_secret = false;
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.mask(text) {
                    *text = masked;
                    held_a_secret = true;
                }
            }
            Value::Array(items) => {
                for item in items {
                    held_a_secret |= self.mask_json(item);
                }
            }
            Value::Object(map) => {
                for item in map.values_mut() {
                    held_a_secret |= self.mask_json(item);
                }
            }
            _ => {}
        }
        held_a_secret
    }
}

/// The text with just these secrets masked.
pub fn without<'a>(text: &'a str, leaks: &[Leak]) -> Cow<'a, str> {
    covered(text, leaks.iter().flat_map(|leak| places_of(&leak.value, text)).collect())
}

fn places_of(value: &str, text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memmem::find_iter(text.as_bytes(), value).map(|at| at..at + value.len())
}

/// Secrets that overlap get one mask, so that no part of either is left.
fn covered(text: &str, mut places: Vec<Range<usize>>) -> Cow<'_, str> {
    if places.is_empty() {
        return Cow::Borrowed(text);
    }
    places.sort_by_key(|place| place.start);
    let mut masked = String::new();
    let mut done = 0;
    for place in places {
        if place.start >= done {
            masked.extend([&text[done..place.start], MASK]);
        }
        done = done.max(place.end);
    }
    Cow::Owned(masked + &text[done..])
}

#[cfg(test)]
mod tests {
    use super::Secrets;

    #[test]
    fn masks_secrets_and_leaves_settings() {
        let variables = [
            ("MY_API_KEY", "sk-123456789"),
            ("DATABASE_URL", "postgres://app:hunter2hunter2@db/x"),
            ("GIT_AUTHOR_NAME", "Somebody Long"),
            ("USE_TOKEN", "true"),
        ];
        let secrets = Secrets::from_variables(variables.map(|(name, value)| (name.into(), value.into())));
        assert_eq!(secrets.mask("sk-123456789 hunter2hunter2 Somebody Long true"), "*** *** Somebody Long true");
    }

    #[test]
    fn a_secret_inside_another_leaves_no_part_of_it() {
        let token = format!("ghp_{}", "a1B2".repeat(9));
        let secrets = Secrets::from_variables([("A_TOKEN".into(), "B2a1B2a1".into())]);
        assert_eq!(secrets.mask(&format!("<{token}>")), "<***>");
    }

    #[test]
    fn a_private_key_is_masked_to_its_last_line() {
        let (first, last) = (format!("-----BEGIN {} KEY-----", "PRIVATE"), "-----END PRIVATE KEY-----");
        let line = "b3BlbnNzaC1r".repeat(5);
        for gap in ["\n", "\r\n", "\\n", "\\n\" +\n  \""] {
            let key = [&first, &line, &line, "c2g=", last].join(gap);
            assert_eq!(Secrets::default().mask(&key), [&first, "***", last].join(gap));
        }
    }

    fn added(before: &str, after: &str) -> Vec<String> {
        let variables = [("DEPLOY_TOKEN", "d3pl0y-t0k3n"), ("DB_PASSWORD", "insecure")];
        let secrets = Secrets::from_variables(variables.map(|(name, value)| (name.into(), value.into())));
        secrets.added(before, after).iter().map(|leak| format!("{}: {}", leak.line, leak.what)).collect()
    }

    #[test]
    fn finds_what_a_change_adds_and_names_it_without_its_value() {
        assert_eq!(added("", "a\nkey = d3pl0y-t0k3n"), ["2: the value of DEPLOY_TOKEN"]);
        assert_eq!(added("d3pl0y-t0k3n", "a\nd3pl0y-t0k3n"), [""; 0]);
        assert_eq!(added("", "an insecure default"), [""; 0]);
    }

    #[test]
    fn knows_tokens_by_their_form() {
        let forms = [
            ("AKIA", 16, "an AWS access key"),
            ("ghp_", 36, "a GitHub token"),
            ("github_pat_", 82, "a GitHub token"),
            ("glpat-", 20, "a GitLab token"),
            ("xoxb-1234567890-", 24, "a Slack token"),
            ("sk_live_", 24, "a Stripe key"),
            ("sk-ant-api03-", 95, "an Anthropic key"),
            ("sk-proj-", 100, "an OpenAI key"),
            ("AIza", 35, "a Google API key"),
            ("npm_", 36, "an npm token"),
            ("pypi-AgE", 150, "a PyPI token"),
            ("hf_", 34, "a Hugging Face token"),
        ];
        for (prefix, length, name) in forms {
            let line = format!("key = \"{prefix}{}\"", &"ABCDEFG".repeat(30)[..length]);
            assert_eq!(added("", &line), [format!("1: {name}")]);
            assert_eq!(Secrets::default().mask(&line), "key = \"***\"");
            assert_eq!(added("", &format!("{prefix}{}", "X".repeat(length))), [""; 0]);
        }
    }

    #[test]
    fn a_private_key_counts_only_with_its_body() {
        let header = format!("-----BEGIN OPENSSH {} KEY-----", "PRIVATE");
        let body = "b3BlbnNzaC1r".repeat(5);
        assert_eq!(added("", &format!("{header}\n{body}\n")), ["2: a private key"]);
        assert_eq!(added("", &format!("\"{header}\\n{body}\"")), ["1: a private key"]);
        assert_eq!(added("", &format!("if text.starts_with(\"{header}\") {{ parse(text) }}")), [""; 0]);
    }
}
