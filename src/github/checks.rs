//! What continuous integration says about a commit, as check runs or as the older commit statuses.

use anyhow::Result;
use serde::Deserialize;

use super::{GitHub, encoded};

/// One that has passed or failed. The others, such as those that are cancelled or still running, say nothing.
pub struct Check {
    pub name: String,
    pub has_passed: bool,
    /// What it says itself.
    pub summary: String,
    /// The job in GitHub Actions that has its log.
    job: Option<u64>,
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
    output: Output,
    app: Option<App>,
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
struct PageOfStatuses {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

fn has_passed(outcome: &str) -> Option<bool> {
    match outcome {
        "success" => Some(true),
        "failure" | "timed_out" | "error" => Some(false),
        _ => None,
    }
}

pub async fn runs(github: &GitHub, commit: &str) -> Result<Vec<Check>> {
    let route = github.route(&format!("commits/{}/check-runs", encoded(commit)));
    let pages: Vec<PageOfRuns> = github.client.pages(&route, "").await?;
    let check = |Run { id, name, conclusion, output, app }: Run| {
        let is_of_actions = app.and_then(|app| app.slug).is_none_or(|slug| slug == "github-actions");
        let words: Vec<String> = [output.title, output.summary, output.text].into_iter().flatten().collect();
        Some(Check {
            name,
            has_passed: has_passed(&conclusion?)?,
            summary: words.join("\n\n"),
            job: is_of_actions.then_some(id),
        })
    };
    Ok(pages.into_iter().flat_map(|page| page.check_runs).filter_map(check).collect())
}

pub async fn statuses(github: &GitHub, commit: &str) -> Result<Vec<Check>> {
    let route = github.route(&format!("commits/{}/status", encoded(commit)));
    let pages: Vec<PageOfStatuses> = github.client.pages(&route, "").await?;
    let check = |Status { context, state, description }: Status| {
        Some(Check {
            name: context,
            has_passed: has_passed(&state)?,
            summary: description.unwrap_or_default(),
            job: None,
        })
    };
    Ok(pages.into_iter().flat_map(|page| page.statuses).filter_map(check).collect())
}

/// There is none for a check that ran outside GitHub Actions.
pub async fn log(github: &GitHub, check: &Check) -> Result<Option<String>> {
    let Some(job) = check.job else { return Ok(None) };
    github.client.text(&github.route(&format!("actions/jobs/{job}/logs"))).await.map(Some)
}
