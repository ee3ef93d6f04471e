//! Which of a plan's tasks are done, and which the walk will take.

use std::collections::HashSet;

use anyhow::Result;

use super::job::Job;
use super::options::Options;
use super::work_log;
use crate::formats::document::Document;
use crate::formats::plain_text::{listed, one_line};
use crate::formats::plan::{self, Phase, Plan, PlanEntry, PlanTask, Style};
use crate::git::{Git, drops, history, records};
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::ids::CommitId;
use crate::model::task::TaskState;
use crate::record::{BranchRecord, Note};
use crate::store::assignment::Assignment;
use crate::store::{files, task_master};

pub struct Route {
    pub plan: Plan,
    pub text: String,
    /// The ids of the finished tasks. For a template plan they come from git, and include those of other plans.
    done: HashSet<String>,
    /// The ids of those that the user has dropped. They are not walked again, and what depends on them waits.
    pub(super) dropped: Vec<String>,
    /// The positions in the plan of the tasks that are still to be walked, in order.
    ahead: Vec<usize>,
    pub warnings: Vec<String>,
}

impl Route {
    /// With `may_repeat`, the task that `--from` names is walked even if it is done.
    pub async fn find(repository: &Repository, options: &Options, may_repeat: bool) -> Result<Self> {
        let own_tip = match &options.branch {
            Some(branch) => repository.find_tip(branch).await?,
            None => None,
        };
        let mut text = read_plan(repository, options, own_tip.as_ref()).await?;
        let (git, tip) = (&repository.git, own_tip.as_deref().unwrap_or("HEAD"));
        // A squash may keep neither a task's id nor, where the plan is not committed, its tick.
        let records = records::all(git).await?;
        let counts =
            |record: &BranchRecord, note: &Note| note.is_merged || options.branch.as_ref() == Some(&record.branch);
        if !records.is_empty() && git.resolve(&format!("{tip}:{}", options.plan)).await.ok().flatten().is_none() {
            text = records.iter().fold(text, |text, it| it.record.tick(&text, |note| counts(&it.record, note)));
        }
        let tag = task_master::current_tag(&git.file(&options.plan));
        let plan = Plan::parse_tag(&text, tag.as_deref()).map_err(|mistake| {
            Halt::bad_input(format!("{}:{}: {}", options.plan, mistake.line, mistake.problem)).hint(mistake.fix)
        })?;
        let is_template = plan.style == Style::Template;
        let mut committed = git.done_task_ids(tip).await?;
        for PlanEntry { task, .. } in plan.entries.iter().filter(|_| is_template) {
            let is_recorded = records.iter().any(|it| it.record.has_finished(task, |note| counts(&it.record, note)));
            if is_recorded && !committed.contains(&task.id) {
                committed.insert(0, task.id.clone());
            }
        }
        let still_out = drops::still_out(git, tip, &drops::all(git, tip).await?).await?;
        let is_dropped = |task: &&PlanTask| still_out.iter().any(|it| it.title == one_line(&task.title));
        let dropped =
            plan.entries.iter().map(|entry| &entry.task).filter(is_dropped).map(|task| task.id.clone()).collect();
        let latest = committed.iter().find_map(|id| plan.entries.iter().position(|entry| entry.task.id == *id));
        // A template plan carries on after the task that was committed last.
        let after_latest = latest.filter(|_| is_template).map_or(0, |latest| latest + 1);
        let committed: HashSet<String> = committed.into_iter().collect();
        let mut warnings = plan.warnings(&options.plan);
        if options.branch.is_none() {
            warnings.extend(work_log::disagreements(repository, &plan, &committed)?);
        }
        let mut done = if is_template { committed } else { HashSet::new() };
        let marked = plan.entries.iter().filter(|entry| entry.state == TaskState::Done);
        done.extend(marked.map(|entry| entry.task.id.clone()));
        let mut route = Self { plan, text, done, dropped, ahead: Vec::new(), warnings };
        for id in &options.cleared_gates {
            route.position(id, "--clear-gate")?;
        }
        let from = options.from.as_ref().map(|id| route.position(id, "--from")).transpose()?;
        let begun = Job::unfinished(&Assignment::all(&repository.store)?, &repository.store)?;
        route.ahead = route.tasks_from(after_latest, &begun);
        if let Some(from) = from {
            route.start_at(from, may_repeat, &begun);
        }
        let gaps: Vec<&str> = route.passed_over().collect();
        if !gaps.is_empty() {
            route.warnings.push(format!("gap: {} not done and passed over; --from ID goes back", listed(gaps)));
        }
        Ok(route)
    }

