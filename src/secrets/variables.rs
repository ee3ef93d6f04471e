//! Which variables hold a secret, by their name and their value.

use super::forms;
use crate::formats::pattern;

/// The part of a variable's value that is a secret, if any is.
pub fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let name = name.to_ascii_uppercase();
    let value = value.trim();
    let password = url_password(value);
    let is_secret = names_a_credential(&name)
        || (mentions_a_credential(&name) && password.is_none() && !is_setting(value))
        || forms::tokens_in(value).any(|(_, place)| place.len() == value.len());
    let token = || forms::tokens_in(value).next().map(|(_, place)| &value[place]);
    is_secret.then_some(value).or(password).or_else(token).filter(|secret| !is_stock_value(secret))
}

/// Whether the name says that the value is a credential, as `DB_PASSWORD` does and `PASSWORD_HASHER` does not.
pub fn names_a_credential(name: &str) -> bool {
    let ends_as_one = pattern!(
        r"(?x-u)(?: TOKEN | SECRET | PASSWORD | PASSWD | PASSPHRASE | WEBHOOK(?:_URL)? | (?:API|SECRET|ACCESS|PRIVATE)_?KEY
              | (?:^|_)(?:PASS|PAT|DSN) | _PWD ) (?:_?[0-9]+ | _(?:BASE|DEV|TEST|STAGING|PROD|PRODUCTION))? $"
    );
    // Bundler names a login after its host, as in `BUNDLE_GEMS__EXAMPLE__COM`.
    let is_bundlers = name.strip_prefix("BUNDLE_").and_then(|rest| rest.split_once("__"));
    ends_as_one.is_match(name)
        || is_bundlers.is_some_and(|(first, _)| !["BUILD", "GEM", "LOCAL", "MIRROR"].contains(&first))
}

/// Such a variable may as well hold a setting, as `AUTH_BACKEND` does, so its value decides.
fn mentions_a_credential(name: &str) -> bool {
    // The short ones also occur inside harmless words, such as `AUTHOR` and `PATH`.
    let mentions = pattern!(
        r"TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|APIKEY|WEBHOOK|(?:^|_)(?:KEY|PASS|AUTH|PAT|DSN|COOKIE)(?:_|$)"
    );
    let is_harmless = pattern!(r"^GIT_CONFIG_KEY|(?:^|_)(?:PUBLIC|PUBLISHABLE)_|_(?:FILE|PATH|DIR|SOCK|TOKENS)$");
    mentions.is_match(name) && !is_harmless.is_match(name)
}

/// A path, or words and short numbers: `database`, `django.contrib.auth`, `HS256`, `http://localhost:3000/login`.
fn is_setting(value: &str) -> bool {
    let is_word = pattern!(r"^(?:(?:[a-z]{1,15}|[A-Z]{1,15}|(?:[A-Z][a-z]{2,14})+)[0-9]{0,3}|[0-9]{0,10})$");
    let is_path = pattern!(r"^(?:~|\.\.?)?/[a-z.][A-Za-z0-9._-]*/[A-Za-z0-9./_-]*$");
    is_path.is_match(value) || value.split(['.', '_', '-', '/', ':', ',', ' ']).all(|part| is_word.is_match(part))
}

/// Switches, the passwords of development set-ups, and references to a value that is kept elsewhere.
fn is_stock_value(value: &str) -> bool {
    const WORDS: [&str; 11] =
        ["", "0", "1", "true", "false", "password", "postgres", "changeme", "localhost", "development", "disabled"];
    WORDS.iter().any(|word| value.eq_ignore_ascii_case(word))
        || pattern!(r"^\$(?:[A-Z_][A-Z0-9_]*|\{.*\}|\(.*\))$").is_match(value)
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
    use super::secret_in;

    #[test]
    fn a_credential_is_known_by_its_name_or_by_a_value_that_is_no_setting() {
        for (name, value) in [
            ("DB_PASSWORD", "correct-horse"),
            ("db_password_prod", "swordfish"),
            ("MYSQL_PWD", "abc123"),
            ("STRIPE_SECRET_KEY", "made-up"),
            ("SLACK_WEBHOOK_URL", "https://hooks.test/room"),
            ("SIGNING_KEY", "9f8e7d6c5b4a"),
            ("COMPOSER_AUTH", r#"{"bearer": {"a.test": "x"}}"#),
            ("BUNDLE_GEMS__EXAMPLE__COM", "me:made-up"),
            ("ANYTHING", &format!("ghp_{}", "a1B2".repeat(9))),
        ] {
            assert_eq!(secret_in(name, value), Some(value), "{name}");
        }
        assert_eq!(secret_in("DATABASE_URL", "postgres://app:hunter2@db/x"), Some("hunter2"));
    }

    #[test]
    fn a_setting_is_no_secret() {
        for (name, value) in [
            ("AUTH_BACKEND", "database"),
            ("AUTH_BACKEND", "django.contrib.auth.backends.ModelBackend"),
            ("NEXT_AUTH_URL", "http://localhost:3000/oauth2"),
            ("TOKEN_LIFETIME", "86400000"),
            ("PASSWORD_HASHER", "argon2"),
            ("SORT_KEY", "created_at"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/key-4f9a.json"),
            ("STRIPE_PUBLISHABLE_KEY", "pk_9f8e7d6c5b4a"),
            ("PGPASSWORD", "postgres"),
            ("USE_TOKEN", "true"),
            ("DATABASE_URL", "postgres://app:${DB_PASSWORD}@db/x"),
            ("BUNDLE_BUILD__PG", "--with-pg-config=/opt/pg"),
            ("GIT_AUTHOR_NAME", "Somebody Long"),
            ("PWD", "/home/me"),
        ] {
            assert_eq!(secret_in(name, value), None, "{name}");
        }
    }
}
