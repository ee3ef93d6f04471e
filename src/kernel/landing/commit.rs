//! One `git commit` of the work and the bookkeeping, and what the user's hooks made of it.

use std::io::Read;

use anyhow::Result;

use crate::formats::plain_text::{clip, listed, one_line, printable};
use crate::git::{self, Change, STEP_TRAILER};
use crate::host::process::{Captured, End};
use crate::kernel::checkout::bookkeeping::{self, Edit};
use crate::kernel::landing::Landing;
use crate::kernel::workspace::Workspace;
use crate::kernel::workspace::reconcile::Survey;
use crate::model::halt::Halt;

const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];
const LARGEST_NEW_FILE: u64 = 500 << 10;

const MOST_REFORMATS: u32 = 2;

pub(crate) struct Commit {
    pub id: String,
    pub subject: String,
    pub edits: Vec<Edit>,
}

/// Why `git commit` has to be run again.
pub(crate) enum HookOutcome {
    /// A hook changed the files, so they must be judged again.
    Reformatted,
    Refused(String),
}

/// What hooks have changed during one landing.
#[derive(Default)]
pub(crate) struct Reformats {
    count: u32,
    /// Bookkeeping as we wrote it, and as a hook left it.
    bookkeeping: Vec<Edit>,
}

impl Reformats {
    fn apply(&self, edit: &mut Edit) {
        for hooked in &self.bookkeeping {
            if (&hooked.path, &hooked.before) == (&edit.path, &edit.after) {
                edit.after.clone_from(&hooked.after);
            }
        }
    }
}

impl Workspace {
    /// `None` when there is nothing to commit.
    pub(crate) async fn commit(
        &mut self,
        landing: &Landing<'_>,
        key: String,
        reformats: &mut Reformats,
    ) -> Result<Result<Option<Commit>, HookOutcome>> {
        let mut survey = self.reconcile().await?.clone();
        let mut edits = bookkeeping::edits(&self.site, landing.edit)?;
        edits.iter_mut().for_each(|edit| reformats.apply(edit));
        (self.surveyed, self.assignment.judged) = (None, Some(key));
        self.save()?;
        self.write_bookkeeping(&edits, |edit| &edit.after)?;
        if !self.session().settings.commits.enabled {
            self.has_leftovers = true;
            return Ok(Ok(None));
        }
        if !self.assignment.is_verified {
            self.leave_out_odd_files(&mut survey.work);
        }
        if survey.work.iter().any(|change| change.path.ends_with(".gitignore")) {
            self.warn_of_revealed_files(&survey);
        }
        if survey.work.is_empty() && !self.has_bookkeeping_to_commit(&edits).await? {
            return Ok(Ok(None));
        }
        let message = self.full_message(&(landing.message)());
        let attempt = async {
            let captured = self.run_git_commit(&survey, &message).await?;
            self.inspect_commit(captured, &edits, &survey.work).await
        };
        let rebuff = match attempt.await {
            Ok(Ok(id)) => {
                let subject = message.lines().next().unwrap_or_default().to_owned();
                return Ok(Ok(Some(Commit { id, subject, edits })));
            }
            Ok(Err(HookOutcome::Reformatted)) if reformats.count >= MOST_REFORMATS => {
                Ok(HookOutcome::Refused("The hook changes the files every time that it runs.".into()))
            }
            Ok(Err(rebuff)) => Ok(rebuff),
            Err(error) => Err(error),
        };
        let (hooked, is_again) = (self.changed_since_written(&edits)?, matches!(rebuff, Ok(HookOutcome::Reformatted)));
        if !self.is_private() && self.session().repository.head().await? == self.assignment.base {
            // A change that no further attempt takes along may be a task that the user added while the hook ran.
            edits.retain(|edit| is_again || hooked.iter().all(|it| it.path != edit.path));
            self.write_bookkeeping(&edits, |edit| &edit.before)?;
        }
        reformats.count += 1;
        reformats.bookkeeping.extend(hooked);
        rebuff.map(Err)
    }

    fn warn_of_revealed_files(&self, survey: &Survey) {
        let paths = survey.rest.iter().map(|change| &change.path);
        let revealed = listed(paths.filter(|path| self.site.custody.borrow().was_ignored(&self.git, path)));
        if !revealed.is_empty() {
            self.warn(format!("git no longer ignores your {revealed}; the loop still keeps that out of its commits"));
        }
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
        let unmentioned = listed(odd.into_iter().filter(|path| self.left_out.insert(path.clone())));
        if !unmentioned.is_empty() {
            self.warn(format!(
                "left {unmentioned} uncommitted: without verification, new links, binary files and files over 500 KiB stay out"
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

    async fn run_git_commit(&self, survey: &Survey, message: &str) -> Result<Captured> {
        let git = &self.git;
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

    /// Returns the commit, if it stands.
    async fn inspect_commit(
        &self,
        captured: Captured,
        edits: &[Edit],
        work: &[Change],
    ) -> Result<Result<String, HookOutcome>> {
        let (repository, base) = (&self.session().repository, &self.assignment.base);
        let has_hooks = COMMIT_HOOKS.iter().any(|hook| repository.layout.hooks.join(hook).exists());
        let output = printable(&self.session().secrets.mask(captured.output.trim())).into_owned();
        // A post-commit hook that hangs does not undo the commit.
        let is_made = captured.end.succeeded() || self.git.find_step(base, &self.assignment.step).await?.is_some();
        let is_a_hooks_refusal = has_hooks && matches!(captured.end, End::Exited(_)) && !is_gits_own_failure(&output);
        if !is_made && !is_a_hooks_refusal {
            let halt = Halt::failed(
                format!("nothing was committed: `git commit` {}\n{output}", captured.end.words()).trim_end(),
            );
            return Err(halt.hint("the work is kept; mend this and run the same command again").into());
        }
        let is_touched =
            has_hooks && (!self.changed_since_written(edits)?.is_empty() || self.has_unstaged(work).await?);
        if !is_made {
            return Ok(Err(if is_touched { HookOutcome::Reformatted } else { HookOutcome::Refused(output) }));
        }
        let id = if self.is_private() { self.git.head().await? } else { repository.head().await? };
        let is_unjudged = self.assignment.is_verified && Some(self.site.key_of(&id).await?) != self.assignment.judged;
        let has_swept = has_hooks && self.has_swept_user_files(&id).await?;
        if is_touched || is_unjudged || has_swept {
            self.git.move_head(&id, base, "a hook changed the commit").await?;
            return Ok(Err(if has_swept {
                HookOutcome::Refused("The hook stages the user's uncommitted files.".into())
            } else {
                HookOutcome::Reformatted
            }));
        }
        Ok(Ok(id))
    }

    async fn has_unstaged(&self, work: &[Change]) -> Result<bool> {
        let is_work = |change: &Change| work.iter().any(|own| own.path == change.path);
        Ok(self.git.status().await?.changes.iter().any(|it| it.is_unstaged && !it.is_dirty_submodule && is_work(it)))
    }
}

/// No fixer can mend these.
fn is_gits_own_failure(output: &str) -> bool {
    git::is_lock_message(output)
        || ["failed to sign", "failed to write commit object", "No space left"].iter().any(|it| output.contains(it))
}
