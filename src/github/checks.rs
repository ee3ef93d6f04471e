//! What continuous integration says about a commit, as check runs or as the older commit statuses.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;

use super::{GitHub, encoded};

const ACTIONS: &str = "github-actions";

pub struct Check {
    pub name: String,
    pub conclusion: Conclusion,
    /// What it says itself.
    pub summary: String,
    /// Whether it began after another job of its workflow's run had ended without passing.
    pub follows_trouble: bool,
    /// A commit status has none.
    run: Option<u64>,
    is_of_actions: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    Passed,
    Failed,
    TimedOut,
    /// In GitHub Actions, this is also how a job ends at its time limit.
    Cancelled,
    /// It could not start, or waits for a person.
    Stalled,
    /// It is still running, was skipped, or does not judge.
    Undecided,
}

impl Conclusion {
    fn read(word: &str) -> Self {
        match word {
            "success" => Self::Passed,
            "failure" | "error" => Self::Failed,
            "timed_out" => Self::TimedOut,
            "cancelled" => Self::Cancelled,
            "action_required" | "startup_failure" | "stale" => Self::Stalled,
            _ => Self::Undecided,
        }
    }

    pub fn is_trouble(self) -> bool {
        !matches!(self, Self::Passed | Self::Undecided)
    }
}

/// A step of a job in GitHub Actions.
#[derive(Debug, Deserialize)]
pub struct Step {
    pub name: String,
    conclusion: Option<String>,
    pub started_at: Option<Timestamp>,
}

impl Step {
    pub fn conclusion(&self) -> Conclusion {
        Conclusion::read(self.conclusion.as_deref().unwrap_or_default())
    }
}

#[derive(Deserialize)]
struct PageOfRuns {
    check_runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    conclusion: Option<String>,
    /// One that is queued has none.
    started_at: Option<Timestamp>,
    completed_at: Option<Timestamp>,
    output: Output,
    app: Option<App>,
    check_suite: Option<Suite>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct Suite {
    id: u64,
}

impl Run {
    fn follows(&self, other: &Self) -> bool {
        let is_later = self.started_at.zip(other.completed_at).is_some_and(|(began, ended)| began >= ended);
        is_later && self.suite() == other.suite() && other.started_at < self.started_at
    }

    fn app(&self) -> &str {
        self.app.as_ref().and_then(|app| app.slug.as_deref()).unwrap_or(ACTIONS)
    }

    fn suite(&self) -> Option<u64> {
        self.check_suite.as_ref().map(|suite| suite.id)
    }

