//! From work in hand to one commit on the branch. Under verification that commit is the tree that passed.

use std::io::Read;

use anyhow::Result;

use super::branch::{self, Edit, Published};
use super::gates::{Gate, GateFailure, Recall};
use super::workspace::Workspace;
use crate::formats::plain_text::{clip, clip_start, listed, one_line, printable};
use crate::git::{self, Change, STEP_TRAILER};
use crate::host::process::{Captured, End};
use crate::model::event::Event;
use crate::model::halt::Halt;
use crate::store::files;

const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
const LARGEST_NEW_FILE: u64 = 500 << 10;

pub struct Landing<'a> {
    pub gates: &'a [Gate],
    /// Asked at the last moment, since a subject may hold a running number.
    pub message: &'a dyn Fn() -> String,
    /// Given a bookkeeping file's path and text, returns its new text. It may be called more than once.
    pub edit: &'a dyn Fn(&str, &str) -> String,
    /// How many tasks this completes.
    pub tasks: u64,
}

/// Why work did not land. It is still in the workspace.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Setback {
    Red(GateFailure),
    /// With the output of the commit hook.
    Refused(String),
    /// With git's account of it.
    Conflict(String),
    /// It changes files in which the user has uncommitted changes.
    UserFiles(Vec<String>),
    /// It changes something that no task may; with the whole sentence.
    Forbidden(String),
}

impl Setback {
    pub fn summary(&self) -> String {
        match self {
            Self::Red(failure) => format!("{} fails", failure.name()),
            Self::Refused(_) => "a git hook refuses the commit".into(),
            Self::Conflict(_) => "it conflicts with work that landed first".into(),
            Self::UserFiles(paths) => format!("it needs {}, in which you have uncommitted changes", listed(paths)),
            Self::Forbidden(sentence) => sentence.clone(),
        }
    }

    pub fn output(&self) -> String {
        match self {
            Self::Red(failure) => format!("$ {}\n{}", failure.command, failure.output),
            Self::Refused(output) | Self::Conflict(output) => output.clone(),
            Self::UserFiles(_) | Self::Forbidden(_) => String::new(),
        }
    }

    /// The summary, and under it the end of the output.
    pub fn account(&self) -> String {
        format!("{}\n{}", self.summary(), clip_start(self.output().trim(), 6000)).trim_end().to_owned()
    }

    /// Ends the run, for a caller that has no remedy.
    pub fn halt(&self) -> Halt {
        Halt::failed(
            format!("nothing was committed: {}\n{}", self.summary(), clip_start(self.output().trim(), 2000)).trim_end(),
        )
        .hint("the work is kept; commit it yourself, or remove the cause and run the same command again")
    }
}

impl Landing<'_> {
    /// Only the bookkeeping as it stands, which needs no gates.
    pub fn of_bookkeeping<'a>(message: &'a dyn Fn() -> String) -> Landing<'a> {
        Landing { gates: &[], message, edit: &|_, text| text.to_owned(), tasks: 0 }
    }
}

struct Commit {
    id: String,
    subject: String,
    edits: Vec<Edit>,
}

enum Attempt {
    Made(Commit),
    NothingToCommit,
    /// A hook changed the files, so they must be judged again.
    Reformatted,
    Refused(String),
}

impl Workspace {
    /// Judges the work where it is, without landing it. Returns the key of the tree that passed.
    pub async fn check(&mut self, gates: &[Gate]) -> Result<Result<String, Setback>> {
        let mut adopted = false;
        loop {
            if let Some(setback) = self.objection().await? {
                return Ok(Err(setback));
            }
            let (tree, base) = (self.stage_tree().await?, self.assignment.base.clone());
            let key = self.site.key_of(&tree).await?;
            if let Err(failure) = self.run_gates(gates, Recall::Any(&key)).await? {
                return Ok(Err(Setback::Red(failure)));
            }
            let is_changed = self.survey().await?.work.iter().any(|change| change.is_unstaged);
            if self.assignment.base != base {
                continue;
            }
            if is_changed && !std::mem::replace(&mut adopted, true) {
                self.emit(Event::Info { text: "a gate changed files; taking its changes and gating again".into() });
                continue;
            }
            if is_changed {
                // It changes them every time. What passed is the tree that it was given.
                self.revert_to(&tree, "changed again by a gate").await?;
                self.stage_tree().await?;
            }
            return Ok(Ok(key));
        }
    }

