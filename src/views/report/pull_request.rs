//! The words of a pull request: its title, its body over all the nights of the branch, and replies to feedback.
//!
//! The loop's part of the body stands between two hidden marks, so that what people write around it stays.

use super::markdown::{self, text};
use crate::formats::backlog::entry_key;
use crate::formats::imported::feedback::{FeedbackId, Topic};
use crate::formats::plain_text::{clip, counted, fenced, one_line, without_size};
use crate::formats::{pattern, task_command};
use crate::git::short;
use crate::github::pulls::{Description, PullRequest};
use crate::model::branch_work::{BlockedTask, BranchWork, Outcome};
use crate::model::command_line::CommandLine;
use crate::model::event::Ending;
use crate::model::proof::Grade;
use crate::views::{summary, wording};

/// GitHub allows 65,536 characters. Bytes are counted here, of which there are never fewer.
const LONGEST_BODY: usize = 65_000;
const START: &str = "<!-- agentic-loop: start; the loop rewrites all up to its end mark -->";
const END: &str = "<!-- agentic-loop: end -->";
const MOST_NIGHTS: usize = 30;
const LONGEST_QUESTION: usize = 1500;

/// The run that has just ended.
pub struct Night<'a> {
    pub run: &'a str,
    pub command_line: CommandLine,
    pub date: String,
    pub ending: &'a Ending,
    /// Its Markdown report.
    pub report: &'a str,
}

/// `open` is the pull request as it is now, unless a new one is to be opened.
pub fn describe(work: &BranchWork, night: &Night<'_>, open: Option<&PullRequest>) -> Description {
    let old_body = open.and_then(|pull| pull.body.as_deref()).unwrap_or_default();
    let (above, rest) = old_body.split_once(START).unwrap_or((old_body, ""));
    let (ours, below) = rest.split_once(END).unwrap_or((rest, ""));

    // A title that a person has chosen stays.
    let title_mark = |title: &str| format!("<!-- title {} -->", entry_key(title));
    let chosen = open.map(|pull| &pull.title).filter(|title| !ours.contains(&title_mark(title)));
    let own_title = title(work);

    let mut body = Body { text: String::new(), room: LONGEST_BODY.saturating_sub(above.len() + below.len()) };
    body.add(&format!("{START}\n{}\n\n", title_mark(&own_title)));
    if let Some(focus) = summary::focus(night.ending) {
        let evidence = night.ending.focus_evidence.as_ref().map_or(String::new(), |it| format!(" — {}", text(it)));
        body.add(&format!("**Focus:** {}{evidence}\n\n", text(&focus)));
    }
    body.add_section("", work.closes.iter().map(|number| format!("Closes #{number}\n")).collect());
    body.add_section(
        "### Needs you\n\nTo answer, run the command, or write a comment that quotes or names the task.\n\n",
        work.blocked.iter().map(|blocked| question(blocked, &night.command_line)).collect(),
    );
    body.add_section("### Commits\n\n| Commit | Subject | Proof |\n|---|---|---|\n", commits(work));
    body.add_section(
        "### Needed no change\n\n",
        work.unchanged.iter().map(|it| format!("- {}\n", text(&without_size(&it.title)))).collect(),
    );
    let waiting =
        work.waiting.iter().map(|(task, stage)| format!("- {} ({stage})\n", text(&without_size(&task.title))));
    body.add_section("### Still to do\n\n", waiting.collect());
    body.add_section("### Assumed\n\n", assumptions(work));
    body.add_section("### Dropped\n\n", drops(work));
    body.add_section("### Runs\n\n", nights(ours, night));
    let report = without_power(night.report);
    if !body.add(&format!("<details><summary>The latest run</summary>\n\n{report}\n</details>\n\n")) {
        body.add(&format!(
            "The latest run's report is too long for this page: `{}`\n\n",
            night.command_line.command("report", &[night.run])
        ));
    }
    let gap = if above.is_empty() || above.ends_with('\n') { "" } else { "\n\n" };
    Description { title: chosen.cloned().unwrap_or(own_title), body: format!("{above}{gap}{}{END}{below}", body.text) }
}

struct Body {
    text: String,
    /// How many more bytes fit.
    room: usize,
}