    fn conclusion(&self) -> Conclusion {
        Conclusion::read(self.conclusion.as_deref().unwrap_or_default())
    }
}

/// What a check suite in GitHub Actions is a run of.
#[derive(Clone, PartialEq, Deserialize)]
struct Trigger {
    workflow_id: u64,
    event: String,
}

#[derive(Deserialize)]
struct PageOfStatuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

/// The latest run of each check.
///
/// An edit, a label or a reopening runs a workflow again in a new suite, and GitHub goes on listing the old one.
pub async fn runs(github: &GitHub, commit: &str) -> Result<Vec<Check>> {
    let route = github.route(&format!("commits/{}/check-runs", encoded(commit)));
    let pages: Vec<PageOfRuns> = github.client.pages(&route, "").await?;
    let runs: Vec<Run> = pages.into_iter().flat_map(|page| page.check_runs).collect();
    let mut namesakes: HashMap<(&str, &str), Vec<&Run>> = HashMap::new();
    runs.iter().for_each(|run| namesakes.entry((run.app(), &run.name)).or_default().push(run));

    // Two workflows may both have a job of one name. Without the permission to ask, each suite counts as another's.
    let is_in_doubt = |all: &Vec<&Run>| all.len() > 1 && all.iter().any(|run| run.conclusion().is_trouble());
    let triggers = match namesakes.values().any(is_in_doubt) {
        true => triggers(github, commit).await.unwrap_or_default(),
        false => HashMap::new(),
    };
    let is_replaced = |run: &Run| {
        let trigger = |run: &Run| triggers.get(&run.suite()?);
        let order = |run: &Run| (run.started_at.unwrap_or(Timestamp::MAX), run.id);
        namesakes[&(run.app(), run.name.as_str())].iter().filter(|other| order(other) > order(run)).any(|later| {
            run.app() != ACTIONS
                || later.suite() == run.suite()
                || trigger(run).is_some_and(|it| trigger(later) == Some(it))
        })
    };
    let check = |run: &Run| {
        let Output { title, summary, text } = &run.output;
        let words: Vec<&str> = [title, summary, text].into_iter().filter_map(Option::as_deref).collect();
        Check {
            name: run.name.clone(),
            conclusion: run.conclusion(),
            summary: words.join("\n\n"),
            follows_trouble: runs.iter().any(|other| other.conclusion().is_trouble() && run.follows(other)),
            run: Some(run.id),
            is_of_actions: run.app() == ACTIONS,
        }
    };
    Ok(runs.iter().filter(|run| !is_replaced(run)).map(check).collect())
}

/// They are by the id of the suite.
async fn triggers(github: &GitHub, commit: &str) -> Result<HashMap<u64, Trigger>> {
    #[derive(Deserialize)]
    struct Page {
        workflow_runs: Vec<WorkflowRun>,
    }
    #[derive(Deserialize)]
    struct WorkflowRun {
        check_suite_id: Option<u64>,
        #[serde(flatten)]
        trigger: Trigger,
    }

    let query = format!("head_sha={}", encoded(commit));
    let pages: Vec<Page> = github.client.pages(&github.route("actions/runs"), &query).await?;
    let runs = pages.into_iter().flat_map(|page| page.workflow_runs);
    Ok(runs.filter_map(|run| Some((run.check_suite_id?, run.trigger))).collect())
}

/// GitHub gives only the latest of each.
pub async fn statuses(github: &GitHub, commit: &str) -> Result<Vec<Check>> {
    let route = github.route(&format!("commits/{}/status", encoded(commit)));
    let pages: Vec<PageOfStatuses> = github.client.pages(&route, "").await?;
    let check = |Status { context, state, description }: Status| Check {
        name: context,
        conclusion: Conclusion::read(&state),
        summary: description.unwrap_or_default(),
        follows_trouble: false,
        run: None,
        is_of_actions: false,
    };
    Ok(pages.into_iter().flat_map(|page| page.statuses).map(check).collect())
}

impl Check {
    fn job(&self) -> Option<u64> {
        self.run.filter(|_| self.is_of_actions)
    }
}

/// The first errors that are noted on a check run. GitHub says there why it has ended a job, or never started it.
pub async fn errors(github: &GitHub, check: &Check) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Annotation {
        annotation_level: Option<String>,
        message: Option<String>,
        path: String,
        start_line: u64,
    }

    let Some(run) = check.run else { return Ok(Vec::new()) };
    let all: Vec<Annotation> =
        github.client.get(&github.route(&format!("check-runs/{run}/annotations?per_page=100"))).await?;
    let failures = all.into_iter().filter(|it| it.annotation_level.as_deref() == Some("failure"));
    let words = |Annotation { message, path, start_line, .. }| match path.as_str() {
        // GitHub's own are about no file.
        "" | ".github" => message,
        _ => Some(format!("{} ({path}:{start_line})", message?)),
    };
    Ok(failures.filter_map(words).collect())
}

/// There are none for a check that is no job of GitHub Actions. A job that never started has an empty list.
pub async fn steps(github: &GitHub, check: &Check) -> Result<Option<Vec<Step>>> {
    #[derive(Deserialize)]
    struct Job {
        steps: Option<Vec<Step>>,
    }

    let Some(job) = check.job() else { return Ok(None) };
    let job: Option<Job> = github.client.find(&github.route(&format!("actions/jobs/{job}"))).await?;
    Ok(job.and_then(|job| job.steps))
}

/// There is none for a check that ran outside GitHub Actions.
pub async fn log(github: &GitHub, check: &Check) -> Result<Option<String>> {
    let Some(job) = check.job() else { return Ok(None) };
    github.client.text(&github.route(&format!("actions/jobs/{job}/logs"))).await.map(Some)
}
