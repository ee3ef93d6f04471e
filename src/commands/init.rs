//! `agentic-loop init`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::options::Common;
use crate::config::detect;
use crate::config::{self, Overrides, Settings};
use crate::ecosystems::project::Detected;
use crate::engines;
use crate::host::process::quote;
use crate::kernel::checkout::sandbox;
use crate::model::engine::EngineKind;
use crate::store::files;
use crate::views;

/// The schema describes this version and is long, so it is kept where no commit and no formatter meets it.
const SCHEMA_FILE: &str = ".git/agentic-loop.schema.json";
/// Prettier's default.
const LINE_WIDTH: usize = 80;

const BACKLOG: &str = "\
# Backlog

<!--
A task is an open box at the start of a line, with its details indented below it:

- [ ] Reject an empty name in the sign-up form
  Show the message beside the field, and add a test.

[x] is done and [b] is blocked. When no task is open, `agentic-loop run` has the planner write some.
-->
";

/// Write a config for this project and a starter backlog; never overwrites
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  agentic-loop init\n  agentic-loop init --engine codex --dry-run")]
pub struct Args {
    /// Show what would be written, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// A file that `init` writes unless it exists.
struct Draft {
    path: PathBuf,
    text: String,
}

pub async fn run(common: &Common, args: &Args) -> Result<u8> {
    let repository = common.repository().await?;
    let has_sandbox = sandbox::needs_no_tuning(&repository).await?;
    let root = repository.layout.root;
    let drafts = drafts(&root, &common.overrides()?, has_sandbox)?;
    let mut written = Vec::new();
    let mut kept = Vec::new();
    for Draft { path, text } in &drafts {
        let is_new = path.symlink_metadata().is_err() && (args.dry_run || create(path, text)?);
        let name = path.strip_prefix(&root).unwrap_or(path).display().to_string();
        if is_new {
            written.push(name);
        } else {
            kept.push(name);
        }
    }
    if !args.dry_run {
        renew_schema(&root, &drafts[0].path)?;
    }
    if common.json {
        views::say(&json!({"written": written, "kept": kept, "dryRun": args.dry_run}).to_string());
        return Ok(0);
    }
    let verb = if args.dry_run { "Would write" } else { "Wrote" };
    for name in &written {
        views::say(&format!("{verb} {name}"));
    }
    for name in &kept {
        views::say(&format!("Kept {name}, which exists"));
    }
    let config = &drafts[0].text;
    if !config.is_empty() {
        views::say(&format!("\n{}", config.trim_end()));
    }
    if !written.is_empty() && !args.dry_run {
        let command_line = common.command_line();
        let names: Vec<String> = written.iter().map(|name| quote(name)).collect();
        views::say(&format!(
            "\nEvery gate must pass before a commit, so remove any that you do not want. Then:\n  \
             git add {}\n  git commit -m \"Set up agentic-loop\"\n  {}\n  {}",
            names.join(" "),
            command_line.command("doctor", &[]),
            command_line.command("run", &[])
        ));
    }
    Ok(0)
}

/// The config comes first, and is empty when there is one already.
fn drafts(root: &Path, overrides: &Overrides, has_sandbox: bool) -> Result<Vec<Draft>> {
    let path = overrides.config.clone().or_else(|| config::find(root)).unwrap_or(root.join(config::FILE_NAME));
    let backlog = |name: &str| Draft { path: root.join(name), text: BACKLOG.into() };
    if files::read_document(&path, files::CONFIG_LIMIT)?.is_some() {
        let backlog = backlog(&Settings::resolve(root, overrides)?.backlog.path);
        return Ok(vec![Draft { path, text: String::new() }, backlog]);
    }
    let detected = detect::detect(root);
    let engine = detect::engine(overrides.engine)?;
    if detected.build.is_none() && detected.test.is_none() {
        views::warn("warning: found no build or test command; put yours under `gates`, or nothing will be checked");
    }
    if let Some(to_do) = engines::engine(engine).starter_section().and_then(|section| section.to_do) {
        views::warn(&format!("warning: {to_do}"));
    }
    let config = starter_config(schema_link(root, &path), engine, detected, has_sandbox);
    Ok(vec![Draft { path, text: laid_out(&config, "", 0) + "\n" }, backlog("BACKLOG.md")])
}

/// The way from the config to the schema. A linked worktree or a submodule has none that would hold in other clones.
fn schema_link(root: &Path, config: &Path) -> Option<String> {
    let config = std::path::absolute(config).ok()?;
    let folder = config.parent()?;
    let folder = dunce::canonicalize(folder).unwrap_or(folder.to_owned());
    let depth = folder.strip_prefix(root).ok()?.components().count();
    let way_up = if depth == 0 { "./".into() } else { "../".repeat(depth) };
    root.join(".git").is_dir().then(|| way_up + SCHEMA_FILE)
}

/// Writes this version's schema, if the config names it.
fn renew_schema(root: &Path, config: &Path) -> Result<()> {
    let is_named = files::read_document(config, files::CONFIG_LIMIT)?.is_some_and(|it| it.text.contains(SCHEMA_FILE));
    if is_named && root.join(".git").is_dir() {
        files::replace(&root.join(SCHEMA_FILE), format!("{:#}\n", config::schema()).as_bytes())?;
    }
    Ok(())
}

/// JSON as Prettier lays it out, since that may be a gate. `taken` is the width of all else on the value's first line.
fn laid_out(value: &Value, indent: &str, taken: usize) -> String {
    let inner = format!("{indent}  ");
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            let line = |(index, (key, value)): (usize, (&String, &Value))| {
                let opening = format!("{inner}{}: ", json!(key));
                let comma = usize::from(index + 1 < entries.len());
                format!("{opening}{}", laid_out(value, &inner, opening.width() + comma))
            };
            format!("{{\n{}\n{indent}}}", entries.iter().enumerate().map(line).collect::<Vec<_>>().join(",\n"))
        }
        Value::Array(items) if !items.is_empty() => {
            let items: Vec<String> = items.iter().map(|item| laid_out(item, &inner, inner.len() + 1)).collect();
            let flat = format!("[{}]", items.join(", "));
            if taken + flat.width() <= LINE_WIDTH && !flat.contains('\n') {
                return flat;
            }
            format!("[\n{inner}{}\n{indent}]", items.join(&format!(",\n{inner}")))
        }
        _ => value.to_string(),
    }
}