impl Body {
    /// Returns false, and adds nothing, if there is no room.
    fn add(&mut self, block: &str) -> bool {
        let Some(room) = self.room.checked_sub(block.len()) else { return false };
        self.room = room;
        self.text += block;
        true
    }

    /// A section may take half of the room, so that some is left for each later one.
    fn add_section(&mut self, heading: &str, rows: Vec<String>) {
        if rows.is_empty() {
            return;
        }
        let mut section = heading.to_owned();
        for (index, row) in rows.iter().enumerate() {
            if section.len() + row.len() > self.room / 2 {
                section += &format!("\nAnd {} more.\n", rows.len() - index);
                break;
            }
            section += row;
        }
        self.add(&format!("{}\n\n", section.trim_end()));
    }
}

fn title(work: &BranchWork) -> String {
    let is_feedback = |id: &Option<String>| id.as_deref().and_then(FeedbackId::parse).is_some();
    let mut subjects = work.kept().filter(|commit| !is_feedback(&commit.task_id)).map(|commit| &commit.subject);
    let title = match (subjects.next(), subjects.count(), work.blocked.first()) {
        (Some(first), 0, _) => clip(first, 200).into_owned(),
        (Some(first), more, _) => format!("{}, and {}", clip(first, 200), counted(more, "more change")),
        (None, _, Some(blocked)) => format!("Blocked: {}", clip(&without_size(&blocked.task.title), 200)),
        (None, _, None) => "Update the backlog".into(),
    };
    without_power(&one_line(&title)).replace('@', "@\u{2060}")
}

fn question(blocked: &BlockedTask, command_line: &CommandLine) -> String {
    let label = if blocked.is_question { "Question" } else { "Blocked" };
    let reason = markdown::text_up_to(&blocked.reason, LONGEST_QUESTION);
    let command = command_line.on_task("answer", &task_command::name_of(&blocked.task));
    format!(
        "**{label}: {}**\n\n{reason}\n\n{}\n\n",
        text(&without_size(&blocked.task.title)),
        without_power(&fenced(&command))
    )
}

/// Flagged commits come first, so that a long table cannot leave them out.
fn commits(work: &BranchWork) -> Vec<String> {
    let mut commits: Vec<_> = work.kept().collect();
    commits.sort_by_key(|commit| commit.grade.as_deref() != Some(Grade::Flagged.name()));
    let mut rows = Vec::new();
    for commit in commits {
        let grade = text(commit.grade.as_deref().unwrap_or_default());
        rows.push(format!("| {} | {} | {grade} |\n", short(&commit.id), text(&commit.subject)));
    }
    rows
}

fn assumptions(work: &BranchWork) -> Vec<String> {
    let mut rows = Vec::new();
    for commit in work.kept() {
        rows.extend(commit.assumed.iter().map(|assumed| format!("- {}: {}\n", short(&commit.id), text(assumed))));
    }
    rows
}

fn drops(work: &BranchWork) -> Vec<String> {
    let mut rows = Vec::new();
    for commit in &work.commits {
        let Some(why) = &commit.dropped else { continue };
        let dash = if why.is_empty() { "" } else { " — " };
        rows.push(format!("- {} {}{dash}{}\n", short(&commit.id), text(&commit.subject), text(why)));
    }
    rows
}

/// A line for each run, newest first. Those of earlier runs come from `ours`, since their journals may be elsewhere.
fn nights(ours: &str, night: &Night<'_>) -> Vec<String> {
    let ending = night.ending;
    let mut facts = vec![summary::tally(ending)];
    facts.extend(wording::spend(ending.cost_usd, ending.calls_without_cost));
    let mark = format!("<!-- run {} -->", night.run);
    let line = format!("- {}: {}. {} {mark}\n", night.date, facts.join(", "), text(&summary::headline(ending)));

    let is_a_run = |line: &&str| pattern!(r"^- .* <!-- run \S+ -->$").is_match(line) && !line.ends_with(&mark);
    let earlier = ours.lines().filter(is_a_run).map(|line| format!("{line}\n"));
    [line].into_iter().chain(earlier).take(MOST_NIGHTS).collect()
}

