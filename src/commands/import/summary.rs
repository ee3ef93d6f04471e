//! What an import tells the user.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::formats::imported::following::{Change, Changes};
use crate::formats::imported::selection::Selection;
use crate::formats::imported::{Item, State};
use crate::formats::plain_text::{clip, counted};
use crate::model::command_line::CommandLine;

const MOST_LISTED: usize = 20;

pub struct Summary {
    pub selection: Selection,
    pub changes: Changes,
    /// The id and the branch of each task that is done, although its issue is no longer wanted.
    pub cancelled_work: Vec<(String, String)>,
    /// The backlog as it was, if a withdrawn entry held words that the source does not have.
    pub copy: Option<PathBuf>,
    /// Whether changes to earlier entries had to be left for the next import.
    pub is_postponed: bool,
}

impl Summary {
    /// The items of earlier imports whose change, or lack of one, `is_chosen` picks.
    fn earlier(&self, is_chosen: impl Fn(Option<Change>) -> bool) -> Vec<&Item> {
        self.selection.earlier.iter().filter(|item| is_chosen(self.changes.get(&item.id).copied())).collect()
    }

    fn withdrawn(&self) -> Vec<&Item> {
        self.earlier(|change| matches!(change, Some(Change::Withdrawn { .. })))
    }

    pub fn warnings(&self, command_line: &CommandLine) -> Vec<String> {
        let mut warnings = Vec::new();
        for (id, branch) in &self.cancelled_work {
            let drop = command_line.command("drop", &[id]);
            warnings.push(format!("{id} is no longer wanted, and its work is on {branch}; `{drop}` takes it out"));
        }
        if self.is_postponed {
            warnings.push(
                "a run is at work in this tree, so earlier entries stay as they are; import again after it".into(),
            );
        }
        warnings
    }

    pub fn json(&self) -> Value {
        let Selection { added, earlier, closed, no_work } = &self.selection;
        let withdrawn = self.withdrawn().len();
        let updated = self.earlier(|change| change.is_some_and(Change::is_update)).len();
        let mut counts =
            json!({"added": added.len(), "skipped": earlier.len() - withdrawn - updated + closed + no_work});
        for (name, count) in
            [("withdrawn", withdrawn), ("updated", updated)].into_iter().filter(|(_, count)| *count > 0)
        {
            counts[name] = count.into();
        }
        counts
    }

    pub fn text(&self, path: &str, is_dry_run: bool) -> String {
        let verb = |done: &'static str, planned: &'static str| if is_dry_run { planned } else { done };
        let added: Vec<&Item> = self.selection.added.iter().collect();
        let mut lines = vec![format!("{} {} to {path}.", verb("Added", "Would add"), counted(added.len(), "task"))];
        lines.extend(rows(&added));
        let with = |change: Change| self.earlier(|other| other == Some(change));
        for (verb, items, why) in [
            (verb("Withdrew", "Would withdraw"), self.withdrawn(), "that the source no longer asks for"),
            ("Kept", with(Change::Kept), "that the source no longer asks for, since work has begun"),
            (verb("Blocked", "Would block"), with(Change::Blocked), "that must wait now"),
            (verb("Opened", "Would open"), with(Change::Opened), "that need not wait any more"),
            (verb("Gave", "Would give"), with(Change::Reordered), "a new dependency"),
        ] {
            if !items.is_empty() {
                lines.push(format!("{verb} {} {why}.", items.len()));
                lines.extend(rows(&items));
            }
        }
        let unchanged = self.earlier(|change| change.is_none());
        let closed = unchanged.iter().filter(|item| item.state.is_closed()).count();
        for (count, why) in [
            (unchanged.len() - closed, "that the backlog has or has had"),
            (self.selection.closed + closed, "that the source has closed"),
            (self.selection.no_work, "with no work for an agent"),
        ] {
            lines.extend((count > 0).then(|| format!("Skipped {count} {why}.")));
        }
        lines.extend(self.copy.iter().map(|copy| format!("The backlog as it was is in {}.", copy.display())));
        lines.join("\n")
    }
}

fn rows(items: &[&Item]) -> Vec<String> {
    let row = |item: &&Item| {
        let reason = match &item.state {
            State::Waits(reason) => format!("  (blocked: {reason})"),
            State::Blocked(reason) => format!("  (blocked: {})", reason.trim_end_matches('.')),
            _ => String::new(),
        };
        format!("  {}  {}{reason}", item.id, clip(&item.plain_title(), 80))
    };
    let more = (items.len() > MOST_LISTED).then(|| format!("  and {} more", items.len() - MOST_LISTED));
    items.iter().take(MOST_LISTED).map(row).chain(more).collect()
}
