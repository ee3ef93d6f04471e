//! The reports that runners write with no setting from the user. Only a file that this run of the gate wrote is read.
//!
//! A runner that must be asked gets a new folder outside the tree. One that reports into its build folder may leave an
//! earlier tree's files there, so each file's stamp is taken before the run.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use tempfile::TempDir;

use crate::ecosystems;
use crate::ecosystems::description::{Report, ReportSource, Request};
use crate::ecosystems::project::{Project, name_of};
use crate::formats::pattern;
use crate::git::Git;
use crate::host::process::Spec;
use crate::host::sandbox::sidecar_of;
use crate::host::{links, off_thread};
use crate::proof::test_results::{TestResults, from_junit};
use crate::store::files;

/// The reports that one run of a gate may write.
pub struct Reports {
    git: Git,
    kinds: Vec<&'static Report>,
    /// The folders that runners have been asked to write to.
    requested: Vec<TempDir>,
    earlier: HashMap<PathBuf, Option<String>>,
}

impl Reports {
    /// Adds to `spec` what makes the command's runners write their reports.
    pub async fn expect(git: Git, command: &str, spec: &mut Spec) -> Self {
        let kinds = ecosystems::reports_of(command, &Project(&git.directory));
        let mut reports = Self { git, kinds, requested: Vec::new(), earlier: HashMap::new() };
        for kind in reports.kinds.clone() {
            let ReportSource::Request(ask) = kind.source else { continue };
            // The gate is worth more than its report.
            if let Err(error) = reports.request(ask, spec) {
                tracing::debug!("cannot ask for a report: {error:#}");
            }
        }
        for (folder, memory) in reports.in_the_tree().await {
            if let Some(Err(error)) = memory.map(|name| files::remove(&folder.join(name))) {
                tracing::debug!("the tests may count as up to date: {error:#}");
            }
            reports.earlier.extend(reports_in(&folder).map(|file| (file.clone(), files::stamp(&file))));
        }
        reports
    }

    fn request(&mut self, ask: fn(&str) -> Option<Request>, spec: &mut Spec) -> Result<()> {
        // Every kind of sandbox shares that folder with the loop.
        let parent = if self.git.is_sandboxed() { sidecar_of(&self.git.directory) } else { std::env::temp_dir() };
        let folder = tempfile::Builder::new().prefix("agentic-report-").tempdir_in(parent)?;
        let path = folder.path().to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let needs_no_escapes = pattern!(r"^[\w ./:~+-]+$").is_match(&path);
        let Some(request) = ask(&path).filter(|_| needs_no_escapes) else { return Ok(()) };
        for (name, text) in request.files {
            let mut file = File::create_new(folder.path().join(name))?;
            file.write_all(text.as_bytes())?;
            // MSBuild compiles again when a file that it imports is newer than what it has built.
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))?;
        }
        spec.env(request.variable, request.value);
        self.requested.push(folder);
        Ok(())
    }

    /// The folders of reports that the builds have made, each with the name of its tool's memory.
    async fn in_the_tree(&self) -> Vec<(PathBuf, Option<&'static str>)> {
        let (mut found, mut untracked) = (Vec::new(), None);
        for kind in &self.kinds {
            let ReportSource::Build { build_folder, folders, memory } = kind.source else { continue };
            if untracked.is_none() {
                // A gate can wreck its checkout.
                untracked = self.git.untracked_entries().await.ok();
            }
            for entry in untracked.iter().flatten() {
                for folder in folders.iter().filter_map(|name| reports_below(entry, build_folder, name)) {
                    // Gradle has a folder for each task.
                    let folder = self.git.file(&folder);
                    let inner = files::children(&folder).into_iter().filter(|it| it.is_dir() && !it.is_symlink());
                    found.extend(inner.chain([folder]).map(|folder| (folder, memory)));
                }
            }
        }
        found
    }

    /// What the run has written, as one. There is none if it wrote nothing.
    pub async fn read(self) -> Option<TestResults> {
        let mut folders: Vec<PathBuf> = self.in_the_tree().await.into_iter().map(|(folder, _)| folder).collect();
        // The gate may have put a link in a folder's place.
        let requested = self.requested.iter().map(|folder| folder.path().to_owned());
        folders.extend(requested.filter(|it| it.parent().is_some_and(|parent| links::stays_inside(parent, it))));
        if folders.is_empty() {
            return None;
        }
        let earlier = self.earlier;
        let read_all = move || {
            let all = folders.iter().flat_map(|folder| reports_in(folder));
            let written = all.filter(|file| earlier.get(file) != Some(&files::stamp(file)));
            written.map(|file| results_in(&file)).reduce(|mut all, part| {
                all.add(part);
                all
            })
        };
        off_thread(read_all).await
    }
}

/// Where the folder `build_folder/name` would be, given one of the entries that git does not track.
fn reports_below(entry: &str, build_folder: &str, name: &str) -> Option<String> {
    let folder = Path::new(entry.strip_suffix('/')?);
    // A project may keep scripts of its own in a folder called `build`.
    if folder.ends_with(Path::new(build_folder).join(name)) {
        return Some(entry.to_owned());
    }
    folder.ends_with(build_folder).then(|| format!("{entry}{name}"))
}

/// Maven, Gradle and the loop's own requests name their reports so. Beside them are summaries of the same tests.
fn reports_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_a_report = |file: &PathBuf| pattern!(r"^TEST-.*\.(?:xml|trx)$").is_match(name_of(file));
    files::children(folder).into_iter().filter(is_a_report).filter(|file| file.is_file() && !file.is_symlink())
}

/// A runner opens its report when it begins, so one that is empty or broken off shows that it did not finish.
fn results_in(file: &Path) -> TestResults {
    let bytes = files::read_optional(file).ok().flatten().unwrap_or_default();
    let unfinished = |_| TestResults { is_unfinished: true, ..TestResults::default() };
    from_junit(&String::from_utf8_lossy(&bytes)).unwrap_or_else(unfinished)
}
