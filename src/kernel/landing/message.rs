//! A commit's whole message, in the usual form or in one that the project's hooks prefer.

use crate::formats::pattern;
use crate::formats::plain_text::{clip, one_line, printable, wrapped};
use crate::git::drops::DROPPED_TRAILER;
use crate::git::{ENTRY_TRAILER, PROOF_TRAILER, STEP_TRAILER, TASK_TRAILER};
use crate::model::message_form::{MessageForm, SubjectStyle};
use crate::model::proof::Grade;

const LONGEST_USUAL_SUBJECT: usize = 300;
/// Linters of messages allow subjects of 100, 72 or 50 characters, and lines of 72 or more in the body.
const SUBJECT_LIMITS: [usize; 2] = [72, 50];
const BODY_WIDTH: usize = 72;
const CO_AUTHOR: &str = "Co-Authored-By: ";

#[derive(Clone, Debug, Default)]
pub struct Message {
    /// The usual subject, and after a blank line the body.
    pub text: String,
    /// What was done, in the words of the task's title. Other forms make their subject of it.
    pub summary: String,
    /// The id of the task that the commit completes.
    pub task_id: Option<String>,
    /// The title of the backlog's entry that the commit completes.
    pub entry_title: Option<String>,
    /// The key of that entry, by which the history tells that it is done.
    pub entry: Option<String>,
    pub grade: Option<Grade>,
    /// The value of the trailer by which a revert names the task that it drops.
    pub dropped: Option<String>,
    /// The name and address for a `Signed-off-by` trailer.
    pub signer: Option<String>,
}

impl Message {
    pub fn new(text: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { text: text.into(), summary: summary.into(), ..Self::default() }
    }

    /// Makes the words of the task and the agents harmless. The user's `prefix` and the task's number stay as they are.
    pub(super) fn inert(self, prefix: &str) -> Self {
        let subject = self.text.lines().next().unwrap_or_default();
        let numbered = pattern!(r"^(?:task #[0-9]+: )?");
        let words = subject.strip_prefix(&format!("{prefix}: ")).map(|rest| numbered.replace(rest, ""));
        let (opening, words) = subject.split_at(words.map_or(0, |words| subject.len() - words.len()));
        let (body, co_author) = self.body();
        let mut text = format!("{opening}{}", harmless(&format!("{}\n\n{body}", one_line(words))));
        text.extend(co_author.map(|co_author| format!("\n{co_author}")));
        Self { text, summary: harmless(&one_line(&self.summary)), ..self }
    }

    /// The printable body, and apart from it a last line that names a co-author.
    pub(super) fn body(&self) -> (String, Option<String>) {
        let body = printable(self.text.split_once('\n').map_or("", |(_, body)| body.trim()));
        match body.rsplit_once('\n').unwrap_or(("", &body)) {
            (above, last) if last.starts_with(CO_AUTHOR) => (above.to_owned(), Some(last.to_owned())),
            _ => (body.into_owned(), None),
        }
    }

    /// One subject line, a printable body, and the trailers. With no `form`, the text stays as it is.
    pub fn whole(&self, form: Option<&MessageForm>, step: &str) -> String {
        let subject = self.text.lines().next().unwrap_or_default();
        // Trailers count only when they share the last paragraph.
        let (body, co_author) = self.body();
        let mut trailers: Vec<String> = Vec::from_iter(co_author.clone());
        trailers.extend(self.signer.iter().map(|signer| format!("Signed-off-by: {signer}")));
        trailers.extend(self.task_id.iter().map(|id| format!("{TASK_TRAILER}: {}", one_line(id))));
        trailers.extend(self.entry.iter().map(|key| format!("{ENTRY_TRAILER}: {key}")));
        trailers.extend(self.dropped.iter().map(|value| format!("{DROPPED_TRAILER}: {value}")));
        trailers.extend(self.grade.map(|grade| format!("{PROOF_TRAILER}: {grade}")));
        trailers.push(format!("{STEP_TRAILER}: {step}\n"));
        let trailers = trailers.join("\n");
        let Some(form) = form else {
            let subject = clip(&one_line(subject), LONGEST_USUAL_SUBJECT).into_owned();
            let gap = if body.is_empty() {
                ""
            } else if co_author.is_some() {
                "\n"
            } else {
                "\n\n"
            };
            return format!("{subject}\n\n{body}{gap}{trailers}");
        };
        let mut paragraphs = self.reworded(form, &one_line(subject), body.trim_end());
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.push(trailers);
        paragraphs.join("\n\n")
    }

