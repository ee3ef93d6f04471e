//! The morning report: a run's journal and commits as one HTML page, or as Markdown.
//!
//! `Story` sorts the journal's events into one chapter for each piece of work. `Page` puts that into words, and a
//! template lays the words out.

mod answers;
mod attention;
mod chapter;
mod costs;
mod grades;
mod markdown;
mod page;
pub mod pull_request;
mod story;
mod timeline;

use anyhow::Result;
use jiff::Timestamp;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, context};
use serde_json::Value;

use self::page::Page;
use self::story::Story;
use super::waiting;
use crate::formats::plain_text::printable;
use crate::git::{Git, PatchPlan, drops};
use crate::kernel::checkout::branch;
use crate::kernel::session::repository::Repository;
use crate::model::event::{Ending, Event};
use crate::record::family;
use crate::secrets::Secrets;
use crate::store::journal;
use crate::store::runs::RunSummary;

/// The diffs share this much of the page, so that a thousand tasks still open at once.
const ALL_DIFFS: usize = 4 << 20;
const LEAST_PER_DIFF: usize = 2 << 10;
const MOST_PER_DIFF: usize = 200 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Html,
    #[value(alias = "md")]
    Markdown,
}

impl Format {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Html => "report.html",
            Self::Markdown => "report.md",
        }
    }
}

pub async fn render(run: &RunSummary, repository: &Repository, secrets: &Secrets, format: Format) -> Result<String> {
    let mut story = read_story(run)?;
    // A broken backlog is when the report is needed most.
    if let Err(error) = answers::mark(&mut story, run, repository).await {
        super::report_warnings(&[format!("the report may list questions that you have answered: {error:#}")]);
    }
    match waiting::read(repository, &run.checkpoint.ledger.command_line()).await {
        Ok(branches) => {
            let is_the_runs =
                |name: &str| run.checkpoint.ledger.own_branch().is_some_and(|own| family(own) == family(name));
            story.waiting = branches.into_iter().filter(|it| is_the_runs(&it.name)).flat_map(|it| it.tasks).collect();
        }
        Err(error) => super::report_warnings(&[format!("the report lacks the tasks that wait: {error:#}")]),
    }
    render_story(run, story, &repository.git, secrets, repository.host.now(), format).await
}

/// The Markdown report of a run whose journal does not have its `ending` yet.
pub async fn render_at_end(
    run: &RunSummary,
    ending: &Ending,
    git: &Git,
    secrets: &Secrets,
    now: Timestamp,
) -> Result<String> {
    let mut story = read_story(run)?;
    story.ending = Some(ending.clone());
    render_story(run, story, git, secrets, now, Format::Markdown).await
}

fn read_story(run: &RunSummary) -> Result<Story> {
    let mut story = Story::default();
    journal::read_records(&run.folder.journal(), 0, |record| story.note(record))?;
    Ok(story)
}

async fn render_story(
    run: &RunSummary,
    mut story: Story,
    git: &Git,
    secrets: &Secrets,
    now: Timestamp,
    format: Format,
) -> Result<String> {
    let last_known = if run.is_alive { now } else { run.checkpoint.time };
    story.timeline.cut_off(last_known);
    story.mark_dropped(&drops::all(git, "HEAD").await?);
    if let Some(range) = commit_range(run, &story) {
        story.add_other_commits(git.commits_in(&range).await?);
    }
    let commits: Vec<String> = story.chapters.iter().flat_map(|chapter| chapter.commits()).collect();
    let most_bytes = match format {
        Format::Html => (ALL_DIFFS / commits.len().max(1)).clamp(LEAST_PER_DIFF, MOST_PER_DIFF),
        Format::Markdown => 0,
    };
    let findings = story.events().filter_map(|event| match event {
        Event::Committed { commit, proof: Some(proof), .. } => Some((commit.as_str(), proof.findings.as_slice())),
        _ => None,
    });
    let plan = PatchPlan { most_bytes, bookkeeping: &run.checkpoint.ledger.bookkeeping, findings: findings.collect() };
    let patches = git.patches(&commits, &plan).await?;
    let project = git.directory.file_name().unwrap_or_default().to_string_lossy();
    let mut page = serde_json::to_value(Page::new(&project, run, &story, &patches, now))?;
    make_printable(&mut page);
    secrets.mask_json(&mut page);
    fill_template(&page, format)
}

