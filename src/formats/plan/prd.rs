//! Reads a plan in JSON: finds its list of tasks, in whichever of the usual wrappers, and orders them by priority.

use jsonc_parser::ast::{Array, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::parts::{Doubt, Mistake, Plan, Style};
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

pub fn parse(text: &str) -> Result<Plan, Mistake> {
    // The syntax tree has the byte offsets that marking a story done needs.
    let tree = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    let tree = tree.map_err(|error| Mistake {
        line: error.line_display(),
        problem: error.kind().to_string(),
        fix: "correct the JSON",
    })?;
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset: usize| line_ends.partition_point(|end| *end < offset) + 1;
    let (chosen, others) = choose(tree.value.as_ref().map(lists).unwrap_or_default());

    let mut doubts = Vec::new();
    for list in others {
        doubts.push(Doubt { line: line_of(list.array.start()), text: "another list of tasks is not walked".into() });
    }
    let mut ranked = Vec::new();
    for (value, number) in chosen.iter().flat_map(|list| &list.array.elements).zip(1..) {
        let line = line_of(value.start());
        let story = story::read(text, value, number, line).map_err(|problem| Mistake {
            line,
            problem: format!("user story {number}: {problem}"),
            fix: STORY_FORMAT,
        })?;
        doubts.extend(story.doubts.into_iter().map(|text| Doubt { line, text }));
        ranked.push((story.priority.unwrap_or(f64::INFINITY), story.entry));
    }
    ranked.sort_by(|(left, _), (right, _)| left.total_cmp(right));
    Ok(Plan { style: Style::Prd, entries: ranked.into_iter().map(|(_, entry)| entry).collect(), doubts })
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
