//! A private repository: it borrows another's objects and settings, and has its own refs, stash, index and config.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::handle::{Git, text_of};
use super::layout::Layout;
use crate::formats::document::encode_lossless;
use crate::host::{links, os};
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::secrets::credentials;

/// Settings that describe one repository or its daemons, and so are never taken over from the user's.
const OWN_SETTINGS: [(&str, &str); 4] =
    [("bare", "false"), ("fsmonitor", ""), ("splitIndex", "false"), ("logAllRefUpdates", "true")];
/// The refs that scripts and version tools look for. The stash is not among them.
const COPIED_REFS: [&str; 5] = ["refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace"];
/// Tries of a fetch. `git gc --prune=now` can delete what has arrived before its ref is written.
const FETCH_TRIES: u32 = 3;

/// The whole config of a private repository, so that it can be written again over what an agent made of it.
pub struct PrivateConfig {
    text: String,
    hooks: String,
}

impl PrivateConfig {
    /// Set-up commands get this one: hook managers refuse to install, or install into the user's hooks, otherwise.
    pub fn write_without_hooks(&self, layout: &Layout) -> Result<()> {
        write(layout, "config", &self.text)
    }

    pub fn write_with_hooks(&self, layout: &Layout) -> Result<()> {
        write(layout, "config", &format!("{}{}", self.text, self.hooks))
    }
}

impl Git {
    /// Makes an empty private repository in this handle's folder, which must exist, with HEAD detached at `head`.
    pub async fn init_private(&self, user: &Git, source: &Layout, head: &CommitId) -> Result<(Layout, PrivateConfig)> {
        let format = if head.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        let with_ref_files = self.with_environment([("GIT_DEFAULT_REF_FORMAT".into(), "files".into())]);
        with_ref_files.run(&["init", "--quiet", "--template=", format]).await?;
        let folder = self.directory.join(".git");
        let layout = Layout {
            root: self.directory.clone(),
            git_directory: folder.clone(),
            common_directory: folder.clone(),
            hooks: source.hooks.clone(),
        };
        write(&layout, "objects/info/alternates", &(text_of(&source.common_directory.join("objects")) + "\n"))?;
        let listing = [&["for-each-ref", "--format=%(objectname) %(refname)"], &COPIED_REFS[..]].concat();
        write(&layout, "packed-refs", &user.feed(&listing, None).await?)?;
        layout.detach_private_head(head)?;
        let config = self.private_config(user, source, &layout).await?;
        config.write_without_hooks(&layout)?;
        Ok((layout, config))
    }

    async fn private_config(&self, user: &Git, source: &Layout, layout: &Layout) -> Result<PrivateConfig> {
        let file = layout.git_directory.join("config");
        let mut text = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        for included in [source.common_directory.join("config"), source.git_directory.join("config.worktree")] {
            text += &setting("include.path", &text_of(&included));
        }
        write(layout, "config", &text)?;
        // What `includeIf "gitdir:…"` gives the user, such as a work address and its key, does not match this folder.
        let (wanted, present) = (user.settings_in_force().await?, self.settings_in_force().await?);
        for (key, values) in &wanted {
            if present.get(key) != Some(values) && !key.starts_with("include") && !key.starts_with("extensions.") {
                let settings = values.iter().map(|value| setting(key, value));
                text.extend(settings.map(|it| if self.is_sandboxed() { credentials::removed(&it) } else { it }));
            }
        }
        for (name, value) in OWN_SETTINGS {
            text += &setting(&format!("core.{name}"), value);
        }
        let lfs = wanted.get("lfs.storage").and_then(|values| values.last()).map_or("lfs", String::as_str);
        let mut storage = source.common_directory.join(lfs);
        if self.is_sandboxed() {
            storage = super::lfs::borrow(layout, &storage)?;
        }
        text += &setting("lfs.storage", &text_of(&storage));
        // Hook managers keep their scripts in an ignored folder, which a new checkout lacks.
        Ok(PrivateConfig { text, hooks: setting("core.hooksPath", &text_of(&source.hooks)) })
    }

