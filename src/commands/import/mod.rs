//! `agentic-loop import`.

mod branches;
mod sources;
mod summary;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::branches::Branches;
use self::summary::Summary;
use super::options::Common;
use crate::config::Settings;
use crate::formats::backlog::Backlog;
use crate::formats::document::Document;
use crate::formats::imported::following::{self, Change, Changes, Follower, Standing};
use crate::formats::imported::known::Known;
use crate::formats::imported::selection::{self, Cycle, Selection};
use crate::formats::imported::{self, LONGEST_TEXT, Reading};
use crate::formats::markdown;
use crate::git::known_tasks;
use crate::github::{self, Client};
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::task::TaskState;
use crate::store::assignment::{Assignment, Location};
use crate::store::files::{self, Swap, TASK_FILE_LIMIT};
use crate::store::values;
use crate::views;
use crate::workflows::pull_request::whose;

const EXAMPLES: &str = "\
Examples:
  agentic-loop import --github --label agent
  agentic-loop import .beads/issues.jsonl
  agentic-loop import backlog/
  agentic-loop import specs/001-export/tasks.md
  gh issue list --json number,title,body,url | agentic-loop import -";
/// It has the ids of the tasks that an import has withdrawn, so that one whose issue is opened again comes back.
const WITHDRAWN: &str = "withdrawn.json";

/// Add GitHub issues, beads issues or a plan's tasks to the backlog, each once
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The output of `gh issue list --json`, beads JSONL, a folder of Backlog.md tasks, or a plan that `walk` reads; - is standard input
    #[arg(required_unless_present = "github", conflicts_with_all = ["github", "label"])]
    file: Option<PathBuf>,
    /// Take the repository's open issues, through gh
    #[arg(long)]
    github: bool,
    /// Only the issues with this label; may be repeated
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    label: Vec<String>,
    /// Show what would be added, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let (repository, settings) = common.project_without_agent(common.overrides()?).await?;
    let path = &settings.backlog.path;
    let file = repository.git.file(path);
    let from_file = match &args.file {
        Some(source) if dunce::canonicalize(source).is_ok_and(|source| source == file) => {
            return Err(Halt::bad_input(format!("{path} is the backlog itself")).hint("name another file").into());
        }
        Some(source) => Some(sources::read(source, &repository)?),
        None => None,
    };
    let branches = Branches::open(&repository, &settings, args.github).await?;
    let import = Import::new(&repository, path, branches).await?;
    let mut reading = match from_file {
        Some(reading) => reading,
        None => import.read_github(&settings, &args.label).await?,
    };
    // The backlog is committed, and people paste keys into issues.
    let secrets = repository.git.secrets().await?;
    for item in &mut reading.items {
        item.title = secrets.mask(&item.title).into_owned();
        item.text = secrets.mask(&item.text).into_owned();
    }
    views::report_warnings(&reading.warnings);

    let summary = import.take_in(&reading, args.dry_run).await?;
    let too_long = summary.selection.added.iter().filter(|item| item.text.chars().nth(LONGEST_TEXT).is_some());
    let cut = too_long.map(|item| format!("the text of {} is cut after {LONGEST_TEXT} characters", item.id));
    views::report_warnings(&[cut.collect(), summary.warnings(&common.command_line())].concat());
    views::say(&if common.json { summary.json().to_string() } else { summary.text(path, args.dry_run) });
    Ok(0)
}

/// What an import has to know of the project, apart from the user's backlog.
struct Import<'a> {
    repository: &'a Repository,
    path: &'a str,
    branches: Branches,
    history: Known,
    withdrawn: HashSet<String>,
}

impl<'a> Import<'a> {
    /// Work on the loop's own branches counts before it is merged, also when only the remote has such a branch.
    async fn new(repository: &'a Repository, path: &'a str, branches: Branches) -> Result<Self> {
        let withdrawn = values::load(&repository.store.tree.join(WITHDRAWN))?.unwrap_or_default();
        let (git, revisions) = (&repository.git, ["HEAD", "--branches", "--remotes"]);
        let mut history = match git.resolve("HEAD").await? {
            Some(_) => known_tasks::find(git, &revisions, "HEAD", path, &withdrawn).await?,
            None => Known::default(),
        };
        branches.add_to(&mut history);
        Ok(Self { repository, path, branches, history, withdrawn })
    }

    fn read_backlog(&self) -> Result<Option<Document>, Halt> {
        files::read_document(&self.repository.git.file(self.path), TASK_FILE_LIMIT)
    }

    fn known_with(&self, backlog: &str) -> Known {
        let mut known = self.history.clone();
        known.add_backlog(backlog);
        known
    }

