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
    /// The file as it was read, which is kept so that it is written in the same encoding.
    source: Document,
}

impl GoalDocument {
    pub fn read(repository: &Repository) -> Result<Option<Self>, Halt> {
        files::read_document(&repository.git.file(PATH), files::TASK_FILE_LIMIT)?.map(Self::parse).transpose()
    }

    fn parse(source: Document) -> Result<Self, Halt> {
        let file = GoalFile::parse(&source.text).map_err(|(line, problem)| {
            Halt::bad_input(format!("{PATH}:{line}: {problem}"))
                .hint("correct the file, which needs only a goal and a `- [ ]` list, or give a new goal with --yes")
        })?;
        Ok(Self { file, source })
    }

    /// Returns the goal that `request` comes to, without writing it.
    pub fn draft(repository: &Repository, request: &Request) -> Result<Option<Self>, Halt> {
        let document = match &request.goal {
            Some(goal) => Some(Self::parse(Document::default().with_text(GoalFile::compose(goal, &[])))?),
            None => Self::read(repository)?,
        };
        let Some(mut document) = document else { return Ok(None) };
        document.add_criteria(&request.criteria)?;
        document.file.allow.extend(request.allow.iter().cloned());
        document.file.allow.sort();
        document.file.allow.dedup();
        Ok(Some(document))
    }

    pub(super) fn open(session: &Session, request: &Request) -> Result<Option<Self>> {
        let Some(mut document) = Self::draft(&session.repository, request)? else { return Ok(None) };
        if request.goal.is_some() && session.repository.git.file(PATH).exists() {
            session
                .info(format!("the goal that this replaces is in {}", session.repository.keep_copy(PATH)?.display()));
        }
        document.write(session)?;
        Ok(Some(document))
    }

    /// Adds the criteria that the file does not hold yet, as criteria of the whole goal.
    pub(super) fn add_criteria(&mut self, criteria: &[String]) -> Result<(), Halt> {
        let is_new =
            |text: &&String| !text.trim().is_empty() && self.file.criteria.iter().all(|it| it.text != text.trim());
        let new: Vec<String> = criteria.iter().filter(is_new).cloned().collect();
        if new.is_empty() { Ok(()) } else { self.add_section("Acceptance criteria", &new) }
    }

    /// Adds criteria to the stage in hand, which may have been written with a title only.
    pub(super) fn add_criteria_to_stage(&mut self, criteria: &[String]) -> Result<(), Halt> {
        let Some(text) = goal_file::with_stage_criteria(&self.file.render(), self.file.shipped, criteria) else {
            return self.add_criteria(criteria);
        };
        *self = Self::parse(self.source.with_text(text))?;
        Ok(())
    }

    pub(super) fn add_section(&mut self, heading: &str, criteria: &[String]) -> Result<(), Halt> {
        let added =
            Self::parse(self.source.with_text(goal_file::with_section(&self.file.render(), heading, criteria)))?;
        if added.file.criteria.len() == self.file.criteria.len() {
            return Err(Halt::bad_input(format!("{PATH} ends inside a code fence or a comment")).hint("close it"));
        }
        *self = added;
        Ok(())
    }

    /// Lets `add` write the planner's criteria, records whose they are, and shows them.
    pub(super) fn propose(&mut self, session: &Session, add: impl FnOnce(&mut Self) -> Result<(), Halt>) -> Result<()> {
        let before = self.file.clone();
        add(self)?;
        let added = self.file.take_as_proposed(&before);
        if !added.is_empty() {
            session.info(format!("the planner proposes these criteria, now in {PATH}:\n- {}", added.join("\n- ")));
        }
        self.write(session)
    }

    pub(super) fn write(&mut self, session: &Session) -> Result<()> {
        *self = Self::parse(self.source.with_text(self.file.render()))?;
        let path = session.repository.git.file(PATH);
        let bytes = self.source.encode();
        if files::read_optional(&path)?.as_deref() == Some(&bytes) { Ok(()) } else { files::replace(&path, &bytes) }
    }

    /// Takes in what was added to the file meanwhile, and undoes what was taken from it.
    pub(super) fn refresh(&mut self, session: &Session) -> Result<()> {
        self.update(session, |_| {})
    }

    /// Does what `refresh` does, and records `change` too.
    pub(super) fn update(&mut self, session: &Session, change: impl FnOnce(&mut GoalFile)) -> Result<()> {
        match Self::read(&session.repository) {
            Ok(Some(edited)) if edited.file.keeps(&self.file) => *self = edited,
            Ok(None) => {
                let stop = session.settings.command_line().command("stop", &[&session.run.id]);
                session.warn(format!("{PATH} was deleted and is put back; `{stop}` ends a goal"));
            }
            edited => {
                if let Ok(Some(edited)) = edited
                    && edited.file.needs_upgrade
                {
                    self.file.needs_upgrade = true;
                }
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
        for folder in path.ancestors().skip(1).take(2) {
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }

    pub fn title(&self) -> String {
        clip(&one_line(self.file.goal.lines().next().unwrap_or_default()), 200).into_owned()
    }

    pub(super) fn task(&self) -> Task {
        Task { text: self.file.goal.clone(), ..Task::chore(self.title()) }
    }
}
