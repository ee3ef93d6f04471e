//! The variables that keep a private repository's builds and imports from leading to another tree.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::registry;
use crate::git::Git;
use crate::host::links;
use crate::host::process::{Progress, Spec, Stream};
use crate::kernel::session::Session;
use crate::store::files;

type Variables = Vec<(String, OsString)>;

/// Each of these names a folder that two trees must not share.
const BUILD_FOLDERS: [&str; 4] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "UV_PROJECT_ENVIRONMENT"];
/// Each of these lists folders in which code is looked for. direnv and `activate` put the user's tree there.
const SEARCH_PATHS: [&str; 8] =
    ["PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH", "LD_LIBRARY_PATH"];
const PYTHON_MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
/// The variable that keeps Python from caching the modules that it compiles.
pub const NO_BYTECODE: &str = "PYTHONDONTWRITEBYTECODE";
const IMPORT_REDIRECTION: &str = include_str!("../../../../templates/sitecustomize.py");

/// `git` is the private repository, with its files checked out.
pub(super) async fn isolating(session: &Session, git: &Git, keeps_bytecode: bool) -> Result<Variables> {
    let own = &git.directory;
    let mut variables = Variables::new();
    for name in BUILD_FOLDERS {
        if std::env::var_os(name).is_some_and(|folder| leads_out(folder.as_ref())) {
            variables.push(own_build_folder(own, name)?);
        }
    }
    for name in SEARCH_PATHS {
        variables.extend(search_path_in(own, &session.repository.layout.root, name));
    }
    let names = PYTHON_MANIFESTS.iter().chain(&["Cargo.toml"]);
    let manifests = git.staged_entries(&names.map(|name| format!(":(glob)**/{name}")).collect::<Vec<_>>()).await?;
    let (cargo, python): (Vec<_>, Vec<_>) =
        manifests.iter().map(|(path, _)| path).partition(|it| it.ends_with("Cargo.toml"));
    if let Some(manifest) = cargo.iter().min_by_key(|path| path.len()) {
        let of_cargo = cargo_folders(session, own, &git.file(manifest), &variables).await?;
        variables.extend(of_cargo);
    }
    if !python.is_empty() {
        let python_path = python_path(session, own, &variables)?;
        variables.push(python_path);
    }
    if !keeps_bytecode {
        // Python trusts a cached module whose source has the same size and second, as two trees in a row can have.
        variables.push((NO_BYTECODE.into(), "1".into()));
    }
    Ok(variables)
}

fn leads_out(folder: &Path) -> bool {
    folder.has_root() || folder.components().any(|part| part == Component::ParentDir)
}

/// The folder is beside the tree, since a project that builds elsewhere may not ignore one inside it.
fn own_build_folder(own: &Path, variable: &str) -> Result<(String, OsString)> {
    let folder = registry::sidecar(own).join(variable.to_lowercase());
    let made = links::clear_the_way(&registry::sidecar(own), &folder).and_then(|()| std::fs::create_dir_all(&folder));
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    Ok((variable.to_owned(), folder.into()))
}

/// The variable with this tree's folders in place of the user's, if it names any that exist here.
fn search_path_in(own: &Path, users: &Path, variable: &str) -> Option<(String, OsString)> {
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os(variable)?).collect();
    let move_folder = |folder: &PathBuf| {
        let here = folder.strip_prefix(users).map(|inside| own.join(inside));
        here.ok().filter(|here| here.exists()).unwrap_or_else(|| folder.clone())
    };
    let moved: Vec<PathBuf> = folders.iter().map(move_folder).collect();
    if moved == folders {
        return None;
    }
    Some((variable.to_owned(), std::env::join_paths(moved).ok()?))
}

/// Cargo's config files can name a shared folder too, so cargo itself is asked where it would build.
async fn cargo_folders(session: &Session, own: &Path, manifest: &Path, variables: &Variables) -> Result<Variables> {
    let mut spec = Spec::new("cargo", manifest.parent().unwrap_or(own));
    spec.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    spec.timeout = Some(Duration::from_secs(120));
    for (name, value) in variables {
        spec.env(name, value);
    }
    let mut metadata = serde_json::Value::Null;
    let mut on_line = |stream, line: &str| {
        if stream == Stream::Stdout {
            metadata = serde_json::from_str(line).unwrap_or_default();
        }
        Progress::Working
    };
    // Without a cargo that works, nothing is built and nothing is shared.
    let _ = session.host().run(&spec, &mut on_line).await;
    let shared = |field: &str| {
        let folder = Path::new(metadata[field].as_str()?);
        let inside = folder.strip_prefix(own).or_else(|_| folder.strip_prefix(registry::sidecar(own)));
        inside.map_or(true, leads_out).then_some(folder)
    };
    let mut found = Variables::new();
    if shared("target_directory").is_some() {
        found.push(own_build_folder(own, "CARGO_TARGET_DIR")?);
    }
    if shared("build_directory").is_some_and(|folder| Some(folder) != shared("target_directory")) {
        found.push(own_build_folder(own, "CARGO_BUILD_BUILD_DIR")?);
    }
    Ok(found)
}

/// An editable install names one tree, in an environment that may be shared. Python runs `sitecustomize` from
/// PYTHONPATH after it has read such installs, and ours turns them to this tree.
fn python_path(session: &Session, own: &Path, variables: &Variables) -> Result<(String, OsString)> {
    let folder = registry::sidecar(own).join("python");
    let trees = serde_json::json!({
        "own": own.to_string_lossy(),
        "users": session.repository.layout.root.to_string_lossy(),
        "siblings": registry::common_prefix(&session.repository)?.to_string_lossy(),
    });
    links::clear_the_way(&registry::sidecar(own), &folder)?;
    if !folder.exists() {
        files::replace(&folder.join("trees.json"), trees.to_string().as_bytes())?;
        files::replace(&folder.join("sitecustomize.py"), IMPORT_REDIRECTION.as_bytes())?;
    }
    let moved = variables.iter().find(|(name, _)| name == "PYTHONPATH").map(|(_, value)| value.clone());
    let rest = moved.or_else(|| std::env::var_os("PYTHONPATH")).filter(|value| !value.is_empty());
    let folders = [folder].into_iter().chain(rest.iter().flat_map(std::env::split_paths));
    Ok(("PYTHONPATH".into(), std::env::join_paths(folders)?))
}
