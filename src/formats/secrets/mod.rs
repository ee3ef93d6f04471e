//! Finds and masks secrets: the values of secret-looking environment variables, and well-known forms of token.

mod forms;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

const MASK: &str = "***";
/// Shorter values are switches and counts, and masking them would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

/// The values to mask. The longest comes first, so that a secret which contains another is masked whole.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Vec<Secret>);

#[derive(Clone, Debug)]
struct Secret {
    value: String,
    /// The variable or the setting that holds it.
    holder: String,
}

/// A secret that a text holds.
pub struct Leak<'a> {
    pub value: &'a str,
    /// What it is, in words that do not give it away.
    pub what: String,
    pub line: usize,
}

impl Secrets {
    pub fn from_environment() -> Self {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self::from_variables(variables)
    }

    fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in variables {
            if names_a_secret(&name) {
                secrets.add(&name, &value);
            } else if let Some(password) = url_password(&value) {
                secrets.add(&name, password);
            }
        }
        secrets
    }

    /// Output is read by the line, so each line of a key file is a secret of its own.
    pub fn add(&mut self, holder: &str, value: &str) {
        for line in value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET) {
            self.0.push(Secret { value: line.to_owned(), holder: holder.to_owned() });
            // Engines print JSON, where the secret appears with its quotes and backslashes escaped.
            let json = Value::from(line).to_string();
            self.0.push(Secret { value: json[1..json.len() - 1].to_owned(), holder: holder.to_owned() });
        }
        self.0.sort_by(|left, right| right.value.len().cmp(&left.value.len()).then(left.value.cmp(&right.value)));
        self.0.dedup_by(|left, right| left.value == right.value);
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &self.0 {
            if text.contains(&secret.value) {
                text = Cow::Owned(text.replace(&secret.value, MASK));
            }
        }
        let tokens: Vec<_> = forms::tokens_in(&text).collect();
        for (_, place) in tokens.into_iter().rev() {
            text.to_mut().replace_range(place, MASK);
        }
        text
    }

    /// The secrets that `after` holds and `before` does not.
    pub fn added<'a>(&self, before: &str, after: &'a str) -> Vec<Leak<'a>> {
        let mut places: Vec<(String, Range<usize>)> = Vec::new();
        for Secret { value, holder } in self.0.iter().filter(|secret| !is_stock_value(&secret.value)) {
            places.extend(after.find(value).map(|at| (format!("the value of {holder}"), at..at + value.len())));
        }
        places.extend(forms::tokens_in(after).map(|(name, place)| (name.to_owned(), place)));
        let mut leaks: Vec<Leak<'_>> = Vec::new();
        for (what, place) in places {
            let value = &after[place.clone()];
            if !before.contains(value) && leaks.iter().all(|leak| leak.value != value) {
                leaks.push(Leak { value, what, line: after[..place.start].matches('\n').count() + 1 });
            }
        }
        leaks
    }

    /// `after` with those secrets masked.
    pub fn mask_added(&self, before: &str, after: &str) -> String {
        self.added(before, after).iter().fold(after.to_owned(), |text, leak| text.replace(leak.value, MASK))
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

fn names_a_secret(name: &str) -> bool {
    const ANYWHERE: [&str; 8] =
        ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "WEBHOOK"];
    // These also occur inside harmless words, such as `AUTHOR` and `PATH`.
    const WHOLE_WORDS: [&str; 6] = ["KEY", "PASS", "AUTH", "PAT", "DSN", "COOKIE"];
    // A name that ends in one of these holds a location or a count.
    const HARMLESS_ENDINGS: [&str; 5] = ["FILE", "PATH", "DIR", "SOCK", "TOKENS"];

    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split('_').collect();
    if name.starts_with("GIT_CONFIG_KEY") || words.last().is_some_and(|last| HARMLESS_ENDINGS.contains(last)) {
        return false;
    }
    words.iter().any(|word| WHOLE_WORDS.contains(word)) || ANYWHERE.iter().any(|part| name.contains(part))
}

/// Development set-ups use these as passwords, and honest code has them as words. A key's first line is in every key.
fn is_stock_value(value: &str) -> bool {
    const WORDS: [&str; 6] = ["password", "postgres", "changeme", "localhost", "development", "disabled"];
    WORDS.iter().any(|word| value.eq_ignore_ascii_case(word)) || value.starts_with("-----")
}

fn url_password(value: &str) -> Option<&str> {
    let (_scheme, rest) = value.split_once("://")?;
    let authority = rest.split('/').next()?;
    let (login, _host) = authority.rsplit_once('@')?;
    let (_user, password) = login.split_once(':')?;
    Some(password)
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

    fn added(before: &str, after: &str) -> Vec<String> {
        let variables = [("DEPLOY_TOKEN", "d3pl0y-t0k3n"), ("PGPASSWORD", "postgres")];
        let secrets = Secrets::from_variables(variables.map(|(name, value)| (name.into(), value.into())));
        secrets.added(before, after).iter().map(|leak| format!("{}: {}", leak.line, leak.what)).collect()
    }

    #[test]
    fn finds_what_a_change_adds_and_names_it_without_its_value() {
        assert_eq!(added("", "a\nkey = d3pl0y-t0k3n"), ["2: the value of DEPLOY_TOKEN"]);
        assert_eq!(added("d3pl0y-t0k3n", "a\nd3pl0y-t0k3n"), [""; 0]);
        assert_eq!(added("", "image: postgres"), [""; 0]);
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