    fn position(&self, id: &str, flag: &str) -> Result<usize, Halt> {
        self.plan.position(id).ok_or_else(|| {
            let ids = listed(self.plan.entries.iter().map(|entry| &entry.task.id));
            Halt::bad_input(format!("{flag}: the plan has no task {id}")).hint(format!("its tasks are {ids}"))
        })
    }

    /// The open tasks from `start` on, and earlier ones that were begun: parallel tasks land out of order.
    fn tasks_from(&self, start: usize, begun: &[Job]) -> Vec<usize> {
        let is_due = |position: &usize| {
            let entry = &self.plan.entries[*position];
            let job = begun.iter().find(|job| job.task.id == entry.task.id && job.task.title == entry.task.title);
            let is_open = entry.state == TaskState::Open && !self.is_done(&entry.task.id);
            job.is_some_and(Job::is_landing) || (is_open && (*position >= start || job.is_some()))
        };
        (0..self.plan.entries.len()).filter(is_due).collect()
    }

    fn start_at(&mut self, from: usize, may_repeat: bool, begun: &[Job]) {
        let id = self.plan.entries[from].task.id.clone();
        if may_repeat && self.ahead.first() != Some(&from) {
            let history = match self.ahead().next() {
                _ if self.is_done(&id) => "it is done already".to_owned(),
                Some(next) => format!("the next task is {}", next.id),
                None => "the walk is past it".into(),
            };
            self.warnings.push(format!("starting at {id} as --from says, although by the history {history}"));
        }
        self.ahead = self.tasks_from(from, begun);
        self.ahead.retain(|position| *position >= from);
        if may_repeat && self.ahead.first() != Some(&from) {
            self.ahead.insert(0, from);
        }
    }

    pub fn is_done(&self, id: &str) -> bool {
        self.done.contains(id)
    }

    pub fn ahead(&self) -> impl Iterator<Item = &PlanTask> {
        self.ahead.iter().map(|position| &self.plan.entries[*position].task)
    }

    /// The ids of the tasks that are neither done nor ahead.
    pub(super) fn passed_over(&self) -> impl Iterator<Item = &str> {
        let others = self.plan.entries.iter().enumerate().filter(|(at, _)| self.ahead.binary_search(at).is_err());
        others.map(|(_, entry)| entry.task.id.as_str()).filter(|id| !self.is_done(id))
    }

    /// Whether unfinished work belongs to a task that is still ahead.
    pub(super) fn holds(&self, assignment: &Assignment) -> bool {
        self.ahead().any(|task| assignment.task.id.as_ref() == Some(&task.id) && assignment.task.title == task.title)
    }

    pub(super) fn phase_before(&self, task: &PlanTask) -> Option<Phase> {
        let previous = self.plan.position(&task.id)?.checked_sub(1)?;
        self.plan.entries[previous].task.phase.clone()
    }

    pub(super) fn finish(&mut self, id: &str) {
        self.ahead.retain(|position| self.plan.entries[*position].task.id != id);
        self.done.insert(id.to_owned());
        self.dropped.retain(|dropped| dropped != id);
    }

    /// How many tasks are done, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        (self.plan.entries.iter().filter(|entry| self.is_done(&entry.task.id)).count(), self.plan.entries.len())
    }
}

async fn read_plan(repository: &Repository, options: &Options, own_tip: Option<&CommitId>) -> Result<String> {
    let path = &options.plan;
    let mut text = files::read_document(&repository.git.file(path), files::TASK_FILE_LIMIT)?.map(|plan| plan.text);
    if let Some(tip) = own_tip.filter(|_| options.is_plan_in_tree) {
        text = plan_of_branch(&repository.git, tip, path, text).await?;
    }
    Ok(text.ok_or_else(|| Halt::bad_input(format!("there is no plan at {path}")).hint("name one with --plan PATH"))?)
}

/// A branch of the loop's own follows its own plan, unless the user has changed theirs. Then it follows theirs, with
/// the branch's ticks.
async fn plan_of_branch(git: &Git, tip: &CommitId, path: &str, users: Option<String>) -> Result<Option<String>> {
    let text_at = async |commit: &CommitId| -> Result<Option<String>> {
        Ok(git.file_at(commit, path).await?.map(|bytes| Document::or_empty(Some(bytes)).text))
    };
    let Some(ours) = text_at(tip).await? else { return Ok(users) };
    let shared = match history::merge_base(git, &git.head().await?, tip).await? {
        Some(base) => text_at(&base).await?,
        None => None,
    };
    let Some(users) = users.filter(|users| Some(users) != shared.as_ref()) else { return Ok(Some(ours)) };
    let entries = plan::all_entries(&ours);
    let done = entries.iter().filter(|entry| entry.state == TaskState::Done);
    Ok(Some(done.fold(users, |text, entry| plan::mark_done(&text, &entry.task))))
}
