//! Reads a plan in any style, checks its dependencies, and marks a task done.

use std::collections::{HashMap, HashSet};

use super::parts::{Doubt, Mistake, Plan, PlanEntry, PlanTask, Style};
use super::{check_list, headings, left_out, prd};
use crate::formats::markdown::splice;
use crate::formats::task_graph::{Names, find_cycle, in_dependency_order};
use crate::formats::{pattern, plain_text, task_fields};
use crate::model::task::TaskState;

/// Returns `text` with this task marked done in the way of its style. Every other byte stays.
pub fn mark_done(text: &str, task: &PlanTask) -> String {
    let mut entries = Plan::parse_tag(text, task.tag.as_deref()).map(|plan| plan.entries).unwrap_or_default();
    entries.retain(|entry| entry.task.tag == task.tag);
    // The plan may have been edited since the task was read, which renumbers tasks that have no id.
    // So the title counts for more than the id.
    let has_title = |entry: &&PlanEntry| entry.task.title == task.title;
    let has_id = |entry: &&PlanEntry| entry.task.id == task.id;
    let with_both = entries.iter().filter(has_title).find(has_id);
    let best = with_both.or_else(|| entries.iter().find(has_title)).or_else(|| entries.iter().find(has_id));
    match best {
        Some(entry) => splice(text, entry.ticks.clone()),
        None => text.to_owned(),
    }
}

/// Every task that a walk may take from `text`, whichever of task-master's tags is in use. A faulty plan has none.
pub fn all_entries(text: &str) -> Vec<PlanEntry> {
    let mut entries = Plan::parse(text).map(|plan| plan.entries).unwrap_or_default();
    let found: HashSet<usize> = entries.iter().map(|entry| entry.span.start).collect();
    entries.extend(prd::tagged_entries(text).into_iter().filter(|entry| !found.contains(&entry.span.start)));
    entries
}

impl Plan {
    pub fn parse(text: &str) -> Result<Self, Mistake> {
        Self::parse_tag(text, None)
    }

    /// `tag` is the one that task-master has in use, if the plan is one of its files.
    pub fn parse_tag(text: &str, tag: Option<&str>) -> Result<Self, Mistake> {
        let is_json = pattern!(r#"^(?:\s*//.*)*\s*(?:\{|\[\s*[{"\]])"#).is_match(text);
        let mut plan = if is_json { prd::parse(text, tag)? } else { Self::of_markdown(text) };
        if plan.entries.is_empty() {
            let fix = "write tasks as `### TASK-001: title` or `### Task 1: title` headings, as an unindented `- [ ]` \
                       list, or as the `userStories` or `tasks` of a JSON file";
            let place = tag.map_or(String::new(), |tag| format!(" under task-master's current tag, {tag}"));
            return Err(Mistake { line: 1, problem: format!("no task was found{place}"), fix });
        }
        plan.refuse_duplicates()?;
        let needs = plan.link_dependencies();
        plan.refuse_cycle(&needs)?;
        // In JSON the tools go by the dependencies, so the order of the file promises nothing.
        if is_json {
            let mut entries: Vec<Option<PlanEntry>> = plan.entries.into_iter().map(Some).collect();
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
        self.entries.iter().position(|entry| entry.task.is_called(id))
    }

    fn refuse_duplicates(&self) -> Result<(), Mistake> {
        let mut first_lines = HashMap::new();
        for PlanEntry { task, line, .. } in &self.entries {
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
        for (index, PlanEntry { task, .. }) in self.entries.iter().enumerate() {
            names.add(index, &task.id, task.id.strip_prefix("Task "));
        }
        for (index, PlanEntry { task, .. }) in self.entries.iter().enumerate() {
            names.add(index, &task.title, None);
        }
        let ids: Vec<String> = self.entries.iter().map(|entry| entry.task.id.clone()).collect();
        let mut needs = Vec::new();
        for (position, PlanEntry { task, line, state, .. }) in self.entries.iter_mut().enumerate() {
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