    /// The subject, and the paragraphs of the body.
    fn reworded(&self, form: &MessageForm, usual_subject: &str, body: &str) -> Vec<String> {
        let summary = one_line(&self.summary);
        let subject = match &form.style {
            SubjectStyle::Usual => usual_subject.to_owned(),
            SubjectStyle::Conventional => conventional(&summary),
            SubjectStyle::Prefixed(_) if prefix_of(&summary).is_some() => summary.clone(),
            SubjectStyle::Prefixed(prefix) => format!("{prefix}{}", with_lower_case_start(&summary)),
            SubjectStyle::Plain => with_upper_case_start(&summary),
            SubjectStyle::Neutral => return vec!["chore: update the project".into()],
        };
        let short = wrapped(&subject, form.longest_subject).swap_remove(0);
        // What is cut from the subject is not lost.
        let whole_summary = if short == subject || one_line(body).contains(&summary) { "" } else { &summary };
        let mut paragraphs = vec![short.trim_end_matches(['.', ',', ':', ';', '!', '?', ' ']).to_owned()];
        paragraphs.extend([whole_summary, body].map(|text| wrapped(text, BODY_WIDTH).join("\n")));
        paragraphs
    }
}

/// The forms to offer a hook, those closest to the usual one first. `subjects` are the project's, newest first.
pub fn forms_to_try(subjects: &[String]) -> Vec<MessageForm> {
    let mut styles = vec![SubjectStyle::Usual, SubjectStyle::Conventional];
    styles.extend(subjects.iter().find_map(|subject| prefix_of(subject)).map(SubjectStyle::Prefixed));
    styles.push(SubjectStyle::Plain);
    let mut forms = Vec::new();
    for style in styles {
        forms.extend(SUBJECT_LIMITS.map(|longest_subject| MessageForm { style: style.clone(), longest_subject }));
    }
    forms.push(MessageForm { style: SubjectStyle::Neutral, longest_subject: SUBJECT_LIMITS[0] });
    forms
}

/// How a subject opens, as in `[parser] `, `fix(api): ` or `ABC-12 `.
fn prefix_of(subject: &str) -> Option<String> {
    let prefix = pattern!(r"^(?:\[[^\]]{1,20}\]:? |[\w./-]{1,20}(?:\([^)]{1,20}\))?: |[A-Z][A-Z0-9]+-[0-9]+ )+");
    prefix.find(subject).map(|found| found.as_str().to_owned())
}

/// A subject that follows Conventional Commits if most of these subjects do, and is otherwise plain.
pub(super) fn like_the_projects(summary: &str, subjects: &[String]) -> String {
    let following = subjects.iter().filter(|subject| is_conventional(subject)).count();
    if 2 * following > subjects.len() {
        conventional(summary)
    } else if prefix_of(summary).is_some() || opens_with_a_name(summary) {
        summary.to_owned()
    } else {
        with_upper_case_start(summary)
    }
}

/// A capital would misspell a name from the code, such as `read_all`, `setup.py` or `getUser`.
fn opens_with_a_name(summary: &str) -> bool {
    pattern!(r"^\S*(?:[_(/]|\.\w|::|[a-z][A-Z])").is_match(summary)
}

fn is_conventional(subject: &str) -> bool {
    pattern!(r"^(?:feat|fix|docs|test|refactor|perf|style|build|ci|chore)(?:\([^)]+\))?!?: [a-z]").is_match(subject)
}

fn conventional(summary: &str) -> String {
    if is_conventional(summary) {
        return summary.to_owned();
    }
    let verb = summary.split(|character: char| !character.is_alphabetic()).next().unwrap_or_default().to_lowercase();
    let kind = match verb.as_str() {
        "add" | "allow" | "create" | "implement" | "introduce" | "support" => "feat",
        "correct" | "fix" | "handle" | "prevent" | "repair" | "resolve" => "fix",
        "describe" | "document" | "explain" => "docs",
        "cover" | "test" => "test",
        "extract" | "move" | "refactor" | "rename" | "simplify" | "split" => "refactor",
        _ => "chore",
    };
    format!("{kind}: {}", with_lower_case_start(summary))
}

