//! A private repository: a workspace or a gate checkout that shares no files and no git state with any other place.
//!
//! It borrows the user's objects, settings, hooks and filters. Work leaves it only as a commit that the user's
//! repository fetches and holds with a ref, so that the user's `git gc` cannot take it.

pub mod registry;
mod rule_files;
pub mod setup;
pub mod warmth;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::{UserCheckout, branch};
use crate::ecosystems;
use crate::git::{Git, Layout, PrivateConfig};
use crate::host::off_thread;
use crate::host::sandbox::sidecar_of;
use crate::model::halt::Halt;
use crate::model::ids::{CommitId, Treeish};
use crate::places::environment::{self, OtherTrees};
use crate::places::label::{self, Installed, Label};
use crate::store::files;

/// The refs that hold what private repositories have sent home. They are deleted when the run ends.
pub const HELD_REFERENCES: &str = "refs/agentic-loop/held/";
const HELD_MESSAGE: &str = "Held while the loop runs";

/// What a checkout needs of the user's git folder: ignore rules, attributes, sparse patterns, the ends of a shallow
/// history, and the keys of git-crypt and transcrypt.
const CARRIED_OVER: [&str; 7] =
    ["info/exclude", "info/attributes", "info/grafts", "info/sparse-checkout", "shallow", "git-crypt", "crypt"];

/// What a private repository is for, with its number, which is counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A worker gets a new workspace when an error has left unfinished work in its last.
    Workspace {
        number: usize,
        worker: usize,
    },
    GateCheckout(usize),
}

impl Purpose {
    fn name(self) -> String {
        match self {
            Self::Workspace { number, .. } => number.to_string(),
            Self::GateCheckout(number) => format!("gate-{number}"),
        }
    }

    fn variable(self) -> (String, OsString) {
        match self {
            Self::Workspace { worker, .. } => ("AGENTIC_WORKER".into(), worker.to_string().into()),
            Self::GateCheckout(number) => ("AGENTIC_SLOT".into(), number.to_string().into()),
        }
    }
}

pub struct PrivateRepository {
    pub git: Git,
    pub layout: Layout,
    checkout: Rc<UserCheckout>,
    purpose: Purpose,
    config: PrivateConfig,
    /// The variables that keep builds and imports inside this repository.
    isolation: Vec<(String, OsString)>,
    /// A digest of the manifests and lock files with which the set-up last succeeded.
    prepared_for: Option<String>,
    /// The files that the rehearsal has had copied here.
    brought: Vec<String>,
    /// Whether it has had files of the user's on trial, which its builds may still hold.
    has_had_more: bool,
    /// The last set-up, if it is one that can be spared.
    installed: Option<Installed>,
    surroundings: String,
}

impl PrivateRepository {
    /// Makes a cold one with HEAD at `commit`, and as yet no files.
    pub async fn create(checkout: &Rc<UserCheckout>, purpose: Purpose, commit: &CommitId) -> Result<Self> {
        let directory = registry::register(&checkout.session.repository, &purpose.name()).await?;
        Self::init(checkout, purpose, &directory, commit).await
    }

    /// Makes the git folder of one, among whatever files `directory` has.
    async fn init(checkout: &Rc<UserCheckout>, purpose: Purpose, directory: &Path, commit: &CommitId) -> Result<Self> {
        let user = &checkout.session.repository;
        let git = user.git.in_directory(directory);
        let (layout, config) = git.init_private(&user.git, &user.layout, commit).await?;
        let source = user.layout.clone();
        let target = layout.git_directory.clone();
        off_thread(move || carry_over(&source, &target)).await?;
        Ok(Self {
            git,
            layout,
            checkout: checkout.clone(),
            purpose,
            config,
            isolation: Vec::new(),
            prepared_for: None,
            brought: Vec::new(),
            has_had_more: false,
            installed: None,
            surroundings: label::surroundings(&checkout.session.settings),
        })
    }

    /// The index by which the loop knows the files. Gates get a copy, so that nothing they stage or mark can outlast them.
    pub fn index(&self) -> PathBuf {
        match self.purpose {
            Purpose::Workspace { .. } => self.layout.git_directory.join("index"),
            Purpose::GateCheckout(_) => sidecar_of(&self.git.directory).join("index"),
        }
    }

    /// What a later run would need to know of it. There is none if it is not fit for one.
    pub fn label(&self) -> Option<Label> {
        (!self.has_had_more).then(|| Label {
            surroundings: self.surroundings.clone(),
            copied: [self.checkout.session.settings.parallel.copy.as_slice(), &self.brought].concat(),
            installed: self.installed.clone(),
            history: None,
        })
    }

    /// Has the hand-back keep it for a later run. If that fails, the later run is only slower.
    pub fn keep(&self, label: &Label) {
        if let Err(error) = label.attach(&self.git.directory) {
            tracing::debug!("not keeping a place: {error:#}");
        }
    }

