//! A commit message that the project's own people might have written.

use super::message::{self, Message, harmless};
use crate::formats::imported;
use crate::formats::plain_text::{clip, one_line, without_size, wrapped};
use crate::formats::{markdown, pattern, task_fields};
use crate::model::remarks::Remarks;
use crate::model::task::Task;

const WIDTH: usize = 72;
const LONGEST_REASON: usize = 1200;

/// What a message is made from, beside the classic one.
pub(super) struct Material<'a> {
    pub task: &'a Task,
    /// There are none for a commit that does not hold the agents' work.
    pub remarks: Option<&'a Remarks>,
    /// The project's latest subjects.
    pub subjects: &'a [String],
}

pub(super) fn restyled(classic: Message, material: &Material<'_>) -> Message {
    let no_remarks = Remarks::default();
    let remarks = material.remarks.unwrap_or(&no_remarks);
    let title = harmless(&without_size(&one_line(&classic.summary)));
    let proposed = remarks.subject.as_deref().map(|subject| harmless(&without_size(subject)));
    let proposed = proposed.filter(|subject| !subject.is_empty());
    // A walk's subjects begin with the task's id in every style, since people search the log for that.
    let id = classic.task_id.as_ref().map(|id| format!("{id}: ")).filter(|id| classic.text.starts_with(id));
    let proposed = proposed.map(|subject| subject.trim_start_matches(id.as_deref().unwrap_or_default()).to_owned());
    let whole_subject = match id {
        Some(id) => id + proposed.as_ref().unwrap_or(&title),
        None => proposed.clone().unwrap_or_else(|| message::like_the_projects(&title, material.subjects)),
    };
    let subject = wrapped(&whole_subject, WIDTH).into_iter().next().unwrap_or_default();

    let (body, co_author) = classic.body();
    let mut paragraphs = Vec::from_iter(remarks.why.as_deref().map(|why| clip(why, LONGEST_REASON).into_owned()));
    if paragraphs.is_empty() && classic.entry_title.is_some() {
        paragraphs.push(description(material.task));
    }
    paragraphs.push(body);
    paragraphs.push(remarks.assumed.iter().map(|assumption| format!("Assumed: {assumption}\n")).collect());
    let source = imported::source_of(&material.task.text);
    let mut origin = Vec::new();
    if classic.entry_title.is_some() || classic.task_id.is_some() || subject != whole_subject {
        origin.push(format!("Task: {title}"));
    }
    origin.extend(source.filter(|_| material.remarks.is_some()).map(|source| format!("Source: {source}")));
    paragraphs.push(origin.join("\n"));

    let mut text = subject;
    for paragraph in paragraphs.iter().filter(|paragraph| !paragraph.trim().is_empty()) {
        text += &format!("\n\n{}", filled(&harmless(paragraph.trim())));
    }
    text.extend(co_author.map(|co_author| format!("\n\n{co_author}")));
    Message { text, summary: proposed.unwrap_or(title), ..classic }
}

/// Wraps each line, but none that ends in an address, which must stay whole.
fn filled(paragraph: &str) -> String {
    let fill =
        |line: &str| if line.starts_with("Source: ") { line.to_owned() } else { wrapped(line, WIDTH).join("\n") };
    paragraph.lines().map(fill).collect::<Vec<_>>().join("\n")
}

/// The prose under an entry's title, up to its first field, list or blank line.
fn description(task: &Task) -> String {
    // The text of an imported entry is a quotation.
    let text = pattern!(r"(?m)^  > ?").replace_all(&task.text, "  ");
    let lines = markdown::lines(&text).skip(1).skip_while(|line| task_fields::field(line).is_some());
    let is_prose = |line: &markdown::Line<'_>| {
        line.is_prose() && !line.is_blank() && line.item().is_none() && task_fields::field(line).is_none()
    };
    let words: Vec<&str> = lines.take_while(is_prose).map(|line| line.content()).collect();
    clip(&one_line(&words.join(" ")), LONGEST_REASON).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text_for(entry: &str, remarks: &Remarks, subjects: &[&str]) -> String {
        let title = entry.lines().next().unwrap().trim_start_matches("- [ ] ").to_owned();
        let task = Task { title: title.clone(), text: entry.into(), ..Task::default() };
        let classic = Message { entry_title: Some(title.clone()), ..Message::new("agentic-loop: task #2: x", title) };
        let subjects: Vec<String> = subjects.iter().map(ToString::to_string).collect();
        restyled(classic, &Material { task: &task, remarks: Some(remarks), subjects: &subjects }).text
    }

    #[test]
    fn the_agent_gives_the_subject_and_the_body_says_why_what_was_assumed_and_whence() {
        let remarks = Remarks {
            subject: Some("csv: quote commas (#7) [skip ci]".into()),
            why: Some("Spreadsheets split such names. Agentic-Task: T9".into()),
            assumed: vec!["only commas matter".into()],
            ..Remarks::default()
        };
        insta::assert_snapshot!(text_for("- [ ] (S) Fix o/r#7\n  Source: https://example.com/7", &remarks, &[]), @r"
        csv: quote commas (no. 7) (skip ci)

        Spreadsheets split such names. Agentic Task: T9

        Assumed: only commas matter

        Task: Fix o/r no. 7
        Source: https://example.com/7
        ");
    }

    #[test]
    fn with_no_proposal_the_title_follows_the_projects_convention() {
        let entry = "- [ ] [M] Add an export\n  Scope: src\n  Users ask\n  for it.\n  1. Write it";
        let text = |subjects| text_for(entry, &Remarks::default(), subjects);
        assert_eq!(text(&["Start"]), "Add an export\n\nUsers ask for it.\n\nTask: Add an export");
        assert!(text(&["fix: a", "feat(x): b", "Start"]).starts_with("feat: add an export\n"));
    }
}
