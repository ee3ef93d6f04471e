//! Reads a plan in JSON: finds its list of tasks, in whichever of the usual wrappers, and orders them by priority.

use jsonc_parser::ast::{Array, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::parts::{Doubt, Mistake, Plan, PlanEntry, Style};
use super::story::{self, plain_key};

/// The keys under which tasks are listed. Where a file has several, the first of these counts.
const LIST_KEYS: [&str; 7] = ["userstories", "stories", "tasks", "features", "items", "tickets", "requirements"];
const STORY_FORMAT: &str = "a story has an `id`, a `title`, a list of `acceptanceCriteria`, a numeric `priority`, \
                            and `passes` as true or false";

/// An array of objects that may be the plan's tasks.
struct List<'a> {
    array: &'a Array<'a>,
    /// The place of its key in `LIST_KEYS`.
    rank: usize,
    /// The key of the object that holds it, which task-master calls a tag. It is empty inside an array.
    holder: &'a str,
}

/// With a `tag` that the file has, only the tasks under it are read.
pub fn parse(text: &str, tag: Option<&str>) -> Result<Plan, Mistake> {
    let root = syntax_tree(text)?;
    let line_ends = line_ends(text);
    let line_of = |offset: usize| line_ends.partition_point(|end| *end < offset) + 1;
    let tag = tag.filter(|tag| root.as_ref().and_then(Value::as_object).is_some_and(|root| root.get(tag).is_some()));
    let mut lists = root.as_ref().map(lists).unwrap_or_default();
    lists.retain(|list| tag.is_none_or(|tag| list.holder == tag));
    let (chosen, others) = choose(lists);

    let mut doubts = Vec::new();
    for list in others {
        doubts.push(Doubt { line: line_of(list.array.start()), text: "another list of tasks is not walked".into() });
    }
    let mut ranked = Vec::new();
    for (value, number) in chosen.iter().flat_map(|list| &list.array.elements).zip(1..) {
        let line = line_of(value.start());
        let mut story = story::read(text, value, number, line).map_err(|problem| Mistake {
            line,
            problem: format!("user story {number}: {problem}"),
            fix: STORY_FORMAT,
        })?;
        story.entry.task.tag = tag.map(str::to_owned);
        doubts.extend(story.doubts.into_iter().map(|text| Doubt { line, text }));
        ranked.push((story.priority.unwrap_or(f64::INFINITY), story.entry));
    }
    ranked.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    Ok(Plan { style: Style::Prd, entries: ranked.into_iter().map(|(_, entry)| entry).collect(), doubts })
}

/// The tasks under each of task-master's tags, as far as they can be read.
pub fn tagged_entries(text: &str) -> Vec<PlanEntry> {
    let Ok(Some(Value::Object(root))) = syntax_tree(text) else { return Vec::new() };
    let line_ends = line_ends(text);
    let mut entries = Vec::new();
    for tag in &root.properties {
        let tasks = tag.value.as_object().and_then(|plan| plan.get_array("tasks"));
        for (value, number) in tasks.iter().flat_map(|tasks| &tasks.elements).zip(1..) {
            let line = line_ends.partition_point(|end| *end < value.start()) + 1;
            if let Ok(mut story) = story::read(text, value, number, line) {
                story.entry.task.tag = Some(tag.name.as_str().to_owned());
                entries.push(story.entry);
            }
        }
    }
    entries
}

/// It has the byte offsets that marking a story done needs.
fn syntax_tree(text: &str) -> Result<Option<Value<'_>>, Mistake> {
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default()) {
        Ok(tree) => Ok(tree.value),
        Err(error) => {
            Err(Mistake { line: error.line_display(), problem: error.kind().to_string(), fix: "correct the JSON" })
        }
    }
}

fn line_ends(text: &str) -> Vec<usize> {
    text.match_indices('\n').map(|(at, _)| at).collect()
}

/// Returns the lists in the order of the file.
fn lists<'a>(root: &'a Value<'a>) -> Vec<List<'a>> {
    if let Value::Array(array) = root {
        return vec![List { array, rank: 0, holder: "" }];
    }
    let mut found = Vec::new();
    let mut unvisited = vec![("", root)];
    while let Some((holder, value)) = unvisited.pop() {
        if let Value::Array(array) = value {
            unvisited.extend(array.elements.iter().map(|element| ("", element)));
        }
        for property in value.as_object().iter().flat_map(|object| &object.properties) {
            let key = property.name.as_str();
            if let Value::Array(array) = &property.value
                && array.elements.iter().any(|element| element.as_object().is_some())
                && let Some(rank) = LIST_KEYS.iter().position(|known| *known == plain_key(key))
            {
                found.push(List { array, rank, holder });
            }
            unvisited.push((key, &property.value));
        }
    }
    found.sort_by_key(|list| list.array.start());
    found
}

/// Returns the lists that are walked, one after another, and those that stand apart from them and are not.
fn choose(lists: Vec<List<'_>>) -> (Vec<List<'_>>, Vec<List<'_>>) {
    let best_rank = lists.iter().map(|list| list.rank).min();
    let has_master_tag = lists.iter().any(|list| list.holder == "master" && Some(list.rank) == best_rank);
    let mut chosen: Vec<List<'_>> = Vec::new();
    let mut others: Vec<List<'_>> = Vec::new();
    for list in lists {
        let is_part_of_a_task = chosen.last().is_some_and(|outer| list.array.start() < outer.array.end());
        if is_part_of_a_task {
            continue;
        }
        if Some(list.rank) == best_rank && (!has_master_tag || list.holder == "master") {
            // A list such as `features`, which only groups this one, is not left out.
            others.pop_if(|outer| list.array.start() < outer.array.end());
            chosen.push(list);
        } else {
            others.push(list);
        }
    }
    (chosen, others)
}
