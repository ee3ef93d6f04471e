//! The morning report: a run's journal and commits as one HTML page, or as Markdown.

mod attention;
mod costs;
mod markdown;
mod page;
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
use crate::formats::plain_text::printable;
use crate::formats::secrets::Secrets;
use crate::git::Git;
use crate::store::journal;
use crate::store::runs::RunSummary;

/// The diffs share this much of the page, so that a thousand tasks still open at once.
const ALL_DIFFS: usize = 4 << 20;
const ONE_DIFF: (usize, usize) = (2 << 10, 200 << 10);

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

pub async fn render(run: &RunSummary, git: &Git, secrets: &Secrets, now: Timestamp, format: Format) -> Result<String> {
    let mut story = Story::default();
    journal::read_records(&run.folder.journal(), 0, |record| story.note(record))?;
    story.timeline.cut_off(if run.is_alive { now } else { run.checkpoint.time });
    let range = match (&story.ending, &run.checkpoint.ledger.base) {
        (Some(ending), _) => ending.range.clone(),
        (None, Some(base)) if run.is_alive => Some(format!("{base}..HEAD")),
        (None, base) => base.as_ref().zip(story.last_commit.as_ref()).map(|(base, last)| format!("{base}..{last}")),
    };
    if let Some(range) = &range {
        story.add_other_commits(git.commits_in(range).await?);
    }
    let commits: Vec<String> = story.chapters.iter().flat_map(|chapter| chapter.commits()).collect();
    let share = (ALL_DIFFS / commits.len().max(1)).clamp(ONE_DIFF.0, ONE_DIFF.1);
    let patches = git.patches(&commits, if format == Format::Html { share } else { 0 }).await?;
    let project = git.directory.file_name().unwrap_or_default().to_string_lossy();
    let mut page = serde_json::to_value(Page::new(&project, run, &story, &patches, now))?;
    make_printable(&mut page);
    secrets.mask_json(&mut page);
    fill_template(&page, format)
}

fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => *text = printable(text).into_owned(),
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(map) => map.values_mut().for_each(make_printable),
        _ => {}
    }
}

fn fill_template(page: &Value, format: Format) -> Result<String> {
    let mut environment = Environment::new();
    let mut syntax = SyntaxConfig::builder();
    environment.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true).build()?);
    environment.add_filter("text", markdown::text);
    environment.add_filter("fenced", markdown::block);
    let source = match format {
        Format::Html => include_str!("../../../templates/report.html"),
        Format::Markdown => include_str!("../../../templates/report.md"),
    };
    let style = include_str!("../../../templates/report.css");
    // The name's extension is what turns HTML escaping on.
    Ok(environment.render_named_str(
        format.file_name(),
        source,
        context! { page => minijinja::Value::from(Serde(page)), style },
    )?)
}
