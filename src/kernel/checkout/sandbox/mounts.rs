//! Works out what bubblewrap is to mount on this machine.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::secret_files;
use super::trial::{Trial, cannot_start};
use crate::config::Settings;
use crate::ecosystems::{each, paths_at};
use crate::engines::logins;
use crate::formats::document::{Document, readable};
use crate::formats::pattern;
use crate::formats::plain_text::listed;
use crate::host::links::real_path;
use crate::host::sandbox::{Bubblewrap, Mount};
use crate::kernel::agent::credentials;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::role::Role;
use crate::secrets;
use crate::store::{self, files};

/// `/run` has the sockets of containers and of the desktop, so only these parts of it are shown.
const SHOWN_IN_RUN: [&str; 8] =
    ["current-system", "opengl-driver", "wrappers", "systemd/resolve", "nscd", "postgresql", "mysqld", "media"];
const SYSTEM_FOLDERS: [&str; 4] = ["/proc", "/sys", "/dev", "/run"];

/// Also returns what the user should be told.
pub(super) async fn plan(
    repository: &Repository,
    settings: &Settings,
    trial: &mut Trial,
) -> Result<(Bubblewrap, Vec<String>)> {
    let wanted = &settings.sandbox;
    let mut bubblewrap = Bubblewrap { program: find_program()?, ..Bubblewrap::default() };
    bubblewrap.gates_have_network = wanted.gates_have_network;
    if let Some(objection) = trial.objection_to(&bubblewrap).await {
        let fix = "allow bubblewrap its namespaces (docs/sandbox.md says how, for Ubuntu and for containers), set \
                   `sandbox.wrapper`, or pass --no-sandbox";
        return Err(cannot_start(&objection).hint(fix).into());
    }
    let objection = add_overlays(&mut bubblewrap, trial).await;
    replace_shared_folders(&mut bubblewrap);

    for folder in store::user_directory().iter().map(PathBuf::as_path).chain([trial.worktrees()]) {
        bubblewrap.mounts.insert(real_path(folder), Mount::Empty);
    }
    for path in &wanted.write {
        if !path.exists() && !path.starts_with("/dev") {
            fs::create_dir_all(path).with_context(|| format!("cannot make {} for `sandbox.write`", path.display()))?;
        }
        bubblewrap.mounts.insert(path.clone(), Mount::Writable);
    }
    for folder in settings.agents.engines_for(&Role::ALL).into_iter().filter_map(logins::lasting_folder) {
        bubblewrap.mounts.insert(real_path(&folder), Mount::Writable);
    }
    add_stand_ins(&mut bubblewrap, settings);
    protect_repository(&mut bubblewrap, repository, settings);
    hide_credentials(&mut bubblewrap, repository, settings).await?;

    let warnings = match objection {
        Some(objection) => advise(&bubblewrap, settings, &objection)?,
        None => Vec::new(),
    };
    Ok((bubblewrap, warnings))
}

/// Whether bubblewrap starts here, and can cover the home folder.
pub(super) async fn needs_no_tuning(trial: &mut Trial) -> bool {
    let (Ok(program), Some(home)) = (find_program(), std::env::home_dir()) else { return false };
    let mounts = [(real_path(&home), Mount::Overlay)].into();
    trial.objection_to(&Bubblewrap { program, mounts, ..Bubblewrap::default() }).await.is_none()
}

fn find_program() -> Result<PathBuf, Halt> {
    if !cfg!(target_os = "linux") {
        let fix = "name a container or another tool in `sandbox.wrapper`, or pass --no-sandbox";
        return Err(cannot_start("bubblewrap needs Linux").hint(fix));
    }
    which::which("bwrap").map_err(|_| {
        cannot_start("`bwrap` is not on PATH")
            .hint("install bubblewrap (apt-get install bubblewrap), or pass --no-sandbox")
    })
}

fn temporary_folders() -> Vec<PathBuf> {
    let folders = ["/tmp".into(), "/var/tmp".into(), std::env::temp_dir()];
    folders.iter().filter_map(|folder| dunce::canonicalize(folder).ok()).collect()
}