/// Returns the range of the commits that were made during the run.
fn commit_range(run: &RunSummary, story: &Story) -> Option<String> {
    if let Some(ending) = &story.ending {
        return ending.range.clone();
    }
    let base = run.checkpoint.ledger.base.as_ref()?;
    let tip = branch::reference(run.checkpoint.ledger.own_branch());
    // After a crash, the branch may have moved on for reasons that have nothing to do with the run.
    let last = if run.is_alive { &tip } else { story.last_commit.as_deref()? };
    Some(format!("{base}..{last}"))
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text).into_owned(),
        Value::Array(items) => {
            for item in items {
                make_printable(item);
            }
        }
        Value::Object(map) => {
            for item in map.values_mut() {
                make_printable(item);
            }
        }
        _ => {}
    }
}

fn fill_template(page: &Value, format: Format) -> Result<String> {
    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    environment.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?);
    environment.add_filter("text", markdown::text);
    environment.add_filter("fenced", markdown::block);
    environment.add_filter("listing", markdown::listing);
    let source = match format {
        Format::Html => include_str!("../../../templates/report.html"),
        Format::Markdown => include_str!("../../../templates/report.md"),
    };
    let style = include_str!("../../../templates/report.css");
    let context = context! { page => minijinja::Value::from(Serde(page)), style };
    // The name's extension is what turns HTML escaping on.
    Ok(environment.render_named_str(format.file_name(), source, context)?)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Format, Page, RunSummary, Story, fill_template};
    use crate::store::runs::RunFolder;

    const TIME: &str = "2030-01-01T00:00:00Z";
    const IN_PLACE: &str = "verified, but the gates ran in your working tree and not in a clean checkout; \
        to cure that, set parallel.setup and parallel.copy in the config";

    /// The report of a verified run that has this ledger, and these events. An event that names no task belongs to "Greet".
    fn report(ledger: &Value, events: &[Value], format: Format) -> String {
        let started = json!({"event": "run-started", "workflow": "run", "name": "", "engine": "pi", "resumed": false,
            "verify": true, "jobs": 1});
        let mut story = Story::default();
        for mut event in [&[started], events].concat() {
            event["time"] = json!(TIME);
            event["run"] = json!("r");
            if event["task"].is_null() {
                event["task"] = json!("Greet");
            }
            story.note(serde_json::from_value(event).unwrap());
        }
        let checkpoint = json!({"workflow": "run", "state": "running", "started": TIME, "time": TIME, "stage": null,
            "ledger": ledger});
        let run = RunSummary {
            folder: RunFolder { id: "r".into(), path: "r".into() },
            checkpoint: serde_json::from_value(checkpoint).unwrap(),
            is_alive: false,
        };
        let page = Page::new("project", &run, &story, &[], TIME.parse().unwrap());
        fill_template(&serde_json::to_value(page).unwrap(), format).unwrap()
    }

    #[test]
    fn both_reports_say_when_the_gates_ran_in_the_users_tree() {
        for format in [Format::Html, Format::Markdown] {
            let text = report(&json!({"gatesFellBackInPlace": true}), &[], format);
            assert!(text.contains(IN_PLACE), "{text}");
        }
    }

    #[test]
    fn neither_says_so_otherwise() {
        for format in [Format::Html, Format::Markdown] {
            let text = report(&json!({}), &[], format);
            assert!(!text.contains("working tree"), "{text}");
        }
    }

    #[test]
    fn a_pass_on_the_parent_is_named_and_does_not_hide_the_tasks_failure() {
        let events = [
            json!({"event": "gate-finished", "gate": "test", "passed": false, "advisory": false, "seconds": 0.1,
                "output": "expected hello"}),
            json!({"event": "gate-finished", "gate": "test", "passed": true, "advisory": false, "seconds": 0.1,
                "subject": "parent"}),
            json!({"event": "task-blocked", "reason": "the test gate fails", "givenUp": true}),
        ];
        assert!(report(&json!({}), &events, Format::Html).contains("test gate passed on the parent in 0.1s"));
        assert!(report(&json!({}), &events, Format::Markdown).contains("expected hello"));
    }

    /// The events of a task that lands as one commit.
    fn landed(task: &str, proof: &Value) -> [Value; 2] {
        [
            json!({"event": "committed", "commit": "abc", "subject": task, "proof": proof, "task": task}),
            json!({"event": "task-done", "tasksDone": 1, "task": task}),
        ]
    }

    #[track_caller]
    fn assert_has(text: &str, part: &str) {
        assert!(text.contains(part), "no {part:?} in:\n{}", text.split("</style>").last().unwrap());
    }

    #[test]
    fn each_task_has_its_grade_and_one_that_changed_nothing_is_listed_apart() {
        let events = [
            landed("Idle", &json!({"grade": "no-change", "findings": []})),
            landed("Greet", &json!({"grade": "proven", "findings": []})),
        ];
        let ledger = json!({"tasksDone": 2, "tasksOnlyTicked": 1, "grades": {"proven": 1, "no-change": 1}});

        let text = report(&ledger, &events.concat(), Format::Markdown);
        assert_has(&text, "**Tasks done:** 1 (1 more ticked with no change)");
        assert_has(&text, "1 proven, 1 no-change");
        assert_has(&text, "| Task | Result | Proof | Commits | Lines | Time | Cost |\n|---|---|---|---|--:|--:|--:|\n");
        assert_has(&text, "| Greet | done | proven | abc |");
        assert_has(&text, "### Ticked with no change\n\n- Idle\n");
        assert!(!text.contains("| Idle"), "{text}");

        let page = report(&ledger, &events.concat(), Format::Html);
        let (work, unchanged) = page.split_once("<h3>Ticked with no change</h3>").unwrap();
        assert_has(work, r#"Greet <span class="badge good">proven<"#);
        assert_has(unchanged, r#"Idle <span class="badge plain">no-change<"#);
        assert!(!work.contains("Idle"), "{work}");
    }

    #[test]
    fn a_run_without_grades_shows_none_and_still_counts_mere_ticks_apart() {
        let ledger = json!({"tasksDone": 2, "tasksOnlyTicked": 1});
        let text = report(&ledger, &landed("Greet", &Value::Null), Format::Markdown);
        assert_has(&text, "**Tasks done:** 1 (1 more ticked with no change)\n");
        assert_has(&text, "| Task | Result | Commits | Lines | Time | Cost |\n|---|---|---|--:|--:|--:|\n");
        assert_has(&text, "| Greet | done | abc |");
    }

    #[test]
    fn a_flagged_commit_needs_a_person_and_its_findings_stay_text() {
        let findings = ["a.js:3: <script>\n```\n@all", "b.js: deleted"];
        let events = landed("Greet", &json!({"grade": "flagged", "findings": findings}));

        let text = report(&json!({}), &events, Format::Markdown);
        assert_has(&text, "**Flagged: Greet**");
        assert_has(&text, "\n````\na.js:3: <script> ``` @all\nb.js: deleted\n````\n");
        assert_has(&text, "git show abc");

        let page = report(&json!({}), &events, Format::Html);
        let (needs, _) = page.split_once(r#"<section id="work">"#).unwrap();
        assert_has(needs, "<pre>a.js:3: &lt;script&gt; ``` @all\nb.js: deleted</pre>");
        assert!(!page.contains("<script"), "{page}");
    }

    #[test]
    fn a_question_needs_a_person() {
        let events = [json!({"event": "task-blocked", "reason": "QUESTION: Hello or hi?", "givenUp": false,
            "recover": "git cherry-pick -n draft"})];
        for format in [Format::Html, Format::Markdown] {
            let text = report(&json!({}), &events, format);
            assert_has(&text, "Question: Greet");
            assert_has(&text, "Hello or hi?");
            assert_has(&text, "git cherry-pick -n draft");
        }
    }

    #[test]
    fn what_could_not_be_checked_is_listed_once_with_a_count() {
        let proof = json!({"grade": "green", "findings": [], "unchecked": ["which tests ran"]});
        let events = [landed("Greet", &proof), landed("Wave", &proof)].concat();
        assert_has(&report(&json!({}), &events, Format::Markdown), "### Not checked\n\n- which tests ran (×2)\n");
        assert_has(&report(&json!({}), &events, Format::Html), r#"<li>which tests ran <span class="quiet">×2<"#);
    }

    #[test]
    fn a_gate_that_fails_for_evidence_is_not_reported_as_a_failure() {
        for subject in ["earlier-tests", "new-tests"] {
            let events = [
                json!({"event": "gate-started", "gate": "test"}),
                json!({"event": "gate-finished", "gate": "test", "passed": false, "advisory": true, "seconds": 0.1,
                    "subject": subject, "output": "expected hello"}),
            ];
            for format in [Format::Html, Format::Markdown] {
                let text = report(&json!({}), &events, format);
                for absent in ["Failed calls and gates", "advisory", "expected hello"] {
                    assert!(!text.contains(absent), "{absent:?} in {text}");
                }
            }
        }
    }
}
