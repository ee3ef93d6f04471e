//! Keeps an engine logged in: a token that it renews inside the sandbox is the one thing that leaves it.
//!
//! Renewing makes the old token worthless, so the new one must reach the user's file soon, for the other workers and
//! for the morning. Nothing but tokens and their expiry is taken, since such a file can also name commands and servers.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Mount, Sandbox};
use crate::formats::pattern;
use crate::host::links::{open_without_links, real_path};
use crate::host::os;
use crate::host::spec::{Kind, Needs};

const LARGEST_LOGIN: u64 = 1 << 20;

/// Gives an agent a copy of its own login, where a stand-in takes the place of the folder that holds it.
pub fn lend(sandbox: &Sandbox, directory: &Path, needs: &Needs) -> io::Result<()> {
    for login in logins(sandbox).filter(|login| needs.paths.contains(login) && login.is_file()) {
        if let Some(copy) = lent_copy(sandbox, directory, needs.kind, login) {
            // A loop that was killed may have left a token there.
            if let Some(left) = open_without_links(&copy) {
                take_over(&left, login)?;
            }
            copy_in(login, &copy)?;
        }
    }
    Ok(())
}

/// Takes over what agents of this kind have renewed. With `has_ended`, the next one starts from the user's file again.
pub fn keep(sandbox: &Sandbox, directory: &Path, kind: Kind, has_ended: bool) -> io::Result<()> {
    for login in logins(sandbox) {
        let lent = lent_copy(sandbox, directory, kind, login);
        let Some(copy) = lent.clone().or_else(|| sandbox.written_copy(directory, kind, login)) else { continue };
        let Some(file) = open_without_links(&copy) else { continue };
        take_over(&file, login)
            .map_err(|error| io::Error::other(format!("cannot keep the login in {}: {error}", login.display())))?;
        if has_ended {
            fs::remove_file(&copy)?;
        } else if lent.is_some() && is_outdated(&file, login)? {
            copy_in(login, &copy)?;
        }
    }
    Ok(())
}

fn logins(sandbox: &Sandbox) -> impl Iterator<Item = &PathBuf> {
    sandbox.bubblewrap().into_iter().flat_map(|bubblewrap| &bubblewrap.logins)
}

/// Where a stand-in has the login. The user's file may be a link, so its folder is asked for.
fn lent_copy(sandbox: &Sandbox, directory: &Path, kind: Kind, login: &Path) -> Option<PathBuf> {
    let folder = real_path(login.parent()?);
    let Mount::StandIn(_) = sandbox.bubblewrap()?.mounts.get(&folder)? else { return None };
    Some(sandbox.written_copy(directory, kind, &folder)?.join(login.file_name()?))
}

/// Whether another worker, or the user, has renewed the login since. An empty file only covers another engine's login.
fn is_outdated(copy: &File, login: &Path) -> io::Result<bool> {
    let (copy, Ok(login)) = (copy.metadata()?, fs::metadata(login)) else { return Ok(false) };
    Ok(copy.len() > 0 && copy.modified()? < login.modified()?)
}

/// The copy gets the login's own time, so that its tokens never pass for newer ones.
fn copy_in(login: &Path, copy: &Path) -> io::Result<()> {
    let stand_in = copy.parent().unwrap_or(copy);
    fs::create_dir_all(stand_in)?;
    let modified = fs::metadata(login)?.modified()?;
    // It is written where the agent cannot reach, and a rename follows no link.
    let temporary = stand_in.with_extension("login");
    let mut file = os::private_file().write(true).create(true).truncate(true).open(&temporary)?;
    file.write_all(&fs::read(login)?)?;
    file.set_modified(modified)?;
    if fs::symlink_metadata(copy).is_ok_and(|left| left.is_dir()) {
        fs::remove_dir_all(copy)?;
    }
    fs::rename(temporary, copy)
}

fn take_over(copy: &File, login: &Path) -> io::Result<()> {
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