/// The folders to which toolchains and engines may write, wherever links and variables have moved them.
fn working_folders() -> BTreeSet<PathBuf> {
    let names_a_folder = pattern!(
        r"(?i)(?:HOME|CACHE|CACHE_?(?:DIR|FOLDER|PATH)|(?:STORE|DATA|CONFIG|NVM)_DIR|^GOPATH|ENV_ROOT|^VIRTUAL_ENV|^CONDA_PREFIX)$"
    );
    let variables = std::env::vars_os().filter(|(name, _)| names_a_folder.is_match(&name.to_string_lossy()));
    let mut folders: Vec<PathBuf> = variables.map(|(_, value)| value.into()).collect();
    if let Some(home) = std::env::home_dir() {
        folders.extend(each(|it| it.home.caches).map(|cache| home.join(cache)));
        folders.push(home);
    }
    folders.extend(logins::all().into_iter().flat_map(|login| login.folders));
    // A cache that does not exist yet is made in the folder above it.
    let existing = |path: &PathBuf| path.ancestors().take(3).find_map(|folder| dunce::canonicalize(folder).ok());
    let real = folders.iter().filter(|path| path.is_absolute()).filter_map(existing);
    real.filter(|folder| folder.is_dir() && folder.parent().is_some()).collect()
}

fn mount_points() -> BTreeSet<PathBuf> {
    let table = fs::read_to_string("/proc/self/mountinfo").unwrap_or_default();
    table.lines().filter_map(|line| Some(line.split(' ').nth(4)?.replace("\\040", " ").into())).collect()
}

/// Each folder is tried, since an overlay depends on its file system. Returns the objection to the home folder's.
async fn add_overlays(bubblewrap: &mut Bubblewrap, trial: &mut Trial) -> Option<String> {
    let mut wanted = working_folders();
    wanted.extend(temporary_folders());
    let mount_points = mount_points();
    let home = std::env::home_dir().map(|home| real_path(&home));
    let mut objection_to_home = None;
    for folder in wanted.union(&mount_points) {
        let is_covered = bubblewrap.shows_as(folder, &Mount::Overlay);
        // An overlay leaves out whatever is mounted below it.
        let is_needed = if is_covered { mount_points.contains(folder) } else { wanted.contains(folder) };
        if !is_needed || SYSTEM_FOLDERS.iter().any(|system| folder.starts_with(system)) {
            continue;
        }
        let alone = Bubblewrap { mounts: [(folder.clone(), Mount::Overlay)].into(), ..bubblewrap.clone() };
        let objection = trial.objection_to(&alone).await;
        bubblewrap.mounts.insert(folder.clone(), if objection.is_none() { Mount::Overlay } else { Mount::ReadOnly });
        if Some(folder) == home.as_ref() {
            objection_to_home = objection;
        }
    }
    objection_to_home
}

/// Takes away `/run`, and each temporary folder that has no overlay. The programs on PATH there stay.
fn replace_shared_folders(bubblewrap: &mut Bubblewrap) {
    let on_path: Vec<PathBuf> = std::env::var_os("PATH").iter().flat_map(std::env::split_paths).collect();
    let mut shown: Vec<PathBuf> = SHOWN_IN_RUN.iter().map(|part| Path::new("/run").join(part)).collect();
    shown.extend(dunce::canonicalize("/etc/resolv.conf").ok().filter(|file| file.starts_with("/run")));
    shown.extend(on_path.iter().filter(|folder| folder.starts_with("/run/user")).cloned());
    if Path::new("/run").is_dir() {
        bubblewrap.mounts.insert("/run".into(), Mount::Empty);
    }
    for temporary in temporary_folders() {
        if !bubblewrap.shows_as(&temporary, &Mount::Overlay) {
            let installed =
                |folder: &PathBuf| Some(temporary.join(folder.strip_prefix(&temporary).ok()?.iter().next()?));
            shown.extend(on_path.iter().filter_map(installed));
            bubblewrap.mounts.insert(temporary, Mount::OwnFolder);
        }
    }
    for path in shown.into_iter().filter(|path| path.exists()) {
        bubblewrap.mounts.entry(path).or_insert(Mount::ReadOnly);
    }
}

/// Without an overlay, an engine could save neither its conversation nor a renewed login.
fn add_stand_ins(bubblewrap: &mut Bubblewrap, settings: &Settings) {
    let engines = settings.agents.engines_for(&Role::ALL);
    for login in engines.into_iter().filter_map(logins::of) {
        let (Some(state), Some(folder)) = (login.state, login.tokens.parent().map(real_path)) else { continue };
        let is_read_only = bubblewrap.shows_as(&folder, &Mount::ReadOnly);
        // On a new machine there is no folder yet to mount on.
        if is_read_only && fs::create_dir_all(&folder).is_ok() {
            let tokens = login.tokens.file_name().unwrap_or_default().to_string_lossy();
            let own = state.iter().copied().chain([&*tokens]).map(str::to_owned).collect();
            bubblewrap.mounts.insert(folder, Mount::StandIn(own));
        }
    }
}

