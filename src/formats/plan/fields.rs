//! The labelled fields of a plan's task.

use super::PlanTask;
use crate::formats::markdown::{self, Line};
use crate::formats::pattern;
use crate::formats::task_fields::{self, field, is_none};

const AI_BLOCKS: [&str; 4] = ["eval criteria", "cost / latency budget", "cost/latency budget", "model pinning"];

/// Everything that a task's `body` says about it. `depends_on` is still as written.
pub fn read(body: &str) -> PlanTask {
    let stated = |label: &str| Some(items(body, label)).filter(|items| items.first().is_some_and(|it| !is_nothing(it)));
    let has_a_value =
        |item: &String| !item.ends_with(':') && !is_nothing(item.split_once(": ").map_or(item, |it| it.1));
    let is_blank_block = |label: &str| task_fields::values(body, label).is_some_and(|values| values.is_empty());
    PlanTask {
        goal: stated("goal").or_else(|| stated("description")).unwrap_or_default().join(" "),
        scope: task_fields::scope(body),
        depends_on: task_fields::dependencies(body).iter().flat_map(|value| task_ids(value)).collect(),
        human_gate: stated("human gate").map(|items| items.join("\n")),
        criteria: stated("acceptance criteria").unwrap_or_default(),
        commands: items(body, "verification").iter().flat_map(|item| commands(item)).collect(),
        binding_commands: items(body, "verification").iter().flat_map(|item| bare_command(item)).collect(),
        is_ai: AI_BLOCKS.iter().any(|label| stated(label).is_some() || is_blank_block(label)),
        has_eval_criteria: stated("eval criteria").is_some_and(|items| items.iter().any(has_a_value)),
        ..PlanTask::default()
    }
}

pub fn has_template_fields(body: &str) -> bool {
    let labels = ["goal", "acceptance criteria", "human gate", "out of scope"];
    markdown::lines(body).filter_map(|line| field(&line)).any(|(label, _)| labels.contains(&label.as_str()))
}

/// "None of this ships without sign-off" is a gate, although it opens like "none".
fn is_nothing(value: &str) -> bool {
    is_none(value) && !value.to_lowercase().starts_with("none of ")
}

/// A field's own value and each list item under it, with wrapped lines joined.
fn items(body: &str, label: &str) -> Vec<String> {
    let mut lines = markdown::lines(body).filter(|line| line.is_prose() && !line.is_blank());
    let Some((head, value)) = lines.find_map(|line| Some((line, field(&line).filter(|it| it.0 == label)?.1))) else {
        return Vec::new();
    };
    let opens_a_field =
        |line: &Line<'_>| line.item().unwrap_or(line.content()).starts_with("**") && field(line).is_some();
    let mut items = vec![value.to_owned()];
    let mut previous = head.number;
    for line in lines {
        let adjoins = std::mem::replace(&mut previous, line.number) + 1 == line.number;
        let is_beside = match line.item() {
            Some(_) => line.checkbox().is_some() || (head.item().is_none() && value.is_empty()),
            None => adjoins && line.heading().is_none() && field(&line).is_none() && !line.content().starts_with("---"),
        };
        if line.indent() <= head.indent() && (!is_beside || opens_a_field(&line)) {
            break;
        }
        match (line.checkbox().map(|found| found.label).or(line.item()), items.last_mut()) {
            (Some(item), _) => items.push(item.trim().to_owned()),
            (None, _) if line.content().starts_with("<!--") => {}
            (None, Some(last)) => *last = format!("{last} {}", line.content()).trim().to_owned(),
            (None, None) => {}
        }
    }
    items.retain(|item| !item.is_empty());
    items
}

/// The `TASK-NNN` ids of a value, with ranges filled in and remarks left out. Other values stay whole.
fn task_ids(value: &str) -> Vec<String> {
    const LONGEST_RANGE: u64 = 1000;
    let plain = pattern!(r"\([^)]*\)|[`*\[\]]").replace_all(value, "");
    let id_or_range = pattern!(r"(?i)\bTASK-([0-9]+)([a-z]?)\b(?:\s*(?:\.\.\.?|…|–|through|to)\s*TASK-([0-9]+))?");
    let mut ids = Vec::new();
    for found in id_or_range.captures_iter(&plain) {
        ids.push(format!("TASK-{}{}", &found[1], &found[2]));
        if let (Ok(first), Some(Ok(last))) = (found[1].parse::<u64>(), found.get(3).map(|it| it.as_str().parse())) {
            let rest = (first..=last).skip(1).take(LONGEST_RANGE as usize);
            ids.extend(rest.map(|number| format!("TASK-{number:0width$}", width = found[1].len())));
        }
    }
    if ids.is_empty() { vec![value.to_owned()] } else { ids }
}

fn bare_command(item: &str) -> Option<String> {
    commands(item).pop().filter(|_| pattern!(r"^(?i:run:? )?`[^`]+`\.?$").is_match(item.trim()))
}

/// The commands that open a Verification item. Backticks further into its prose only quote something.
fn commands(item: &str) -> Vec<String> {
    let lead = pattern!(r"^(?i:(?:run|execute):?|[\w -]{1,24}:)\s+`").find(item);
    let mut rest = &item[lead.map_or(0, |lead| lead.end() - 1)..];
    let mut found = Vec::new();
    while rest.starts_with('`')
        && let Some(span) = markdown::each_code_span(rest).next()
    {
        let after = rest.split_once(span).map_or("", |(_, after)| after).trim_start().trim_start_matches('`');
        let says_it_ran = pattern!(r"^\W*$|^\s*[,;(—–-]|^\s*(?:and|then|pass|succeed|exit|print|is green)")
            .is_match(&after[..after.floor_char_boundary(80)]);
        if !span.is_empty() && (span.contains(' ') || span.starts_with("./") || says_it_ran) {
            found.push(span.trim_start_matches("$ ").to_owned());
        }
        rest = &after[pattern!(r"^(?:[\s,;&]|and\b|then\b)*").find(after).map_or(0, |joint| joint.end())..];
    }
    // `<command>` is a placeholder, and the shell would take it for a redirection.
    found.retain(|command| !command.starts_with('<'));
    found
}
