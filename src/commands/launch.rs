//! Starts a workflow: the checks, the lock, the journal, the views and the signals around it.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;

use super::options::{Common, variable};
use super::{confinement, pull_request};
use crate::config::{Defaults, Settings};
use crate::engines;
use crate::host::os;
use crate::kernel::agent::guard;
use crate::kernel::agent::program::{cannot_start, program_spec};
use crate::kernel::checkout::base;
use crate::kernel::checkout::sandbox;
use crate::kernel::lock::tree_lock::TreeLock;
use crate::kernel::session::repository::Repository;
use crate::kernel::session::{Session, lifetime, quota};
use crate::model::event::{Event, EventScope};
use crate::model::halt::{Halt, HaltKind};
use crate::model::role::Role;
use crate::model::workflow::Workflow;
use crate::store::runs::RunSummary;
use crate::store::{Store, files};
use crate::views::{self, Views};
use crate::workflows::own_branch;
use crate::workflows::pull_request::pushing;

pub enum Resume {
    /// This workflow's last run is resumed, if it was interrupted.
    Latest,
    Never,
    This(Box<RunSummary>),
}

pub struct Launch<'a> {
    pub common: &'a Common,
    pub repository: Repository,
    pub settings: Settings,
    pub workflow: Workflow,
    /// The roles that will be called, whose programs must be installed.
    pub roles: Vec<Role>,
    pub resume: Resume,
}

impl Launch<'_> {
    /// `body` returns why the run ended well. An error before it starts leaves no run behind.
    pub async fn run(self, body: impl AsyncFnOnce(Rc<Session>) -> Result<String>) -> Result<u8> {
        let (host, signals) = (self.repository.host.clone(), os::Signals::new()?);
        tokio::select! {
            () = host.interrupt.listen(signals) => Ok(1),
            code = self.run_with_tree(body) => code,
        }
    }

    async fn run_with_tree(self, body: impl AsyncFnOnce(Rc<Session>) -> Result<String>) -> Result<u8> {
        let command_line = self.settings.command_line();
        let tree_lock = if holds_tree(self.workflow) {
            Some(TreeLock::acquire(&self.repository, &command_line).await?)
        } else {
            None
        };
        let views = Rc::new(RefCell::new(None));
        let session = match self.open_session(&views).await {
            Ok(session) => Rc::new(session),
            Err(error) => {
                if let Some(tree_lock) = tree_lock {
                    for note in &tree_lock.notes {
                        views::warn(note);
                    }
                    tree_lock.release(false).await?;
                }
                return Err(error);
            }
        };
        warn_of(&session, tree_lock.iter().flat_map(|tree_lock| &tree_lock.notes));
        let awake = os::StayAwake::new();
        let mut result = tokio::select! {
            never = lifetime::attend(&session) => match never {},
            never = pushing::as_work_lands(&session) => match never {},
            result = Box::pin(body(session.clone())) => result,
        };
        drop(awake);
        if let Some(tree_lock) = tree_lock {
            match tree_lock.release(result.is_ok()).await {
                Ok(notes) => warn_of(&session, &notes),
                Err(error) => result = result.and(Err(error)),
            }
        }
        let result = Box::pin(with_standing(&session, result)).await;
        let result = Box::pin(pull_request::deliver(&session, result)).await;
        let code = lifetime::finish(&session, result).await;
        if let Some(views) = views.take() {
            views.close().await;
        }
        Ok(code)
    }

    async fn open_session(self, views: &Rc<RefCell<Option<Views>>>) -> Result<Session> {
        let Self { common, repository, mut settings, workflow, roles, resume } = self;
        if holds_tree(workflow) {
            repository.git.check_ready(&repository.layout).await?;
            if settings.commits.enabled {
                repository.git.identity().await?;
            }
        }
        for engine in roles.iter().map(|role| settings.agents.choice(*role).engine) {
            program_spec(&settings, engine).locate().map_err(|error| cannot_start(&settings, engine, &error))?;
        }
        if settings.sandbox.is_on {
            let warnings = sandbox::start(&repository, &settings).await?;
            settings.warnings.extend(warnings);
            if workflow.is_night() {
                confinement::note_sandboxed_night(&repository.store)?;
            }
        }
        let mut notes = Vec::new();
        if let Some(name) = settings.commits.branch.as_ref().filter(|_| workflow.is_night()) {
            pull_request::fetch(&repository, &settings).await?;
            notes = own_branch::opening::open(&repository, &settings, name).await?;
        }
        let opening = pull_request::open(&repository, &settings, workflow).await?;
        let runs = repository.store.runs()?;
        repository.store.forget_old_runs(&runs, settings.logging.keep_runs.saturating_sub(1))?;
        let resumed = match resume {
            Resume::Latest => interrupted(&runs, &settings, workflow).cloned(),
            Resume::Never => None,
            Resume::This(run) => Some(*run),
        };
        let options = views::Options { json: common.json, verbosity: common.verbosity(), workflow };
        let opened = Views::open(&settings, options, &repository.host.local_now())?;
        let log = opened.log_path().display().to_string();
        if let Some(run) = &resumed {
            opened.recall(&run.checkpoint.ledger);
        }
        views.replace(Some(opened));
        let shown = views.clone();
        let sink = Box::new(move |record: &_| {
            if let Some(views) = shown.borrow_mut().as_mut() {
                views.show(record);
            }
        });
        let session = Session::open(repository, settings, workflow, resumed, sink).await?;
        record_flags(&session)?;
        session.repository.exclude(&session.own_files())?;
        announce(&session, &roles, log);
        quota::recall(&session, &roles, &runs)?;
        notes.into_iter().for_each(|note| session.info(note));
        opening.announce(&session)?;
        Ok(session)
    }
}

