//! The plans that `walk` reads: its own template, and the styles that other tools write.

mod check_list;
mod fields;
mod headings;
mod left_out;
mod prd;
mod status;
mod story;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::document::readable;
use super::markdown::{Checkbox, Edit, Line, splice};
use super::task_graph::{Names, find_cycle, in_dependency_order};
use super::{pattern, plain_text, task_fields};
use crate::model::task::{Task, TaskState};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Style {
    /// Tasks are `TASK-NNN` headings with labelled fields. The file is never edited, because git says what is done.
    Template,
    /// Tasks are headings, and boxes or a status line say what is done.
    Headings,
    /// Tasks are the items of one check list.
    CheckList,
    /// Tasks are objects in JSON, as in a `prd.json` or task-master's `tasks.json`.
    Prd,
}

#[derive(Debug)]
pub struct Plan {
    pub style: Style,
    /// The entries are in the order in which they are walked. There is at least one.
    pub entries: Vec<Entry>,
    doubts: Vec<Doubt>,
}

/// A line that may not have been read as its author meant it.
#[derive(Debug)]
struct Doubt {
    line: usize,
    text: String,
}

#[derive(Debug)]
pub struct Entry {
    pub task: PlanTask,
    pub line: usize,
    span: Range<usize>,
    /// This is the state that the file shows. In the template it is open unless a person has written otherwise.
    pub state: TaskState,
    /// The edits that mark it done.
    ticks: Vec<Edit>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PlanTask {
    pub id: String,
    pub title: String,
    /// The whole entry, as its author wrote it.
    pub text: String,
    pub phase: Option<Phase>,
    pub goal: String,
    pub scope: Vec<String>,
    /// The ids of the tasks that must come first. A name that the plan does not hold is kept as it was written.
    pub depends_on: Vec<String>,
    pub human_gate: Option<String>,
    pub criteria: Vec<String>,
    /// The Verification items that the loop can run.
    pub commands: Vec<String>,
    /// The commands that are a whole item, and so must pass. With words beside it, a command may be meant to fail.
    #[serde(default)]
    pub binding_commands: Vec<String>,
    pub is_ai: bool,
    pub has_eval_criteria: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    pub number: String,
    pub name: String,
}

#[derive(Debug, PartialEq)]
pub struct Mistake {
    pub line: usize,
    pub problem: String,
    pub fix: &'static str,
}

impl Plan {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        let is_json = pattern!(r#"^(?:\s*//.*)*\s*(?:\{|\[\s*[{"\]])"#).is_match(text);
        let mut plan = if is_json { prd::parse(text)? } else { Self::of_markdown(text) };
        if plan.entries.is_empty() {
            let fix = "write tasks as `### TASK-001: title` or `### Task 1: title` headings, as an unindented `- [ ]` \
                       list, or as the `userStories` or `tasks` of a JSON file";
            return Err(Mistake { line: 1, problem: "no task was found".into(), fix });
        }
        plan.refuse_duplicates()?;
        let needs = plan.link_dependencies();
        plan.refuse_cycle(&needs)?;
        // In JSON the tools go by the dependencies, so the order of the file promises nothing.
        if is_json {
            let mut entries: Vec<Option<Entry>> = plan.entries.into_iter().map(Some).collect();
            plan.entries = in_dependency_order(&needs).into_iter().filter_map(|index| entries[index].take()).collect();
        }
        plan.doubts.sort_by_key(|doubt| doubt.line);
        Ok(plan)
    }

    fn of_markdown(text: &str) -> Self {
        let mut plan = headings::parse(text).unwrap_or_else(|| check_list::parse(text));
        plan.doubts.extend(left_out::find(text, &plan));
        plan
    }

    /// Words a warning for each doubt, with all the lines that have it. `path` is the plan's.
    pub fn warnings(&self, path: &str) -> Vec<String> {
        let mut lines_of: HashMap<&str, Vec<String>> = HashMap::new();
        for doubt in &self.doubts {
            lines_of.entry(&doubt.text).or_default().push(doubt.line.to_string());
        }
        let mut warnings = Vec::new();
        for doubt in &self.doubts {
            if let Some(lines) = lines_of.remove(doubt.text.as_str()) {
                warnings.push(format!("{path}, line {}: {}", lines.join(", "), plain_text::clip(&doubt.text, 300)));
            }
        }
        warnings
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.entries.iter().position(|entry| same_id(&entry.task.id, id))
    }

    fn refuse_duplicates(&self) -> Result<(), Mistake> {
        let mut first_lines = HashMap::new();
        for Entry { task, line, .. } in &self.entries {
            if let Some(first) = first_lines.insert(task.id.to_lowercase(), *line) {
                let problem = format!("duplicate id {}, first used on line {first}", task.id);
                return Err(Mistake { line: *line, problem, fix: "give each task its own id" });
            }
        }
        Ok(())
    }

