//! `agentic-loop import`.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::options::{Common, Limits};
use crate::config::Settings;
use crate::formats::document::{Document, readable_lines};
use crate::formats::imported::known::Known;
use crate::formats::imported::selection::{self, Selection};
use crate::formats::imported::{self, Item, Reading};
use crate::formats::markdown;
use crate::formats::plain_text::{clip, counted};
use crate::git::{known_tasks, records, shared_records};
use crate::github::{self, Client, GitHub};
use crate::kernel::session::repository::Repository;
use crate::model::halt::Halt;
use crate::store::files::{self, Swap, TASK_FILE_LIMIT};
use crate::views;

const EXAMPLES: &str = "\
Examples:
  agentic-loop import --github --label agent
  agentic-loop import .beads/issues.jsonl
  agentic-loop import specs/001-export/tasks.md
  gh issue list --json number,title,body,url | agentic-loop import -";
const MOST_LISTED: usize = 20;
const STANDARD_INPUT: &str = "standard input";

/// Add GitHub issues, beads issues or a plan's tasks to the backlog, each once
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The output of `gh issue list --json`, beads JSONL, or a plan that `walk` reads; - is standard input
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
    let (repository, settings) = common.project_without_agent(common.overrides(&Limits::default())?).await?;
    let path = &settings.backlog.path;
    let file = repository.git.file(path);
    let history = known_to_history(&repository, &settings, args.github).await?;
    let known_with = |backlog: &Option<Document>| {
        let mut known = history.clone();
        known.add_backlog(backlog.as_ref().map_or("", |backlog| &backlog.text));
        known
    };

    let mut reading = match &args.file {
        Some(source) if dunce::canonicalize(source).is_ok_and(|source| source == file) => {
            return Err(Halt::bad_input(format!("{path} is the backlog itself")).hint("name another file").into());
        }
        Some(source) => read_file(source, &repository.layout.root)?,
        None => {
            let known = known_with(&files::read_document(&file, TASK_FILE_LIMIT)?);
            let client = Client::new(repository.host.clone(), &repository.layout.root, views::warn);
            let is_new = |item: &Item| selection::is_new(item, &known);
            github::issues::read(&GitHub::open(client).await?, &args.label, is_new).await?
        }
    };
    views::report_warnings(&reading.warnings);
    // The backlog is committed, and people paste keys into issues.
    let secrets = repository.git.secrets().await?;
    for item in &mut reading.items {
        item.title = secrets.mask(&item.title).into_owned();
        item.text = secrets.mask(&item.text).into_owned();
    }

    // A run, or the user, may be writing the backlog at this moment.
    let selection = loop {
        let before = files::read_document(&file, TASK_FILE_LIMIT)?;
        let selection = selection::select(&reading.items, known_with(&before))
            .map_err(|cycle| Halt::bad_input(cycle.to_string()).hint("remove one of them, and import again"))?;
        if selection.added.is_empty() || args.dry_run || append(&file, path, before, &selection.added)? {
            break selection;
        }
    };
    if common.json {
        views::say(&json!({"added": selection.added.len(), "skipped": selection.known + selection.closed}).to_string());
    } else {
        views::say(&summary(&selection, path, args.dry_run));
    }
    Ok(0)
}

/// Work on the loop's own branches counts before it is merged, also when only the remote has such a branch.
///
/// A squash may have kept no trailer, so the branches' records count too. With `may_fetch`, so do the remote's.
async fn known_to_history(repository: &Repository, settings: &Settings, may_fetch: bool) -> Result<Known> {
    let (git, path, remote) = (&repository.git, &settings.backlog.path, &settings.commits.remote);
    if git.resolve("HEAD").await?.is_none() {
        return Ok(Known::default());
    }
    let mut known = known_tasks::find(git, &["HEAD", "--branches", "--remotes"], "HEAD", path).await?;
    // A run fetches them too, and leaves out what is done. So a remote that is out of reach is no reason to stop.
    if may_fetch && git.has_remote(remote).await? {
        let _ = shared_records::fetch(git, remote).await;
    }
    let here = records::all(git).await?.into_iter().map(|stored| stored.record);
    for record in here.chain(shared_records::fetched(git, remote, path).await?) {
        record.traces().for_each(|trace| known.add(trace));
    }
    Ok(known)
}

