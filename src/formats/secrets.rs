//! Masks the values of secret-looking environment variables.

use std::borrow::Cow;

const MASK: &str = "***";
/// Shorter values are switches and counts, and masking them would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn from_environment() -> Self {
        Self::from_variables(
            std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?))),
        )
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
            let quoted = serde_json::Value::from(line).to_string();
            self.0.extend([line.to_owned(), quoted[1..quoted.len() - 1].to_owned()]);
        }
        self.0.sort_by(|left, right| right.len().cmp(&left.len()).then(left.cmp(right)));
        self.0.dedup();
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.0.iter().fold(Cow::Borrowed(text), |text, secret| {
            if text.contains(secret.as_str()) { Cow::Owned(text.replace(secret.as_str(), MASK)) } else { text }
        })
    }

    /// Masks every string in a JSON value, and says whether any held a secret.
    pub fn mask_json(&self, value: &mut serde_json::Value) -> bool {
        use serde_json::Value;
        match value {
            Value::String(text) => {
                let Cow::Owned(masked) = self.mask(text) else { return false };
                *text = masked;
                true
            }
            Value::Array(items) => items.iter_mut().filter_map(|item| self.mask_json(item).then_some(())).count() > 0,
            Value::Object(map) => map.values_mut().filter_map(|item| self.mask_json(item).then_some(())).count() > 0,
            _ => false,
        }
    }
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split('_').collect();
    let points_elsewhere = matches!(words.last(), Some(&("FILE" | "PATH" | "DIR" | "SOCK" | "TOKENS")));
    let has_part = ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "APIKEY", "WEBHOOK"];
    let has_word = words.iter().any(|word| matches!(*word, "KEY" | "PASS" | "AUTH" | "PAT" | "DSN" | "COOKIE"));
    !points_elsewhere
        && !name.starts_with("GIT_CONFIG_KEY")
        && (has_word || has_part.iter().any(|part| name.contains(part)))
}

fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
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