    /// Turns the names of each task's dependencies into ids. Returns the positions of the tasks that each one needs.
    fn link_dependencies(&mut self) -> Vec<Vec<usize>> {
        // Ids go in first, so that an id wins over a title that reads the same.
        let mut names = Names::default();
        for (index, Entry { task, .. }) in self.entries.iter().enumerate() {
            names.add(index, &task.id, task.id.strip_prefix("Task "));
        }
        for (index, Entry { task, .. }) in self.entries.iter().enumerate() {
            names.add(index, &task.title, None);
        }
        let ids: Vec<String> = self.entries.iter().map(|entry| entry.task.id.clone()).collect();
        let mut needs = Vec::new();
        for (position, Entry { task, line, state, .. }) in self.entries.iter_mut().enumerate() {
            let mut needed = Vec::new();
            let mut unknown = Vec::new();
            for value in &task.depends_on {
                let (found, missing) = names.resolve(value);
                needed.extend(found);
                unknown.extend(missing.into_iter().map(str::to_owned));
            }
            // In the template, `Depends on` may name a task of another plan, and the walk checks that in git.
            let may_be_elsewhere =
                self.style == Style::Template && task_fields::values(&task.text, "depends on").is_some();
            if !may_be_elsewhere {
                if !unknown.is_empty() && *state != TaskState::Done {
                    let text = format!("{} depends on \"{}\", which is no task here", task.id, unknown.join(", "));
                    self.doubts.push(Doubt { line: *line, text });
                }
                if self.style == Style::Template {
                    unknown.clear();
                }
            }
            // A range such as "Tasks 1-5" may take in the task itself.
            if needed.len() > 1 {
                needed.retain(|index| *index != position);
            }
            task.depends_on = needed.iter().map(|index| ids[*index].clone()).chain(unknown).collect();
            needs.push(needed);
        }
        needs
    }

    fn refuse_cycle(&self, needs: &[Vec<usize>]) -> Result<(), Mistake> {
        let Some(cycle) = find_cycle(needs) else { return Ok(()) };
        let members: Vec<&str> =
            cycle.iter().chain(&cycle[..1]).map(|index| self.entries[*index].task.id.as_str()).collect();
        Err(Mistake {
            line: self.entries[cycle[0]].line,
            problem: format!("the dependencies form a cycle: {}", plain_text::clip(&members.join(" → "), 400)),
            fix: "remove one of these dependencies",
        })
    }
}

/// Returns `text` with this task marked done in the way of its style. Every other byte stays.
pub fn mark_done(text: &str, task: &PlanTask) -> String {
    let entries = Plan::parse(text).map(|plan| plan.entries).unwrap_or_default();
    // The plan may have been edited since the task was read, which renumbers tasks that have no id.
    // So the title counts for more than the id.
    let has_title = |entry: &&Entry| entry.task.title == task.title;
    let has_id = |entry: &&Entry| entry.task.id == task.id;
    let with_both = entries.iter().filter(has_title).find(has_id);
    let best = with_both.or_else(|| entries.iter().find(has_title)).or_else(|| entries.iter().find(has_id));
    match best {
        Some(entry) => splice(text, entry.ticks.clone()),
        None => text.to_owned(),
    }
}

fn same_id(id: &str, typed: &str) -> bool {
    id.eq_ignore_ascii_case(typed.trim()) || id.strip_prefix("Task ") == Some(typed.trim())
}

impl PlanTask {
    /// Boxes replace any criteria that a field states. A task with neither is judged by its title.
    fn take_criteria_from(&mut self, boxes: &[Checkbox<'_>]) {
        if !boxes.is_empty() {
            self.criteria = boxes.iter().map(|checkbox| readable(checkbox.label).into_owned()).collect();
        } else if self.criteria.is_empty() {
            self.criteria.push(self.title.clone());
        }
    }

    pub fn is_called(&self, typed: &str) -> bool {
        same_id(&self.id, typed)
    }

    pub fn outline(&self) -> Task {
        Task {
            title: self.title.clone(),
            id: Some(self.id.clone()),
            text: self.text.clone(),
            depends_on: self.depends_on.clone(),
            scope: self.scope.clone(),
            namesakes: 1,
        }
    }
}

impl Phase {
    fn of_heading(line: &Line<'_>) -> Option<Self> {
        let phase =
            pattern!(r"^[^\p{L}\p{N}]*(?i:phase)\s+([0-9]+[0-9A-Za-z]*(?:\.[0-9]+)*)[\s*_:.)—–-]*(.*?)[\s*#]*$");
        let (_, words) = line.heading()?;
        let text = readable(words);
        let found = phase.captures(&text)?;
        Some(Self { number: found[1].into(), name: found[2].into() })
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dash = if self.name.is_empty() { "" } else { " — " };
        write!(formatter, "Phase {}{dash}{}", self.number, self.name)
    }
}

#[cfg(test)]
mod tests;