    async fn objection(&mut self) -> Result<Option<Setback>> {
        let site = self.site.clone();
        let settings = &site.session.settings;
        let config = settings.config_in_tree();
        let work = &self.survey().await?.work;
        let is_protected =
            |change: &&Change| settings.verify.protect.is_match(&change.path) || Some(&change.path) == config.as_ref();
        let protected: Vec<&str> = work.iter().filter(is_protected).map(|change| change.path.as_str()).collect();
        let setback = match work.iter().find(|change| change.is_dirty_submodule) {
            _ if !protected.is_empty() => Some(format!("it changes {}, which no task may change", listed(protected))),
            Some(change) => Some(format!("it leaves uncommitted changes inside the submodule {}", change.path)),
            None => None,
        };
        Ok(self.needed_user_files().or(setback.map(Setback::Forbidden)))
    }

    pub fn needed_user_files(&self) -> Option<Setback> {
        let paths: Vec<String> = self.assignment.user_files.iter().map(|(path, _)| path.clone()).collect();
        (!paths.is_empty()).then_some(Setback::UserFiles(paths))
    }

    /// Stages the work and nothing else of ours, and returns the tree.
    async fn stage_tree(&mut self) -> Result<String> {
        let (git, site, is_private) = (self.git.clone(), self.site.clone(), self.is_private());
        let survey = self.survey().await?;
        git.stage(&survey.work).await?;
        let is_the_users = |change: &Change| !is_private && site.custody.borrow().user.contains_key(&change.path);
        let (theirs, strays): (Vec<&Change>, Vec<&Change>) =
            survey.rest.iter().filter(|it| it.is_staged()).partition(|it| is_the_users(it));
        git.set_entries(strays.iter().map(|change| (change.path.as_str(), change.in_head.as_ref()))).await?;
        let unstaged: Vec<_> = theirs.iter().map(|change| (change.path.clone(), change.in_head.clone())).collect();
        let tree = git.write_tree().await?;
        if let Some(survey) = &mut self.surveyed {
            survey.work.iter_mut().for_each(|change| change.is_unstaged = false);
        }
        if unstaged.is_empty() { Ok(tree) } else { git.tree_with_entries(&tree, &unstaged).await }
    }

    /// Gates the work, commits it and moves the branch. Returns the commit, if there was anything to commit.
    ///
    /// Safe to repeat: the step's trailer shows when an earlier process got that far.
    pub async fn land(&mut self, landing: &Landing<'_>) -> Result<Result<Option<String>, Setback>> {
        let site = self.site.clone();
        if let Some((id, subject)) = self.landed.take() {
            return self.announce(landing, Some(Commit { id, subject, edits: Vec::new() }), true).map(Ok);
        }
        let mut reformats = 0;
        loop {
            let mut ticket = None;
            if self.is_private() {
                if let Some(setback) = self.objection().await? {
                    return Ok(Err(setback));
                }
                let work = self.stage_tree().await?;
                match site.queue.reach_front(self, &work, landing.gates).await? {
                    Ok((front, Ok(()))) => ticket = Some(front),
                    Ok((_, Err(failure))) => return Ok(Err(Setback::Red(failure))),
                    Err(conflict) => return Ok(Err(conflict)),
                }
            }
            let key = match self.assignment.is_verified {
                true => self.check(landing.gates).await?,
                false => self.needed_user_files().map_or(Ok(String::new()), Err),
            };
            let commit = match self
                .commit(
                    landing,
                    match key {
                        Ok(key) => key,
                        Err(setback) => return Ok(Err(setback)),
                    },
                )
                .await?
            {
                Attempt::Made(commit) => Some(commit),
                Attempt::NothingToCommit => None,
                Attempt::Reformatted if reformats < 2 => {
                    reformats += 1;
                    continue;
                }
                Attempt::Reformatted => {
                    return Ok(Err(Setback::Refused("The hook changes the files every time that it runs.".into())));
                }
                Attempt::Refused(output) => return Ok(Err(Setback::Refused(output))),
            };
            if let Some(commit) = commit.as_ref().filter(|_| self.is_private()) {
                let published = branch::publish(self, &commit.id, &commit.edits, landing.edit).await?;
                if !matches!(published, Published::Landed) {
                    self.git.move_head(&commit.id, &self.assignment.base, "not published").await?;
                    match published {
                        Published::UserFiles(paths) => return Ok(Err(Setback::UserFiles(paths))),
                        _ => continue,
                    }
                }
            }
            let landed = self.announce(landing, commit, false);
            ticket.into_iter().for_each(|ticket| ticket.landed());
            return landed.map(Ok);
        }
    }