fn read_file(source: &Path, root: &Path) -> Result<Reading> {
    let (name, document) = if source == Path::new("-") {
        (STANDARD_INPUT.to_owned(), read_standard_input()?)
    } else {
        let missing = || Halt::bad_input(format!("{}: there is no such file", source.display())).hint("check the path");
        let document = files::read_document(source, TASK_FILE_LIMIT)?.ok_or_else(missing)?;
        // The name is committed, so it says nothing of the folders outside the project.
        let whole = dunce::canonicalize(source)?;
        let name = whole.strip_prefix(root).unwrap_or(Path::new(source.file_name().unwrap_or_default()));
        (name.to_string_lossy().replace('\\', "/"), document)
    };
    let text = readable_lines(&document.text);
    if text.trim().is_empty() && name == STANDARD_INPUT {
        return Err(Halt::bad_input("standard input is empty").hint("check the command that writes it").into());
    }
    imported::read(&text, &name).map_err(|mistake| {
        Halt::bad_input(format!("{name}:{}: {}", mistake.line, mistake.problem)).hint(mistake.fix).into()
    })
}

fn read_standard_input() -> Result<Document> {
    let refuse = |problem: &str, fix: &str| Halt::bad_input(format!("{STANDARD_INPUT}: {problem}")).hint(fix);
    if std::io::stdin().is_terminal() {
        return Err(refuse("is a terminal", "pipe the tasks in, or name a file").into());
    }
    let mut bytes = Vec::new();
    std::io::stdin().take(TASK_FILE_LIMIT + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    if bytes.len() as u64 > TASK_FILE_LIMIT {
        return Err(refuse(&format!("holds more than {} MiB", TASK_FILE_LIMIT >> 20), "import it in parts").into());
    }
    Ok(Document::decode(bytes).map_err(|problem| refuse(&problem, "send it as UTF-8"))?)
}

/// Returns false, and writes nothing, if the file is no longer `before`.
fn append(file: &Path, path: &str, before: Option<Document>, items: &[Item]) -> Result<bool> {
    let new_backlog = Document::default().with_text("# Backlog\n".into());
    let document = before.as_ref().unwrap_or(&new_backlog);
    if let Some(line) = markdown::unclosed_line(&document.text) {
        let halt =
            Halt::bad_input(format!("{path}:{line}: a code fence or a comment never ends, and would hide the tasks"));
        return Err(halt.hint("close it, and import again").into());
    }
    let after: Vec<u8> = document.with_text(imported::append(&document.text, items)).into();
    if after.len() as u64 > TASK_FILE_LIMIT {
        let halt = Halt::bad_input(format!("{path} would be larger than the limit of {} MiB", TASK_FILE_LIMIT >> 20));
        return Err(halt.hint("import fewer tasks at a time").into());
    }
    let swap = files::replace_if_unchanged(file, before.map(Vec::from).as_deref(), &after)?;
    Ok(matches!(swap, Swap::Done(_)))
}

fn summary(selection: &Selection, path: &str, is_dry_run: bool) -> String {
    let verb = if is_dry_run { "Would add" } else { "Added" };
    let mut lines = vec![format!("{verb} {} to {path}.", counted(selection.added.len(), "task"))];
    for item in selection.added.iter().take(MOST_LISTED) {
        lines.push(format!("  {}  {}", item.id, clip(&item.plain_title(), 80)));
    }
    if selection.added.len() > MOST_LISTED {
        lines.push(format!("  and {} more", selection.added.len() - MOST_LISTED));
    }
    if selection.known > 0 {
        lines.push(format!("Skipped {} that the backlog has or has had.", selection.known));
    }
    if selection.closed > 0 {
        lines.push(format!("Skipped {} that the source has closed.", selection.closed));
    }
    lines.join("\n")
}