    /// The variables for all that runs here: agents, gates, the set-up and hooks.
    pub fn environment(&self) -> Vec<(String, OsString)> {
        let mut variables = self.isolation.clone();
        variables.push(self.purpose.variable());
        variables
    }

    /// Looks at the files, which must be checked out, for ways in which a build or an import could lead elsewhere.
    pub async fn isolate(&mut self) -> Result<()> {
        let user = &self.checkout.session.repository;
        let others = OtherTrees { users: &user.layout.root, siblings: &registry::common_prefix(user)? };
        self.isolation = environment::isolating(&user.host, &self.git, &others).await?;
        if let Purpose::GateCheckout(_) = self.purpose {
            self.isolation.extend(ecosystems::careless_caches_off());
        }
        Ok(())
    }

    /// Makes the set-up due again, since what it installed may have been damaged.
    pub fn forget_setup(&mut self) {
        self.prepared_for = None;
        self.installed = None;
    }

    /// Copies the agents' uncommitted rule files, such as `CLAUDE.local.md`, and returns their paths.
    pub async fn copy_rule_files(&self) -> Result<Vec<String>> {
        rule_files::copy(&self.checkout, &self.git).await
    }

    /// Detaches HEAD at `commit`, and leaves the index and the files alone. Scripts find the run's branch there too.
    pub fn point_at(&self, commit: &CommitId) -> Result<()> {
        self.layout.detach_private_head(commit)?;
        self.layout.set_private_reference(&branch::reference(self.checkout.branch.name().as_deref()), commit)
    }

    /// Makes the index, the tracked files and the submodules match `tree`.
    pub async fn set_files(&self, tree: &Treeish) -> Result<()> {
        self.force_tree(&self.git, tree).await?;
        self.follow_submodules().await
    }

    /// `git` is this repository's handle, perhaps with another index.
    pub async fn force_tree(&self, git: &Git, tree: &Treeish) -> Result<()> {
        if let Err(error) = git.force_tree(tree).await {
            if error.is::<Halt>() {
                return Err(error);
            }
            // A command may have left a folder that git cannot write to.
            let directory = self.git.directory.clone();
            off_thread(move || files::open_folders(&directory)).await;
            git.force_tree(tree).await?;
        }
        // The user's sparse patterns know nothing of where the night's work has gone.
        let start = self.checkout.session.ledger().base.clone();
        if let Some(start) = start.filter(|_| self.layout.git_directory.join("info/sparse-checkout").exists()) {
            let changed = self.git.differences(&start.tree(), tree).await?.into_iter();
            let files = changed.filter(|change| change.to.as_ref().is_some_and(|version| !version.is_gitlink()));
            git.add_to_sparse_checkout(files.map(|change| change.path).collect()).await?;
        }
        Ok(())
    }

    pub async fn follow_submodules(&self) -> Result<()> {
        self.git.mirror_submodules(self.checkout.git(), self.checkout.session.settings.agents.idle_timeout).await
    }

    /// Undoes whatever an agent or a set-up command did to the config, and turns the user's hooks on.
    pub fn restore_config(&self) -> Result<()> {
        self.config.write_with_hooks(&self.layout)
    }

    /// Gates and set-up commands may run git, which is no reason for the user's hooks to run.
    pub fn turn_hooks_off(&self) -> Result<()> {
        self.config.write_without_hooks(&self.layout)
    }

    /// Copies a commit that builds on `base` to the user's repository. It is held until `label` is used again.
    pub async fn send_commit_home(&self, commit: &CommitId, base: &CommitId, label: &str) -> Result<()> {
        let reference = format!("{HELD_REFERENCES}{label}");
        let fetched = self.checkout.git().fetch_commit(&self.git.directory, commit, base, &reference).await;
        fetched.with_context(|| format!("cannot fetch the work from {}", self.git.directory.display()))
    }

    /// Copies a tree to the user's repository, and holds it until `label` is used again.
    pub async fn send_tree_home(&self, tree: &Treeish, base: &CommitId, label: &str) -> Result<()> {
        self.send_commit_home(&self.git.commit_aside(tree, base, HELD_MESSAGE).await?, base, label).await
    }
}

/// Holds a tree that the user's repository has, until `label` is used again.
pub async fn hold(user: &Git, tree: &Treeish, base: &CommitId, label: &str) -> Result<()> {
    user.set_reference(&format!("{HELD_REFERENCES}{label}"), &user.commit_aside(tree, base, HELD_MESSAGE).await?).await
}

fn carry_over(source: &Layout, target: &Path) -> Result<()> {
    for name in CARRIED_OVER {
        // Where the user's checkout is a linked worktree, some of these are its own and some are shared.
        let candidates = [source.git_directory.join(name), source.common_directory.join(name)];
        if let Some(found) = candidates.iter().find_map(|candidate| dunce::canonicalize(candidate).ok()) {
            files::copy(&found, &target.join(name))?;
        }
    }
    Ok(())
}