    fn announce(&mut self, landing: &Landing<'_>, commit: Option<Commit>, is_repeat: bool) -> Result<Option<String>> {
        let is_new = landing.tasks > 0 && self.count(|ledger| ledger.tasks_done += landing.tasks)?;
        if let Some(Commit { id, subject, .. }) = commit.as_ref().filter(|_| is_new || !is_repeat) {
            self.emit(Event::Committed { commit: id.clone(), subject: subject.clone() });
            self.assignment.base.clone_from(id);
        }
        if is_new {
            let tasks_done = self.session().ledger().tasks_done;
            self.emit(Event::TaskDone { tasks_done });
        }
        Ok(commit.map(|commit| commit.id))
    }

    async fn commit(&mut self, landing: &Landing<'_>, key: String) -> Result<Attempt> {
        let site = self.site.clone();
        let settings = &site.session.settings;
        let mut survey = self.survey().await?.clone();
        let edits = branch::edits(&site, landing.edit)?;
        self.surveyed = None;
        self.assignment.judged = Some(key);
        self.save()?;
        self.write_bookkeeping(&edits, |edit| &edit.after)?;
        if !settings.commits.enabled {
            self.has_leftovers = true;
            return Ok(Attempt::NothingToCommit);
        }
        if !self.assignment.is_verified {
            self.leave_out_odd_files(&mut survey.work);
        }
        let mut has_bookkeeping = false;
        for edit in edits.iter().filter(|edit| site.committed_bookkeeping.contains(&edit.path)) {
            has_bookkeeping |= edit.before != edit.after
                || match self.is_private() {
                    true => self.git.file_at(&self.assignment.base, &edit.path).await? != edit.after,
                    false => survey.rest.iter().any(|change| change.path == edit.path),
                };
        }
        if survey.work.is_empty() && !has_bookkeeping {
            return Ok(Attempt::NothingToCommit);
        }
        let message = self.full_message(&(landing.message)());
        let captured = self.run_git_commit(&survey, &edits, &message).await;
        let attempt = match captured {
            Ok(captured) => self.inspect_commit(captured, &message, &edits, &survey.work).await,
            Err(error) => Err(error),
        };
        let head = if self.is_private() { None } else { Some(site.session.repository.head().await?) };
        if !matches!(attempt, Ok(Attempt::Made(_))) && head.is_some_and(|head| head == self.assignment.base) {
            // The user may have added a task while a hook ran.
            let mut edits = edits;
            edits.retain(|edit| files::read_optional(&self.git.file(&edit.path)).is_ok_and(|now| now == edit.after));
            self.write_bookkeeping(&edits, |edit| &edit.before)?;
        }
        attempt
    }

    fn write_bookkeeping(&self, edits: &[Edit], version: fn(&Edit) -> &Option<Vec<u8>>) -> Result<()> {
        for edit in edits.iter().filter(|edit| self.is_private() || edit.before != edit.after) {
            let file = self.git.file(&edit.path);
            match version(edit) {
                Some(bytes) if self.is_private() => files::create(&file, |file| std::fs::write(file, bytes))?,
                Some(bytes) => files::replace(&file, bytes)?,
                None => files::remove(&file)?,
            }
        }
        Ok(())
    }

    /// Without verification, new links, large files and binary files stay out, as they did in the original module.
    fn leave_out_odd_files(&mut self, work: &mut Vec<Change>) {
        let is_odd = |change: &mut Change| {
            let file = self.git.file(&change.path);
            let is_binary = || {
                let mut start = Vec::new();
                std::fs::File::open(&file).and_then(|file| file.take(8000).read_to_end(&mut start)).is_ok()
                    && start.contains(&0)
            };
            change.is_untracked()
                && std::fs::symlink_metadata(&file)
                    .is_ok_and(|it| it.is_symlink() || it.len() > LARGEST_NEW_FILE || is_binary())
        };
        let odd: Vec<String> = work.extract_if(.., is_odd).map(|change| change.path).collect();
        self.has_leftovers = !odd.is_empty();
        if self.has_leftovers {
            self.warn(format!(
                "not committed, as new links, binary files and files over 500 KiB are not: {}",
                listed(odd)
            ));
        }
    }