/// Lowers the whole first word, so that `API` does not become `aPI`.
fn with_lower_case_start(text: &str) -> String {
    let (first, rest) = text.split_at(text.find(' ').unwrap_or(text.len()));
    if first.starts_with(char::is_uppercase) { first.to_lowercase() + rest } else { text.to_owned() }
}

fn with_upper_case_start(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Takes the power out of what GitHub or the loop would act on: `#12`, `[skip ci]` and trailers.
pub(super) fn harmless(text: &str) -> String {
    // Longer numbers are more often colours, so they count only after a word that closes an issue.
    let text = pattern!(r"(\S?)#([1-9][0-9]{0,4})\b").replace_all(text, |found: &regex::Captures<'_>| {
        let gap = if found[1].chars().all(|before| "([{\"'`".contains(before)) { "" } else { " " };
        format!("{}{gap}no. {}", &found[1], &found[2])
    });
    // An issue can also be closed by its address, or as `GH-12`.
    let closing = pattern!(
        r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+([\w./-]*#[0-9]|GH-[0-9]|https?://\S+/(?:issues|pull)/)"
    );
    let text = closing.replace_all(&text, "$1 issue $2");
    let text = pattern!(r"(?i)\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)\]").replace_all(&text, "($1)");
    pattern!(r"(?i)\b(Agentic|Co|skip|Signed)-([a-z-]+):").replace_all(&text, "$1 $2:").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trailer_is_in_the_last_paragraph_with_any_other() {
        let whole = |text: &str| Message::new(text, "").whole(None, "s");
        assert_eq!(whole("Add it\n\n"), "Add it\n\nAgentic-Step: s\n");
        assert_eq!(whole("Add it\n\nWhy."), "Add it\n\nWhy.\n\nAgentic-Step: s\n");
        assert_eq!(whole("Add it\n\nCo-Authored-By: A"), "Add it\n\nCo-Authored-By: A\nAgentic-Step: s\n");
        assert_eq!(whole("Add it\n\nWhy.\nCo-Authored-By: A"), "Add it\n\nWhy.\nCo-Authored-By: A\nAgentic-Step: s\n");
    }

    #[test]
    fn a_subject_is_cut_between_words_and_the_body_keeps_the_whole_title() {
        let title = "Add an export, with every column";
        let usual = Message::new(format!("T1: {title}\n\nWhy."), title);
        let message = Message { task_id: Some("T1".into()), signer: Some("A <a@b>".into()), ..usual };
        let form = MessageForm { style: SubjectStyle::Conventional, longest_subject: 22 };
        insta::assert_snapshot!(message.whole(Some(&form), "s"), @r"
        feat: add an export

        Add an export, with every column

        Why.

        Signed-off-by: A <a@b>
        Agentic-Task: T1
        Agentic-Step: s
        ");
    }

    #[test]
    fn the_first_verb_gives_the_conventional_type() {
        for (summary, subject) in [
            ("Fix the CSV reader", "fix: fix the CSV reader"),
            ("API keys expire", "chore: api keys expire"),
            ("docs(cli): name the flags", "docs(cli): name the flags"),
            ("Émoji in names", "chore: émoji in names"),
        ] {
            assert_eq!(conventional(summary), subject);
        }
    }

    #[test]
    fn a_plain_subject_gets_a_capital_unless_it_opens_with_a_name() {
        assert_eq!(like_the_projects("read tabs in a_b", &[]), "Read tabs in a_b");
        for summary in ["read_all takes tabs", "setup.py is gone", "getUser waits", "io::copy is used"] {
            assert_eq!(like_the_projects(summary, &[]), summary);
        }
    }

    #[test]
    fn a_projects_prefix_is_read_from_its_subjects() {
        for (subject, prefix) in [
            ("[parser] Read tabs", Some("[parser] ")),
            ("ABC-12 fix(api): time out", Some("ABC-12 fix(api): ")),
            ("Read tabs: all of them", None),
        ] {
            assert_eq!(prefix_of(subject).as_deref(), prefix);
        }
    }

    #[test]
    fn nothing_closes_an_issue_skips_ci_or_signs() {
        for (text, inert) in [
            ("closes #2 [skip ci]", "closes no. 2 (skip ci)"),
            ("Fixes o/r#123456, in #123456", "Fixes issue o/r#123456, in #123456"),
            ("Signed-off-by: A <a@b>", "Signed off-by: A <a@b>"),
        ] {
            assert_eq!(harmless(text), inert);
            assert_eq!(harmless(inert), inert);
        }
    }
}