/// Returns the run that `Resume::Latest` takes up.
pub fn interrupted<'a>(runs: &'a [RunSummary], settings: &Settings, workflow: Workflow) -> Option<&'a RunSummary> {
    let latest = runs.iter().find(|run| run.checkpoint.workflow == workflow);
    latest.filter(|run| run.is_resumable() && run.checkpoint.ledger.own_branch() == settings.commits.branch.as_deref())
}

/// `watch` takes the working tree only for each turn, and commits nothing.
fn holds_tree(workflow: Workflow) -> bool {
    workflow != Workflow::Watch
}

/// Deletes the journals of a workflow that is no night, since they would pass for the newest run's.
pub fn forget_runs(store: &Store, workflow: Workflow) -> Result<()> {
    let mut runs = store.runs()?;
    runs.retain(|run| run.checkpoint.workflow == workflow && !run.is_alive);
    runs.iter().try_for_each(|run| files::remove(&run.folder.path))
}

/// Looks at whether the run's own branch merges into its base, and returns how the run ends now.
async fn with_standing(session: &Session, result: Result<String>) -> Result<String> {
    let is_interrupted = result.as_ref().is_err_and(|error| matches!(Halt::of(error).kind, HaltKind::Interrupted(_)));
    let Some(name) =
        session.settings.commits.branch.as_ref().filter(|_| session.workflow.is_night() && !is_interrupted)
    else {
        return result;
    };
    let standing = match base::standing(&pull_request::past_the_time_cap(session), &session.settings).await {
        Ok(Some(standing)) => standing,
        other => return result.and_then(|reason| other.map(|_| reason)),
    };
    session.update(|checkpoint| checkpoint.ledger.standing = Some(standing.clone()))?;
    let ended = base::ending(result, name, &standing);
    // A workflow's own closing lines take the place of the usual ones, which would say this.
    let mut closing = session.closing.borrow_mut();
    if let Some(halt) =
        ended.as_ref().err().map(Halt::of).filter(|_| !closing.is_empty() && !standing.conflicts.is_empty())
    {
        closing.extend([halt.message].into_iter().chain(halt.hint));
    }
    ended
}

/// The report and the morning's commands build their commands from these.
fn record_flags(session: &Session) -> Result<()> {
    let mut flags = serde_json::to_value(session.settings.command_line())?;
    session.secrets.mask_json(&mut flags);
    let flags = serde_json::from_value(flags)?;
    session.update(|checkpoint| checkpoint.ledger.flags = flags)
}

fn warn_of<'a>(session: &Session, warnings: impl IntoIterator<Item = &'a String>) {
    for warning in warnings {
        session.warn(warning);
    }
}

fn announce(session: &Session, roles: &[Role], log: String) {
    let settings = &session.settings;
    let folder = || settings.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let started = Event::RunStarted {
        workflow: session.workflow,
        name: variable("LOOP_NAME_OVERRIDE").unwrap_or_else(folder),
        engine: settings.agents.engine,
        resumed: session.is_resumed,
        verify: settings.verify.enabled,
        has_no_gates: settings.checks.is_empty(),
        module_config: settings.defaults == Defaults::Module,
        jobs: settings.parallel.jobs,
        max_cost_usd: settings.budget.cost_usd,
        log: Some(log),
    };
    session.emit(&EventScope::default(), started);
    if let Some(branch) = &settings.commits.branch {
        session.info(format!("working on the branch {branch}; your checkout is left alone"));
    }
    if settings.sandbox.is_on {
        session.info("agents, gates and hooks run in the sandbox");
    }
    warn_of(session, &settings.warnings);
    for engine in settings.agents.engines_for(roles) {
        let adapter = engines::engine(engine);
        if let Some(warning) = adapter.billing_warning() {
            session.warn(warning);
        }
        if let Some(warning) = engines::project_trust::warning(engine, settings.agents.options(engine), &settings.root)
        {
            session.warn(warning);
        }
        if !adapter.reports_cost(settings.agents.options(engine)) && settings.budget.cost_usd.is_some() {
            session.warn(format!("the {engine} engine reports no cost, so the cost cap cannot count its calls"));
        }
        if let Some(obstacle) = guard::obstacle(settings, session.workflow, engine) {
            session.warn(format!("{obstacle}, so nothing stops its destructive actions"));
        }
        if let Err(error) = program_spec(settings, engine).locate() {
            session.warn(format!("{engine} cannot take over: {}", cannot_start(settings, engine, &error)));
        }
    }
}