    async fn read_github(&self, settings: &Settings, labels: &[String]) -> Result<Reading> {
        let backlog = self.read_backlog()?.unwrap_or_default().text;
        let mut in_hand = BTreeMap::new();
        for text in self.branches.backlogs().chain([backlog.as_str()]) {
            for entry in Backlog::parse(text).entries.iter().filter(|entry| entry.state != TaskState::Done) {
                in_hand.extend(entry.outline().id.zip(imported::source_of(entry.body).map(str::to_owned)));
            }
        }
        in_hand.extend(self.branches.unmerged().filter_map(|(_, note)| note.id.clone().zip(note.source.clone())));
        let client = Client::new(self.repository.host.clone(), &self.repository.layout.root, views::warn);
        let project = whose::issues(self.repository, settings, client).await?;
        github::issues::read(&project, labels, &self.known_with(&backlog), &in_hand).await
    }

    async fn take_in(mut self, reading: &Reading, is_dry_run: bool) -> Result<Summary> {
        let store = &self.repository.store;
        // A run, or the user, may be writing the backlog at this moment.
        loop {
            let before = self.read_backlog()?;
            let document = before.clone().unwrap_or_else(|| Document::default().with_text("# Backlog\n".into()));
            let selection = selection::select(&reading.items, self.known_with(&document.text)).map_err(refusal)?;
            let assignments = Assignment::all(store)?;
            let follower = self.follower(&selection, &document.text, &assignments);
            let mut changes = Changes::new();
            let mut text = follower.follow(&document.text, &mut changes);
            self.branches.backlogs().for_each(|backlog| drop(follower.follow(backlog, &mut changes)));

            // A run in the user's tree would take such edits for its agent's, and undo them or count them as work.
            let is_postponed = text != document.text
                && assignments.iter().any(|assignment| assignment.location == Location::Here)
                && store.runs()?.iter().any(|run| run.is_alive);
            if is_postponed {
                (text, changes) = (document.text.clone(), Changes::new());
            }
            let text = self.with_added(text, &selection)?;
            if changes.values().any(|change| change.is_update()) {
                following::refuse_cycle_in(&text).map_err(refusal)?;
            }

            let mut copy = None;
            if !is_dry_run && text != document.text {
                let has_notes = changes.values().any(|change| *change == Change::Withdrawn { had_notes: true });
                copy = has_notes.then(|| self.repository.keep_copy(self.path)).transpose()?;
                let after: Vec<u8> = document.with_text(text).into();
                if !self.replace(&self.repository.git.file(self.path), before, &after)? {
                    continue;
                }
                self.note_withdrawn(&selection, &changes)?;
            }
            if !is_dry_run && !changes.is_empty() {
                self.branches.follow(self.repository, &follower).await?;
            }
            let cancelled_work = self.branches.cancelled_work(&selection.earlier);
            return Ok(Summary { selection, changes, cancelled_work, copy, is_postponed });
        }
    }

    fn follower<'s>(&self, selection: &'s Selection, backlog: &str, assignments: &[Assignment]) -> Follower<'s> {
        let mut follower = Follower::new(&selection.earlier);
        follower.note_backlog(backlog);
        self.branches.tell(&mut follower);
        for id in assignments.iter().filter_map(|assignment| assignment.task.id.as_ref()) {
            follower.note(id, Standing::Begun);
        }
        follower
    }

    fn with_added(&self, text: String, selection: &Selection) -> Result<String, Halt> {
        if selection.added.is_empty() {
            return Ok(text);
        }
        if let Some(line) = markdown::unclosed_line(&text) {
            let problem =
                format!("{}:{line}: a code fence or a comment never ends, and would hide the tasks", self.path);
            return Err(Halt::bad_input(problem).hint("close it, and import again"));
        }
        Ok(imported::append(&text, &selection.added))
    }

    /// Returns false, and writes nothing, if the file is no longer `before`.
    fn replace(&self, file: &Path, before: Option<Document>, after: &[u8]) -> Result<bool> {
        if after.len() as u64 > TASK_FILE_LIMIT {
            let problem = format!("{} would be larger than the limit of {} MiB", self.path, TASK_FILE_LIMIT >> 20);
            return Err(Halt::bad_input(problem).hint("import fewer tasks at a time").into());
        }
        Ok(matches!(files::replace_if_unchanged(file, before.map(Vec::from).as_deref(), after)?, Swap::Done(_)))
    }

    fn note_withdrawn(&self, selection: &Selection, changes: &Changes) -> Result<()> {
        let mut ids = self.withdrawn.clone();
        for item in &selection.added {
            ids.remove(&item.id.to_lowercase());
        }
        let withdrawn = changes.iter().filter(|(_, change)| matches!(change, Change::Withdrawn { .. }));
        ids.extend(withdrawn.map(|(id, _)| id.to_lowercase()));
        if ids == self.withdrawn { Ok(()) } else { values::save(&self.repository.store.tree.join(WITHDRAWN), &ids) }
    }
}

fn refusal(cycle: Cycle) -> Halt {
    Halt::bad_input(cycle.to_string()).hint("remove one of them, and import again")
}
