//! The variables that keep a private repository's builds and imports from leading to another tree.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::warm_folders::beside;
use crate::ecosystems::description::{FolderQuery, Redirection};
use crate::ecosystems::each;
use crate::git::Git;
use crate::host::process::{Progress, Spec, Stream};
use crate::host::sandbox::sidecar_of;
use crate::host::{Host, links};
use crate::store::files;

type Variables = Vec<(String, OsString)>;

pub struct OtherTrees<'a> {
    pub users: &'a Path,
    /// What the folders of the project's private repositories begin with.
    pub siblings: &'a Path,
}

/// `git` is the private repository, with its files checked out.
pub async fn isolating(host: &Host, git: &Git, others: &OtherTrees<'_>) -> Result<Variables> {
    let own = &git.directory;
    let mut variables = Variables::new();
    for name in each(|it| it.warmth.folders).flat_map(|kind| kind.variables) {
        if std::env::var_os(name).is_some_and(|folder| leads_out(folder.as_ref())) {
            variables.push(own_build_folder(own, name)?);
        }
    }
    // direnv and `activate` put the user's tree there.
    variables.extend(each(|it| it.builds.search_paths).filter_map(|name| search_path_in(own, others.users, name)));

    let queries = each(|it| it.builds.folder_query.as_slice());
    let redirections = each(|it| it.builds.redirection.as_slice());
    let names = queries.clone().map(|it| &it.manifest).chain(redirections.clone().flat_map(|it| it.manifests));
    let manifests = git.staged_entries(&names.map(|name| format!(":(glob)**/{name}")).collect::<Vec<_>>()).await?;
    let topmost = |name: &str| {
        manifests.iter().map(|(path, _)| path).filter(|path| Path::new(path).ends_with(name)).min_by_key(|it| it.len())
    };
    for query in queries {
        if let Some(manifest) = topmost(query.manifest) {
            variables.extend(unshared_folders(host, query, own, &git.file(manifest), &variables).await?);
        }
    }
    for redirection in redirections.filter(|it| it.manifests.iter().any(|name| topmost(name).is_some())) {
        variables.push(redirect(redirection, own, others, &variables)?);
    }
    Ok(variables)
}

/// The variables that give the tools a fair part of the cores, while so many gates run at once. The user's own stand.
pub fn sharing_cores(gates_running: usize) -> Variables {
    let share = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(gates_running.max(1)));
    let unset = each(|it| it.builds.core_limits).filter(|name| gates_running > 1 && std::env::var_os(name).is_none());
    unset.map(|name| ((*name).to_owned(), share.to_string().into())).collect()
}

fn leads_out(folder: &Path) -> bool {
    folder.has_root() || folder.components().any(|part| part == Component::ParentDir)
}

/// The folder is beside the tree, since a project that builds elsewhere may not ignore one inside it.
fn own_build_folder(own: &Path, variable: &str) -> Result<(String, OsString)> {
    let folder = beside(own, variable);
    let made = links::clear_the_way(&sidecar_of(own), &folder).and_then(|()| std::fs::create_dir_all(&folder));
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

/// A folder of its own for each in which the tool says that it would build outside this tree.
async fn unshared_folders(
    host: &Host,
    query: &FolderQuery,
    own: &Path,
    manifest: &Path,
    variables: &Variables,
) -> Result<Variables> {
    let mut spec = Spec::new(query.program, manifest.parent().unwrap_or(own));
    spec.args(query.arguments);
    spec.timeout = Some(Duration::from_secs(120));
    for (name, value) in variables {
        spec.env(name, value);
    }
    let mut answer = serde_json::Value::Null;
    let mut on_line = |stream, line: &str| {
        if stream == Stream::Stdout {
            answer = serde_json::from_str(line).unwrap_or_default();
        }
        Progress::Working
    };
    // Without a tool that works, nothing is built and nothing is shared.
    let _ = host.run(&spec, &mut on_line).await;
    let shared = |field: &str| {
        let folder = Path::new(answer[field].as_str()?);
        let inside = folder.strip_prefix(own).or_else(|_| folder.strip_prefix(sidecar_of(own)));
        inside.map_or(true, leads_out).then_some(folder)
    };
    let (mut found, mut moved) = (Variables::new(), Vec::new());
    for (field, variable) in query.fields {
        // A folder that is the same as an earlier one follows it.
        if let Some(folder) = shared(field).filter(|folder| !moved.contains(folder)) {
            moved.push(folder);
            found.push(own_build_folder(own, variable)?);
        }
    }
    Ok(found)
}

/// Writes the module beside the tree, and returns the search path with it in front.
fn redirect(
    redirection: &Redirection,
    own: &Path,
    others: &OtherTrees<'_>,
    variables: &Variables,
) -> Result<(String, OsString)> {
    let variable = redirection.variable;
    let folder = beside(own, variable);
    let trees = serde_json::json!({
        "own": own.to_string_lossy(),
        "users": others.users.to_string_lossy(),
        "siblings": others.siblings.to_string_lossy(),
    });
    links::clear_the_way(&sidecar_of(own), &folder)?;
    if !folder.exists() {
        files::replace(&folder.join("trees.json"), trees.to_string().as_bytes())?;
        files::replace(&folder.join(redirection.file_name), redirection.source.as_bytes())?;
    }
    let moved = variables.iter().find(|(name, _)| name == variable).map(|(_, value)| value.clone());
    let rest = moved.or_else(|| std::env::var_os(variable)).filter(|value| !value.is_empty());
    let folders = [folder].into_iter().chain(rest.iter().flat_map(std::env::split_paths));
    Ok((variable.into(), std::env::join_paths(folders)?))
}