/// These are read as they change, which an overlay does not promise, and a write to them fails at once.
fn protect_repository(bubblewrap: &mut Bubblewrap, repository: &Repository, settings: &Settings) {
    let Repository { layout, store, .. } = repository;
    let own_program = std::env::current_exe().ok();
    let folders = [&layout.root, &layout.common_directory, &layout.hooks, &store.state, &settings.logging.directory];
    for path in folders.into_iter().chain(&own_program).chain(&settings.file).map(|path| real_path(path)) {
        if !bubblewrap.shows_as(&path, &Mount::ReadOnly) {
            bubblewrap.mounts.insert(path, Mount::ReadOnly);
        }
    }
    // A toolchain in the checkout, such as `.venv`, is part of the checkout.
    let root = real_path(&layout.root);
    bubblewrap.mounts.retain(|path, mount| *mount != Mount::Overlay || !path.starts_with(&root));
}

async fn hide_credentials(bubblewrap: &mut Bubblewrap, repository: &Repository, settings: &Settings) -> Result<()> {
    let wanted = &settings.sandbox;
    let is_hidden = |path: &PathBuf| !wanted.keep.paths.iter().any(|kept| real_path(path).starts_with(kept));
    let engines = logins::all();
    bubblewrap.hidden = credentials::all().paths.into_iter().filter(is_hidden).collect();
    let (secret_files, mut mixed) = secret_files::in_checkout(repository, settings).await?;
    bubblewrap.hidden.extend(secret_files.into_iter().filter(is_hidden));
    bubblewrap.hidden.extend(wanted.hide.paths.iter().cloned());
    bubblewrap.for_agents = engines.iter().flat_map(|login| login.folders.clone()).filter(is_hidden).collect();
    bubblewrap.logins = engines.into_iter().map(|login| login.tokens).collect();
    // Part of a hidden folder can be kept, such as `~/.ssh/known_hosts`.
    for kept in &wanted.keep.paths {
        if bubblewrap.hidden.iter().any(|folder| kept.starts_with(real_path(folder))) {
            bubblewrap.mounts.insert(kept.clone(), Mount::ReadOnly);
        }
    }

    mixed.extend(each(|it| it.home.mixed_files).flat_map(|location| paths_at(location)));
    mixed.extend(repository.git.config_files(&repository.layout).await?);
    for file in mixed.iter().filter(|file| is_hidden(file) && file.is_file()) {
        let text = readable(&Document::or_empty(files::read_optional(file)?).text).into_owned();
        let harmless = secrets::credentials::removed(&text);
        if harmless != text {
            bubblewrap.mounts.insert(real_path(file), Mount::Text(harmless));
        }
    }
    Ok(())
}

/// Says what to list in `sandbox.write` when the home folder is read-only. It fails if an engine could not even start.
fn advise(bubblewrap: &Bubblewrap, settings: &Settings, objection: &str) -> Result<Vec<String>, Halt> {
    let home = real_path(&std::env::home_dir().unwrap_or_default());
    let is_read_only = |path: &PathBuf| bubblewrap.shows_as(&real_path(path), &Mount::ReadOnly);
    let engines = settings.agents.engines_for(&Role::ALL).into_iter().filter_map(logins::of);
    let needed: Vec<PathBuf> =
        engines.filter(|login| login.state.is_none()).flat_map(|login| login.folders).filter(is_read_only).collect();
    let caches =
        each(|it| it.home.caches).map(|cache| home.join(cache)).filter(|cache| cache.exists() && is_read_only(cache));
    let as_written = |path: PathBuf| match path.strip_prefix(&home) {
        Ok(inside) => format!("\"~/{}\"", inside.display()),
        Err(_) => format!("\"{}\"", path.display()),
    };
    let problem = format!("your home folder is read-only there, since it gets no overlay ({objection})");
    if !needed.is_empty() {
        let list: Vec<String> = needed.into_iter().chain(caches).map(as_written).collect();
        let fix = format!("list these in `sandbox.write`: [{}]; or install bubblewrap 0.11 or later", list.join(", "));
        return Err(cannot_start(&problem).hint(fix));
    }
    let caches = listed(caches.map(as_written));
    if caches.is_empty() {
        return Ok(Vec::new());
    }
    Ok(vec![format!("the sandbox works, but {problem}; if a build needs {caches}, list that in `sandbox.write`")])
}