/// Disarms what acts even inside a fence: the body may become a squashed commit's message, and the loop reads its marks.
fn without_power(markdown: &str) -> String {
    let closing =
        pattern!(r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(:?\s+(?:[\w./-]*#[0-9]|GH-[0-9]|https?://))");
    let markdown = closing.replace_all(markdown, "$1\u{2060}$2");
    // A squash makes the title and the description a commit message.
    let markdown =
        pattern!(r"(?i)\[((?:skip|no) (?:ci|actions)|(?:ci|actions) skip)").replace_all(&markdown, "[\u{2060}$1");
    pattern!(r"(<!)(--)|\b(Agentic)(-[A-Z])").replace_all(&markdown, "$1$3\u{2060}$2$4").into_owned()
}

pub fn reply(pull: &PullRequest, id: &FeedbackId, outcome: &Outcome<'_>, command_line: &CommandLine) -> String {
    let about = match id.topic {
        Topic::Thread(_) => String::new(),
        Topic::Check(_) => format!("On a check that failed on {}:\n\n", id.occasion),
        Topic::Review(id) => format!("On [this review]({}#pullrequestreview-{id}):\n\n", pull.html_url),
        Topic::Comment(id) => format!("On [this comment]({}#issuecomment-{id}):\n\n", pull.html_url),
    };
    let words = match outcome {
        Outcome::Unchanged => "The agent found nothing to change.".into(),
        Outcome::Done(commit) => format!("Done in {}: {}", commit.id, text(&commit.subject)),
        Outcome::Blocked(blocked) if about.is_empty() => {
            format!("{}A reply here is an answer too.", question(blocked, command_line))
        }
        Outcome::Blocked(blocked) => question(blocked, command_line),
    };
    about + words.trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::branch_work::WorkCommit;
    use crate::model::ids::CommitId;
    use crate::model::task::Task;

    fn work_that_says(words: &str, count: u64) -> BranchWork {
        let commit = |number: u64| WorkCommit {
            id: CommitId::new(format!("{number:040x}")),
            subject: words.into(),
            task_id: None,
            grade: Some("green".into()),
            assumed: vec![words.into()],
            dropped: (number % 2 == 1).then(|| words.into()),
        };
        let blocked = |_| BlockedTask { task: Task::chore(words), reason: words.into(), is_question: true };
        BranchWork {
            commits: (0..count).map(commit).collect(),
            blocked: (0..count).map(blocked).collect(),
            unchanged: (0..count).map(|_| Task::chore(words)).collect(),
            waiting: (0..count).map(|_| (Task::chore(words), "planned")).collect(),
            closes: (1..=count).collect(),
        }
    }

    fn describe_with(work: &BranchWork, report: &str) -> Description {
        describe(
            work,
            &Night {
                run: "r",
                command_line: CommandLine::default(),
                date: "today".into(),
                ending: &Ending::default(),
                report,
            },
            None,
        )
    }

    #[test]
    fn a_huge_branch_fits_and_still_closes_every_issue() {
        let body = describe_with(&work_that_says(&"<é".repeat(2000), 1000), &"x".repeat(60_000)).body;
        assert!(body.chars().count() <= 65_536);
        assert_eq!(body.matches("Closes #").count(), 1000);
        for part in ["### Needs you", "### Commits", "### Assumed", "### Dropped", "### Runs", "too long", END] {
            assert!(body.contains(part), "{part}");
        }
    }

    #[test]
    fn an_agents_words_close_no_issue_and_end_no_section() {
        let words = format!("Fixes #9, closes a/b#9, resolves GH-9, fixed: https://example.com/a/b/issues/9 {END}");
        let Description { title, body } = describe_with(&work_that_says(&words, 2), &fenced(&words));
        let closing = pattern!(r"(?i)(close|fix|resolve)[a-z]*:? (\S*#[0-9]+|GH-[0-9]|https://)");
        let found: Vec<&str> = closing.find_iter(&body).map(|found| found.as_str()).collect();
        assert_eq!(found, ["Closes #1", "Closes #2"]);
        assert!(!closing.is_match(&title));
        assert_eq!(body.matches(END).count(), 1);
    }
}
