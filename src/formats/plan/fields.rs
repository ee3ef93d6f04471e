//! Reads the labelled fields of a plan's task, such as `Goal:` and `Verification:`.

use super::parts::PlanTask;
use crate::formats::markdown::{self, Line};
use crate::formats::pattern;
use crate::formats::task_fields::{self, field, find_field, is_none};

/// Only a task that builds on a language model has these fields.
const AI_LABELS: [&str; 4] = ["eval criteria", "cost / latency budget", "cost/latency budget", "model pinning"];

/// Reads all that a task's `title` and `body` say about it. `Plan::link_dependencies` turns `depends_on` into ids later.
pub fn read(title: &str, body: &str) -> PlanTask {
    let verification = items(body, "verification");
    let eval_criteria = stated(body, "eval criteria").unwrap_or_default();
    PlanTask {
        goal: stated(body, "goal").or_else(|| stated(body, "description")).unwrap_or_default().join(" "),
        scope: task_fields::scope(body),
        depends_on: task_fields::dependencies(title, body).iter().flat_map(|value| task_ids(value)).collect(),
        human_gate: stated(body, "human gate").map(|items| items.join("\n")),
        criteria: stated(body, "acceptance criteria").unwrap_or_default(),
        commands: verification.iter().flat_map(|item| commands(item)).collect(),
        binding_commands: verification.iter().filter_map(|item| bare_command(item)).collect(),
        is_ai: AI_LABELS.iter().any(|label| stated(body, label).is_some() || is_left_blank(body, label)),
        has_eval_criteria: eval_criteria.iter().any(|item| is_filled_in(item)),
        ..PlanTask::default()
    }
}

/// Returns the items of a field, unless it is missing, is empty or says "none".
fn stated(body: &str, label: &str) -> Option<Vec<String>> {
    let items = items(body, label);
    if is_nothing(items.first()?) { None } else { Some(items) }
}

fn is_left_blank(body: &str, label: &str) -> bool {
    task_fields::values(body, label).is_some_and(|values| values.is_empty())
}

/// An item such as `Eval set:` or `Eval set: n/a` is only what the template left there.
fn is_filled_in(item: &str) -> bool {
    let value = item.split_once(": ").map_or(item, |(_, value)| value);
    !item.ends_with(':') && !is_nothing(value)
}

pub fn has_template_fields(body: &str) -> bool {
    let labels = ["goal", "acceptance criteria", "human gate", "out of scope"];
    markdown::lines(body).filter_map(|line| field(&line)).any(|(label, _)| labels.contains(&label.as_str()))
}

/// "None of this ships without sign-off" is a gate, although it opens like "none".
fn is_nothing(value: &str) -> bool {
    is_none(value) && !value.to_lowercase().starts_with("none of ")
}

/// Returns a field's own value and each list item under it, with wrapped lines joined.
fn items(body: &str, label: &str) -> Vec<String> {
    let mut lines = markdown::lines(body).filter(|line| line.is_prose() && !line.is_blank());
    let Some((head, value)) = find_field(&mut lines, label) else { return Vec::new() };
    let is_bare_label = head.item().is_none() && value.is_empty();
    let mut items = vec![value.to_owned()];
    let mut previous_number = head.number;
    for line in lines {
        let follows_directly = line.number == previous_number + 1;
        previous_number = line.number;
        let is_nested = line.indent() > head.indent();
        if !is_nested && !continues_unindented(&line, is_bare_label, follows_directly) {
            break;
        }
        if let Some(item) = line.item_label() {
            items.push(item.trim().to_owned());
        } else if !line.content().starts_with("<!--")
            && let Some(last) = items.last_mut()
        {
            *last = format!("{last} {}", line.content()).trim().to_owned();
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

/// Tells whether a line belongs to the field above it, although it is not indented under that field.
fn continues_unindented(line: &Line<'_>, is_under_bare_label: bool, follows_directly: bool) -> bool {
    let is_field = field(line).is_some();
    match line.item() {
        Some(item) if is_field && item.starts_with("**") => false,
        Some(_) => is_under_bare_label || line.checkbox().is_some(),
        None => follows_directly && !is_field && line.heading().is_none() && !line.content().starts_with("---"),
    }
}

/// Returns the `TASK-NNN` ids of a value, with ranges filled in and remarks left out. Other values stay whole.
fn task_ids(value: &str) -> Vec<String> {
    const LONGEST_RANGE: usize = 1000;
    let plain = pattern!(r"\([^)]*\)|[`*\[\]]").replace_all(value, "");
    let id_or_range = pattern!(r"(?i)\bTASK-([0-9]+)([a-z]?)\b(?:\s*(?:\.\.\.?|…|–|through|to)\s*TASK-([0-9]+))?");
    let mut ids = Vec::new();
    for found in id_or_range.captures_iter(&plain) {
        ids.push(format!("TASK-{}{}", &found[1], &found[2]));
        if let Some(range_end) = found.get(3)
            && let Ok(first) = found[1].parse::<u64>()
            && let Ok(last) = range_end.as_str().parse()
        {
            let width = found[1].len();
            for number in (first..=last).skip(1).take(LONGEST_RANGE) {
                ids.push(format!("TASK-{number:0width$}"));
            }
        }
    }
    if ids.is_empty() { vec![value.to_owned()] } else { ids }
}

/// Returns the command of a Verification item that has no other words than "Run".
fn bare_command(item: &str) -> Option<String> {
    let is_bare = pattern!(r"^(?i:run:? )?`[^`]+`\.?$").is_match(item.trim());
    if is_bare { commands(item).pop() } else { None }
}

/// Returns the commands that open a Verification item. Backticks further into its prose only quote something.
fn commands(item: &str) -> Vec<String> {
    let introduction = pattern!(r"^(?i:(?:run|execute):?|[\w -]{1,24}:)\s+`");
    let conjunction = pattern!(r"^(?:[\s,;&]|and\b|then\b)*");
    let first_backtick = introduction.find(item).map_or(0, |found| found.end() - 1);
    let mut rest = &item[first_backtick..];
    let mut found = Vec::new();
    while rest.starts_with('`')
        && let Some(span) = markdown::code_spans(rest).next()
    {
        let after = rest.split_once(span).map_or("", |(_, after)| after).trim_start().trim_start_matches('`');
        if is_command(span, after) {
            found.push(span.trim_start_matches("$ ").to_owned());
        }
        rest = &after[conjunction.find(after).map_or(0, |found| found.end())..];
    }
    // `<command>` is a placeholder, and the shell would take it for a redirection.
    found.retain(|command| !command.starts_with('<'));
    found
}

/// One word in backticks may be the name of a file, so it is a command only if the text after it reads that way.
fn is_command(span: &str, after: &str) -> bool {
    if span.is_empty() {
        return false;
    }
    let follows_a_command = pattern!(r"^\W*$|^\s*[,;(—–-]|^\s*(?:and|then|pass|succeed|exit|print|is green)");
    // Only the next few words are read, so that the time stays linear in the length of the item.
    let next_words = &after[..after.floor_char_boundary(80)];
    span.contains(' ') || span.starts_with("./") || follows_a_command.is_match(next_words)
}