/// Has the commands that were found, for the user to edit, and what differs from the defaults of a config file.
fn starter_config(schema: Option<String>, engine: EngineKind, detected: Detected, has_sandbox: bool) -> Value {
    let Detected { build, test, quality, setup, copy } = detected;
    let mut parallel = Value::Null;
    if let Some(setup) = setup {
        parallel["setup"] = json!(setup);
    }
    if !copy.is_empty() {
        parallel["copy"] = json!(copy);
    }
    without_nulls(json!({
        "$schema": schema,
        "engine": engine,
        "engines": engines::engine(engine).starter_section().map(|section| json!({engine.name(): section.settings})),
        "gates": without_nulls(json!({
            "build": build,
            "test": test,
            "quality": quality,
            // Nobody has seen this linter pass yet.
            "qualityAdvisesIfRed": quality.is_some().then_some(true),
        })),
        "git": {"commitStyle": "project"},
        "sandbox": has_sandbox.then(|| json!({"enabled": true})),
        "parallel": parallel,
        "intervals": {"maxIterations": 1},
    }))
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(entries) = object.as_object_mut() {
        entries.retain(|_, value| !value.is_null());
    }
    object
}

/// Writes a new file. Returns false when the file has appeared meanwhile.
fn create(path: &Path, text: &str) -> Result<bool> {
    let cannot_write = || format!("cannot write {}", path.display());
    let mut file = match files::create(path, |path| File::create_new(path)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(false),
        created => created.with_context(cannot_write)?,
    };
    if let Err(error) = file.write_all(text.as_bytes()) {
        // The next `init` would keep a half-written file.
        let _ = std::fs::remove_file(path);
        return Err(error).with_context(cannot_write);
    }
    Ok(true)
}
