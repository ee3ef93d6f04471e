//! Keeps an engine logged in: a token that it renews inside the sandbox is the one thing that leaves it.
//!
//! Renewing makes the old token worthless, so the new one must reach the user's file soon, for the other workers and
//! for the morning. Nothing but tokens and their expiry is taken, since such a file can also name commands and servers.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde_json::Value;

use super::Sandbox;
use crate::formats::pattern;
use crate::host::links::open_without_links;
use crate::host::spec::Kind;

const LARGEST_LOGIN: u64 = 1 << 20;

/// Takes over what agents of this kind have renewed. With `has_ended`, the next one starts from the user's file again.
pub fn keep(sandbox: &Sandbox, directory: &Path, kind: Kind, has_ended: bool) -> io::Result<()> {
    for login in sandbox.bubblewrap().iter().flat_map(|bubblewrap| &bubblewrap.logins) {
        let Some(copy) = sandbox.written_copy(directory, kind, login) else { continue };
        let Some(file) = open_without_links(&copy) else { continue };
        take_over(file, login)
            .map_err(|error| io::Error::other(format!("cannot keep the login in {}: {error}", login.display())))?;
        if has_ended {
            fs::remove_file(&copy)?;
        }
    }
    Ok(())
}

fn take_over(copy: File, login: &Path) -> io::Result<()> {
    let Ok(present) = fs::read(login) else { return Ok(()) };
    if copy.metadata()?.modified()? < fs::metadata(login)?.modified()? {
        return Ok(());
    }
    let renewed = serde_json::from_reader::<_, Value>(io::BufReader::new(copy.take(LARGEST_LOGIN)));
    let (Ok(renewed), Ok(before)) = (renewed, serde_json::from_slice::<Value>(&present)) else { return Ok(()) };
    let mut after = before.clone();
    take_tokens(&mut after, &renewed);
    if after == before {
        return Ok(());
    }
    // A running sandbox would go on seeing a file that had been replaced, so this is one write over the whole of it.
    let mut bytes = serde_json::to_vec_pretty(&after)?;
    bytes.resize(bytes.len().max(present.len()), b' ');
    File::options().write(true).open(login)?.write_all(&bytes)
}

fn take_tokens(login: &mut Value, renewed: &Value) {
    let is_token = pattern!(r"(?i)^(?:(?:access|refresh)(?:_?token)?|id_?token|last_?refresh|\w*expir\w*)$");
    let (Value::Object(login), Value::Object(renewed)) = (login, renewed) else { return };
    for (key, value) in renewed {
        if is_token.is_match(key) && (value.is_string() || value.is_number()) {
            login.insert(key.clone(), value.clone());
        } else if let Some(inner) = login.get_mut(key) {
            take_tokens(inner, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_tokens_and_their_expiry_leave_the_sandbox() {
        let mut login =
            json!({"one": {"type": "oauth", "access": "a", "refresh": "r", "expires": 1}, "two": {"key": "k"}});
        let renewed = json!({
            "one": {"type": "command", "access": "A", "refresh": "R", "expires": 2, "run": "x"},
            "two": {"key": "!x"},
            "three": {"accessToken": "t"},
        });
        take_tokens(&mut login, &renewed);
        assert_eq!(
            login,
            json!({"one": {"type": "oauth", "access": "A", "refresh": "R", "expires": 2}, "two": {"key": "k"}})
        );
    }
}
