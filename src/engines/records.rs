//! Reads what a conversation has spent from the CLI's own record of it.
//!
//! The stream of events leaves out sub-agents, and the totals of a call that was ended. The records are private to
//! each CLI, so whatever cannot be read counts as unknown.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::fields::{entries, sum, text};
use crate::model::outcome::Usage;
use crate::store::files;

fn open(path: &Path) -> Option<BufReader<File>> {
    // Opening a pipe would never return.
    path.is_file().then(|| File::open(path).ok()).flatten().map(BufReader::new)
}

/// Yields the JSON lines of a file that hold `word`.
fn lines_with(path: &Path, word: &'static str) -> impl Iterator<Item = Value> + use<> {
    let lines = open(path).into_iter().flat_map(|file| file.lines().map_while(Result::ok));
    lines.filter(move |line| line.contains(word)).filter_map(|line| serde_json::from_str(&line).ok())
}

/// Adds up claude's `modelUsage`, which covers sub-agents and the earlier calls of the conversation.
pub(super) fn claude_tokens(model_usage: &Value) -> u64 {
    let counts = ["/inputTokens", "/outputTokens", "/cacheReadInputTokens", "/cacheCreationInputTokens"];
    entries(model_usage).map(|(_, model)| sum(model, &counts)).fold(0, u64::saturating_add)
}

/// claude writes its totals when it exits, even on SIGTERM.
pub(super) fn of_claude(config_folder: &Path, id: &str) -> Option<Usage> {
    let projects = files::children(&config_folder.join("projects"));
    let record = projects.iter().map(|project| project.join(format!("{id}.jsonl"))).find(|path| path.is_file())?;
    let totals = lines_with(&record, "cost-state").filter(|line| line["type"] == "cost-state").last()?;
    Some(Usage { tokens: claude_tokens(&totals["modelUsage"]), cost_usd: totals["totalCostUSD"].as_f64() })
}

/// Lists the files that may belong to a session. Each thread has one under `sessions/YEAR/MONTH/DAY`.
fn codex_threads(config_folder: &Path, id: &str) -> Vec<PathBuf> {
    let mut days: Vec<PathBuf> = vec![config_folder.join("sessions")];
    for _ in 0..3 {
        days = days.iter().flat_map(|folder| files::children(folder)).collect();
    }
    let own_name = format!("{id}.jsonl");
    let has_own = |day: &PathBuf| files::children(day).iter().any(|path| path.to_string_lossy().ends_with(&own_name));
    let first_day = days.iter().rposition(has_own).unwrap_or(days.len());
    days[first_day..].iter().flat_map(|day| files::children(day)).collect()
}

/// A thread names its session in its first line, also that of a sub-agent. Until that is written there is no answer.
fn is_thread_of(path: &Path, id: &str) -> Option<bool> {
    lines_with(path, "").next().map(|first| first["payload"]["session_id"] == id)
}

/// Follows the threads of one codex session as they grow.
#[derive(Clone, Default)]
pub(super) struct CodexTail {
    /// How many bytes of each thread have been read. Those of other sessions have `None`.
    read: HashMap<PathBuf, Option<u64>>,
}

impl CodexTail {
    /// Returns the whole JSON lines that hold `word` and were not there the last time.
    pub fn new_lines(&mut self, config_folder: &Path, id: &str, word: &str) -> Vec<Value> {
        let mut found = Vec::new();
        for path in codex_threads(config_folder, id) {
            let known = self.read.get(&path).copied();
            let Some(mut read) = known.or_else(|| Some(is_thread_of(&path, id)?.then_some(0))) else { continue };
            if let Some(read) = &mut read
                && let Some(mut file) = open(&path)
                && file.seek(SeekFrom::Start(*read)).is_ok()
            {
                let mut line = String::new();
                while file.read_line(&mut line).is_ok() && line.ends_with('\n') {
                    *read += line.len() as u64;
                    found.extend(line.contains(word).then(|| serde_json::from_str::<Value>(&line).ok()).flatten());
                    line.clear();
                }
            }
            self.read.insert(path, read);
        }
        found
    }
}

pub(super) fn of_codex(config_folder: &Path, id: &str) -> Option<Usage> {
    let threads = codex_threads(config_folder, id).into_iter().filter(|path| is_thread_of(path, id) == Some(true));
    // A sub-agent may start with a copy of its parent's history, so each response is counted once.
    let mut responses: HashMap<String, u64> = HashMap::new();
    for line in threads.flat_map(|path| lines_with(&path, "token_usage_record")) {
        if line["type"] == "token_usage_record" {
            let tokens = sum(&line["payload"]["usage"], &["/input_tokens", "/output_tokens"]);
            responses.insert(text(&line["payload"]["response_id"]).to_owned(), tokens);
        }
    }
    let tokens = responses.into_values().reduce(u64::saturating_add)?;
    Some(Usage { tokens, cost_usd: None })
}

/// The last request of the main thread held its whole context. A sub-agent has a context of its own.
pub(super) fn context_of_codex(config_folder: &Path, id: &str) -> Option<f64> {
    let own_name = format!("{id}.jsonl");
    let own = codex_threads(config_folder, id).into_iter().find(|path| path.to_string_lossy().ends_with(&own_name))?;
    let counts = lines_with(&own, "token_count").filter(|line| line["payload"]["type"] == "token_count");
    let share = |info: &Value| {
        let window = info["model_context_window"].as_f64().filter(|window| *window > 0.0)?;
        Some(info["last_token_usage"]["total_tokens"].as_f64()? / window)
    };
    counts.filter_map(|line| share(&line["payload"]["info"])).last()
}

/// A sub-agent is a session with a parent. The two versions name the table differently.
pub(super) fn of_opencode(database: &Path, id: &str) -> Option<Usage> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    ["session_v2", "session"].into_iter().find_map(|table| {
        let query = format!(
            "WITH RECURSIVE family(id) AS (SELECT ?1 UNION SELECT child.id FROM {table} child, family WHERE child.parent_id = family.id)
             SELECT sum(tokens_input + tokens_output + tokens_reasoning + tokens_cache_read + tokens_cache_write), sum(cost)
             FROM {table} WHERE id IN family"
        );
        let (tokens, cost_usd): (i64, Option<f64>) =
            connection.query_row(&query, [id], |row| Ok((row.get(0)?, row.get(1)?))).ok()?;
        Some(Usage { tokens: tokens.try_into().ok()?, cost_usd })
    })
}