    /// Every file that this repository and its submodules take settings from.
    pub async fn config_files(&self, layout: &Layout) -> Result<Vec<PathBuf>> {
        let records = self.records(&["config", "--list", "--show-origin", "--name-only", "-z"]).await?;
        let origins = records.as_chunks::<2>().0.iter().filter_map(|[origin, _]| origin.strip_prefix("file:"));
        let mut files: Vec<PathBuf> = origins.map(|origin| self.directory.join(os::path(origin))).collect();
        files.dedup();
        for (name, _) in self.submodules().await? {
            files.push(layout.git_directory.join("modules").join(os::path(&name)).join("config"));
        }
        Ok(files)
    }

    /// Each key's values from the config files, in order.
    async fn settings_in_force(&self) -> Result<BTreeMap<String, Vec<String>>> {
        let records = self.records(&["config", "--list", "--show-scope", "-z"]).await?;
        let mut settings: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for [scope, record] in records.as_chunks::<2>().0 {
            let (key, value) = record.split_once('\n').unwrap_or((record, "true"));
            let describes_repository = matches!(key, "core.repositoryformatversion" | "core.worktree" | "core.bare");
            let values = settings.entry(key.to_owned()).or_default();
            if scope != "command" && !describes_repository && values.last().is_none_or(|last| last != value) {
                values.push(value.to_owned());
            }
        }
        Ok(settings)
    }

    /// Copies a commit that builds on `known` from the repository in `directory`, and holds it with `reference`.
    pub async fn fetch_commit(
        &self,
        directory: &Path,
        commit: &CommitId,
        known: &CommitId,
        reference: &str,
    ) -> Result<()> {
        // Only this version of the protocol serves a commit that no ref names.
        let git = self.with_setting("protocol.version=2");
        let (source, mapping) = (self.in_directory(directory), format!("+{commit}:{reference}"));
        let tip = format!("--negotiation-tip={known}");
        let options = ["--no-auto-maintenance", "--no-prune", "--no-write-fetch-head", &tip];
        super::lfs::bring_home(self, &source).await?;
        for _ in 1..FETCH_TRIES {
            match git.fetch_from(&source, &options, &mapping).await {
                Err(error) if !error.is::<Halt>() => {}
                ended => return ended,
            }
        }
        git.fetch_from(&source, &options, &mapping).await
    }
}

impl Layout {
    /// Only for a private repository. See `set_private_reference`.
    pub fn detach_private_head(&self, commit: &CommitId) -> Result<()> {
        self.set_private_reference("HEAD", commit)
    }

    /// Only for a private repository, whose refs are plain files that no other process is changing. It is done for
    /// every tree that is gated, where a git process would be most of the cost.
    pub fn set_private_reference(&self, reference: &str, commit: &CommitId) -> Result<()> {
        write(self, reference, &format!("{commit}\n"))
    }
}

/// One setting as a section of its own, in the syntax of a config file.
fn setting(key: &str, value: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let (section, name) = key.rsplit_once('.').unwrap_or(("", key));
    let header = match section.split_once('.') {
        Some((section, subsection)) => format!("{section} {}", quoted(subsection)),
        None => section.to_owned(),
    };
    format!("[{header}]\n\t{name} = {}\n", quoted(value))
}

/// Replaces a small file of git's by rename, so that a kill never leaves half of it.
fn write(layout: &Layout, name: &str, text: &str) -> Result<()> {
    let path = &layout.git_directory.join(os::path(name));
    let temporary = path.with_added_extension("lock");
    for file in [path, &temporary] {
        links::clear_the_way(&layout.root, file).with_context(|| format!("cannot write {}", file.display()))?;
    }
    let bytes = encode_lossless(text);
    if fs::read(path).is_ok_and(|present| present == *bytes) {
        return Ok(());
    }
    let written = fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(&temporary, bytes))
        .and_then(|()| fs::rename(&temporary, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}
