//! The goal file while a run keeps it: progress goes in, and nothing that it asks for comes out.

use anyhow::Result;

use crate::formats::document::Document;
use crate::formats::goal_file::{self, GoalFile};
use crate::formats::plain_text::{clip, one_line};
use crate::kernel::session::Session;
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::model::task::Task;
use crate::store::files;

pub const FOLDER: &str = ".agents/goal/";
pub const PATH: &str = ".agents/goal/GOAL.md";

/// What the command line asks for.
#[derive(Default)]
pub struct Request {
    /// A goal to start, in place of any that is active.
    pub goal: Option<String>,
    pub criteria: Vec<String>,
    pub allow: Vec<String>,
    pub replaces_unasked: bool,
}

pub struct GoalDocument {
    pub file: GoalFile,
    /// For its encoding.
    document: Document,
}

impl GoalDocument {
    pub fn read(repository: &Repository) -> Result<Option<Self>, Halt> {
        files::read_document(&repository.git.file(PATH), files::TASK_FILE_LIMIT)?.map(Self::parse).transpose()
    }

    fn parse(document: Document) -> Result<Self, Halt> {
        let file = GoalFile::parse(&document.text).map_err(|(line, problem)| {
            Halt::bad_input(format!("{PATH}:{line}: {problem}")).hint(
                "correct the file, which needs only a goal and a `- [ ]` list, or replace it with `goal TEXT --yes`",
            )
        })?;
        Ok(Self { file, document })
    }

    /// The goal that `request` comes to, without writing it.
    pub fn draft(repository: &Repository, request: &Request) -> Result<Option<Self>, Halt> {
        let goal_document = match &request.goal {
            Some(goal) => Some(Self::parse(Document::default().with_text(GoalFile::compose(goal, &[])))?),
            None => Self::read(repository)?,
        };
        let Some(mut goal_document) = goal_document else { return Ok(None) };
        goal_document.add_criteria(&request.criteria)?;
        goal_document.file.allow.extend(request.allow.iter().cloned());
        goal_document.file.allow.sort();
        goal_document.file.allow.dedup();
        Ok(Some(goal_document))
    }

    pub(super) fn open(session: &Session, request: &Request) -> Result<Option<Self>> {
        let Some(mut goal_document) = Self::draft(&session.repository, request)? else { return Ok(None) };
        if request.goal.is_some() && session.repository.git.file(PATH).exists() {
            session
                .info(format!("the goal that this replaces is in {}", session.repository.keep_copy(PATH)?.display()));
        }
        goal_document.write(session)?;
        Ok(Some(goal_document))
    }

    /// Adds those that it does not hold yet, as criteria of the whole goal.
    pub(super) fn add_criteria(&mut self, criteria: &[String]) -> Result<(), Halt> {
        let is_new =
            |text: &&String| !text.trim().is_empty() && self.file.criteria.iter().all(|it| it.text != text.trim());
        let new: Vec<String> = criteria.iter().filter(is_new).cloned().collect();
        if new.is_empty() { Ok(()) } else { self.add_section("Acceptance criteria", &new) }
    }

    /// The same for the stage in hand, which may have been written with a title only.
    pub(super) fn add_criteria_to_stage(&mut self, criteria: &[String]) -> Result<(), Halt> {
        let Some(text) = goal_file::with_stage_criteria(&self.file.render(), self.file.shipped, criteria) else {
            return self.add_criteria(criteria);
        };
        Self::parse(self.document.with_text(text)).map(|goal_document| *self = goal_document)
    }

    pub(super) fn add_section(&mut self, heading: &str, criteria: &[String]) -> Result<(), Halt> {
        let added =
            Self::parse(self.document.with_text(goal_file::with_section(&self.file.render(), heading, criteria)))?;
        if added.file.criteria.len() == self.file.criteria.len() {
            return Err(Halt::bad_input(format!("{PATH} ends inside a code fence or a comment")).hint("close it"));
        }
        *self = added;
        Ok(())
    }

    pub(super) fn write(&mut self, session: &Session) -> Result<()> {
        *self = Self::parse(self.document.with_text(self.file.render()))?;
        let (path, bytes) = (session.repository.git.file(PATH), self.document.encode());
        if files::read_optional(&path)?.as_deref() == Some(&bytes) { Ok(()) } else { files::replace(&path, &bytes) }
    }

    /// Takes in what was added to the file meanwhile, undoes what was taken from it, and records `change`.
    pub(super) fn update(&mut self, session: &Session, change: impl FnOnce(&mut GoalFile)) -> Result<()> {
        match Self::read(&session.repository) {
            Ok(Some(edited)) if edited.file.keeps(&self.file) => *self = edited,
            Ok(None) => session.warn(format!("{PATH} was deleted and is put back; `agentic-loop stop` ends a goal")),
            edited => {
                self.file.needs_upgrade |= edited.is_ok_and(|edited| edited.is_some_and(|it| it.file.needs_upgrade));
                session.warn(format!(
                    "{PATH} is put back: while a goal runs, its criteria can only be added to. The changed version is {}",
                    session.repository.keep_copy(PATH)?.display()
                ));
            }
        }
        change(&mut self.file);
        self.write(session)
    }

    pub(super) fn delete(&self, session: &Session) -> Result<()> {
        let path = session.repository.git.file(PATH);
        files::remove(&path)?;
        // Only folders that are now empty go with it.
        path.ancestors().skip(1).take(2).for_each(|folder| drop(std::fs::remove_dir(folder)));
        Ok(())
    }

    pub fn title(&self) -> String {
        clip(&one_line(self.file.goal.lines().next().unwrap_or_default()), 200).into_owned()
    }

    pub(super) fn task(&self) -> Task {
        Task { text: self.file.goal.clone(), ..Task::chore(self.title()) }
    }
}