    fn full_message(&self, message: &str) -> String {
        let message = self.session().secrets.mask(message);
        let (subject, body) = message.split_once('\n').unwrap_or((&message, ""));
        let (subject, body) = (clip(&one_line(subject), 300).into_owned(), printable(body.trim()));
        // Trailers count only when they share the last paragraph.
        let ends_in_trailer = body.lines().last().is_some_and(|line| line.starts_with("Co-Authored-By: "));
        let gap = if body.is_empty() {
            ""
        } else if ends_in_trailer {
            "\n"
        } else {
            "\n\n"
        };
        format!("{subject}\n\n{body}{gap}{STEP_TRAILER}: {}\n", self.assignment.step)
    }

    async fn run_git_commit(&self, survey: &super::survey::Survey, edits: &[Edit], message: &str) -> Result<Captured> {
        // Compressing a large backlog anew for every task would be most of the loop's own time; git's next repack does it.
        let is_large = edits.iter().any(|edit| edit.after.as_ref().is_some_and(|bytes| bytes.len() > 256 << 10));
        let git = if is_large { self.git.with_setting("core.looseCompression=0") } else { self.git.clone() };
        let bookkeeping = self.site.committed_bookkeeping.iter().map(|path| Change {
            path: path.clone(),
            is_unstaged: true,
            ..Change::default()
        });
        git.stage(survey.work.iter().chain(&bookkeeping.collect::<Vec<_>>())).await?;
        let settings = &self.session().settings;
        let timeout = settings.checks.timeout.or(settings.agents.idle_timeout);
        let is_foreign =
            |change: &&Change| change.is_staged() && !self.site.committed_bookkeeping.contains(&change.path);
        let foreign: Vec<&Change> = survey.rest.iter().filter(is_foreign).collect();
        if foreign.is_empty() {
            return git.commit(message, timeout).await;
        }
        // What the user has staged stays staged, and out of this commit.
        let (apart, _scratch) = git.on_copy_of_index(&self.layout)?;
        apart.set_entries(foreign.iter().map(|change| (change.path.as_str(), change.in_head.as_ref()))).await?;
        let captured = apart.commit(message, timeout).await?;
        if captured.end.succeeded() {
            let committed = git.differences(&self.assignment.base, "HEAD").await?;
            let ours = committed.iter().filter(|it| foreign.iter().all(|change| change.path != it.path));
            git.set_entries(ours.map(|it| (it.path.as_str(), it.to.as_ref()))).await?;
        }
        Ok(captured)
    }

    async fn inspect_commit(
        &mut self,
        captured: Captured,
        message: &str,
        edits: &[Edit],
        work: &[Change],
    ) -> Result<Attempt> {
        let has_hooks = COMMIT_HOOKS.iter().any(|hook| self.session().repository.layout.hooks.join(hook).exists());
        let output = printable(&self.session().secrets.mask(captured.output.trim())).into_owned();
        let id = if self.is_private() { self.git.head().await? } else { self.session().repository.head().await? };
        // A post-commit hook that hangs does not undo the commit.
        let is_made = captured.end.succeeded()
            || self.git.find_step(&self.assignment.base, &self.assignment.step).await?.is_some();
        let is_gits_own = git::is_lock_message(&output)
            || output.contains("failed to sign")
            || output.contains("failed to write commit object");
        if !is_made
            && (!has_hooks
                || is_gits_own
                || !matches!(captured.end, End::Exited(_))
                || output.contains("No space left"))
        {
            let halt = Halt::failed(
                format!("nothing was committed: `git commit` {}\n{output}", captured.end.words()).trim_end(),
            );
            return Err(halt.hint("the work is kept; mend this and run the same command again").into());
        }
        let is_touched = has_hooks && {
            let status = self.git.status().await?;
            status
                .changes
                .iter()
                .any(|now| now.is_unstaged && !now.is_dirty_submodule && work.iter().any(|was| was.path == now.path))
        };
        if !is_made {
            return Ok(if is_touched { Attempt::Reformatted } else { Attempt::Refused(output) });
        }
        let is_unjudged = self.assignment.is_verified && Some(self.site.key_of(&id).await?) != self.assignment.judged;
        let has_swept = has_hooks && self.has_swept_user_files(&id).await?;
        if is_touched || is_unjudged || has_swept {
            self.git.move_head(&id, &self.assignment.base, "a hook changed the commit").await?;
            return Ok(if has_swept {
                Attempt::Refused("The hook stages the user's uncommitted files.".into())
            } else {
                Attempt::Reformatted
            });
        }
        Ok(Attempt::Made(Commit {
            id,
            subject: message.lines().next().unwrap_or_default().to_owned(),
            edits: edits.to_vec(),
        }))
    }
}
