//! Masks the values of secret-looking environment variables.

use std::borrow::Cow;

use serde_json::Value;

const MASK: &str = "***";
/// Shorter values are switches and counts, and masking them would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

/// The values to mask. The longest comes first, so that a secret which contains another is masked whole.
#[derive(Clone, Debug, Default)]
pub struct Secrets(Vec<String>);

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
                secrets.add(&value);
            } else if let Some(password) = url_password(&value) {
                secrets.add(password);
            }
        }
        secrets
    }

    /// Output is read by the line, so each line of a key file is a secret of its own.
    pub fn add(&mut self, value: &str) {
        for line in value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET) {
            self.0.push(line.to_owned());
            // Engines print JSON, where the secret appears with its quotes and backslashes escaped.
            let json = Value::from(line).to_string();
            self.0.push(json[1..json.len() - 1].to_owned());
        }
        self.0.sort_by(|left, right| right.len().cmp(&left.len()).then(left.cmp(right)));
        self.0.dedup();
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let mut text = Cow::Borrowed(text);
        for secret in &self.0 {
            if text.contains(secret) {
                text = Cow::Owned(text.replace(secret, MASK));
            }
        }
        text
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
}
