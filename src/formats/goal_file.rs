//! `GOAL.md`: a goal, its criteria in one or more stages, and how far the work has come.

use std::ops::Range;

use super::document::{readable, readable_lines};
use super::goal_plan::AUTHORITIES;
use super::markdown::{self, Line, line_ending, splice};
use super::plain_text::one_line;
use super::{pattern, task_fields};
use crate::model::task::TaskState;

#[derive(Clone, Debug, Default)]
pub struct GoalFile {
    pub text: String,
    pub needs_upgrade: bool,
    pub iteration: u64,
    /// How many stages have been committed.
    pub shipped: usize,
    /// The authorities that the user has given.
    pub allow: Vec<String>,
    pub goal: String,
    /// The titles of the `## Stage N` sections, in order.
    pub stages: Vec<String>,
    pub criteria: Vec<Criterion>,
    /// Front matter that is not ours, which is kept.
    other_keys: Vec<String>,
    body_start: usize,
}

#[derive(Clone, Debug)]
pub struct Criterion {
    pub text: String,
    /// `None` for a criterion of the whole goal.
    pub stage: Option<usize>,
    pub is_ticked: bool,
    mark: Option<Range<usize>>,
}

impl Criterion {
    /// A command and no words, as `--check` writes it.
    pub fn is_bare_command(&self) -> bool {
        self.text.starts_with('`') && self.text.ends_with('`') && markdown::code_spans(&self.text).len() == 1
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Goal,
    Criteria,
    Other,
}

impl GoalFile {
    /// The error is a line number and what is wrong there.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        let mut file = Self { text: text.to_owned(), ..Self::default() };
        file.read_front_matter(text)?;
        file.read_body(text);
        if file.goal.is_empty() {
            return Err((1, "no goal is stated".into()));
        }
        Ok(file)
    }

    /// The text of a new file. A goal that holds Markdown of its own is quoted, so that it stays a goal.
    pub fn compose(goal: &str, criteria: &[String]) -> String {
        let goal = readable_lines(goal.trim());
        let is_plain =
            !pattern!(r"(?mi)^\s*(?:[#>`~<*+=_-]|[0-9]+[.)]|goal:|(?:acceptance )?criteria)").is_match(&goal);
        let goal: String = goal.lines().map(|line| format!("{}{line}\n", if is_plain { "" } else { "> " })).collect();
        let text = format!("---\nstatus: active\niteration: 0\npassing: []\n---\n# Goal\n{goal}");
        if criteria.is_empty() { text } else { with_section(&text, "Acceptance criteria", criteria) }
    }

    fn read_front_matter(&mut self, text: &str) -> Result<(), (usize, String)> {
        let mut lines = markdown::lines(text).filter(|line| !line.is_blank());
        let Some(opening) = lines.next().filter(|line| line.text.trim() == "---") else { return Ok(()) };
        for line in lines {
            let (key, value) = line.text.split_once(':').unwrap_or((line.text, ""));
            let value = value.split(" #").next().unwrap_or(value).trim().trim_matches(['"', '\'']);
            let wrong = |expected: &str| (line.number, format!("`{}` must be {expected}, not `{value}`", key.trim()));
            match (key.trim().to_lowercase().as_str(), value.to_lowercase().replace(['_', ' '], "-").as_str()) {
                ("---", _) => {
                    self.body_start = line.end;
                    return Ok(());
                }
                ("status", "active") | ("passing", _) => {}
                ("status", "needs-upgrade") => self.needs_upgrade = true,
                ("status", _) => return Err(wrong("`active` or `needs-upgrade`")),
                ("iteration", number) => self.iteration = number.parse().map_err(|_| wrong("a whole number"))?,
                ("shipped", number) => self.shipped = number.parse().map_err(|_| wrong("a whole number"))?,
                ("allow", list) => {
                    self.allow =
                        list.split(|c: char| !c.is_alphabetic()).filter(|it| !it.is_empty()).map(Into::into).collect();
                    if !self.allow.iter().all(|name| AUTHORITIES.contains(&name.as_str())) {
                        return Err(wrong(&format!("a list of {}", AUTHORITIES.join(", "))));
                    }
                }
                (item, _) if item.strip_prefix("- ").is_some_and(|index| index.parse::<usize>().is_ok()) => {}
                _ => self.other_keys.push(line.text.to_owned()),
            }
        }
        Err((opening.number, "the front matter is not closed by `---`".into()))
    }

    fn read_body(&mut self, text: &str) {
        let (mut section, mut goal) = (Section::Goal, Vec::new());
        // The level of the stage heading, and the indentation of the criterion, that the line is under.
        let (mut stage_level, mut item_indent) = (None, None);
        for line in markdown::lines(text).filter(|line| line.start >= self.body_start) {
            let is_nested = item_indent.is_some_and(|indent| line.is_blank() || line.indent() > indent + 1);
            let listed = line.item().filter(|_| section == Section::Criteria && !is_nested);
            if let Some((level, words)) = heading(&line) {
                (stage_level, item_indent) = (stage_level.filter(|outer| level > *outer), None);
                section = if let Some(title) = stage_title(&words) {
                    self.stages.push(title);
                    stage_level = Some(level);
                    Section::Criteria
                } else if pattern!(r"(?i)criteria|done when|验收").is_match(&words) && !goal.is_empty() {
                    Section::Criteria
                } else if goal.is_empty() || pattern!(r"(?i)^(?:goal|目标)$").is_match(&words) {
                    let title = pattern!(r"(?i)^(?:goal|目标)\s*(?:$|[:：—–-]\s*)").replace(&words, "");
                    goal.extend((!title.is_empty()).then(|| title.into_owned()));
                    Section::Goal
                } else {
                    Section::Other
                };
            } else if let Some(label) = line.checkbox().map(|found| found.label).or(listed) {
                let checkbox = line.checkbox();
                item_indent = item_indent.filter(|_| is_nested).or(Some(line.indent()));
                self.criteria.push(Criterion {
                    text: readable(label.trim()).into_owned(),
                    stage: stage_level.map(|_| self.stages.len() - 1),
                    is_ticked: checkbox.as_ref().is_some_and(|found| found.state == TaskState::Done),
                    mark: checkbox.map(|found| found.mark),
                });
            } else if let Some(criterion) = self.criteria.last_mut().filter(|_| is_nested) {
                if line.is_prose() && line.item().is_none() && !line.is_blank() {
                    criterion.text = format!("{} {}", criterion.text, readable(line.content().trim()));
                }
            } else if section == Section::Goal && !(goal.is_empty() && line.is_blank()) {
                let labelled = task_fields::field(&line).filter(|(label, _)| label == "goal" && goal.is_empty());
                goal.push(readable(labelled.map_or(line.text, |(_, value)| value)).into_owned());
            }
        }
        self.criteria.retain(|criterion| !criterion.text.is_empty());
        if goal.iter().all(|line| line.is_empty() || line.starts_with('>')) {
            goal.iter_mut().for_each(|line| *line = line.strip_prefix("> ").or(line.get(1..)).unwrap_or("").to_owned());
        }
        self.goal = goal.join("\n").trim().to_owned();
    }

    /// The file with this value's progress written into it. The body changes only between brackets.
    pub fn render(&self) -> String {
        let passing = self.criteria.iter().enumerate().filter(|(_, criterion)| criterion.is_ticked);
        let passing: Vec<String> = passing.map(|(index, _)| index.to_string()).collect();
        let mut front = vec![
            "---".to_owned(),
            format!("status: {}", if self.needs_upgrade { "needs-upgrade" } else { "active" }),
            format!("iteration: {}", self.iteration),
            format!("passing: [{}]", passing.join(", ")),
        ];
        front.extend((self.shipped > 0).then(|| format!("shipped: {}", self.shipped)));
        front.extend((!self.allow.is_empty()).then(|| format!("allow: [{}]", self.allow.join(", "))));
        front.extend(self.other_keys.iter().cloned().chain(["---".into(), String::new()]));
        let tick =
            |criterion: &Criterion| Some((criterion.mark.clone()?, if criterion.is_ticked { "x" } else { " " }.into()));
        let front = (0..self.body_start, front.join(line_ending(&self.text)));
        splice(&self.text, std::iter::once(front).chain(self.criteria.iter().filter_map(tick)).collect())
    }

    pub fn is_last_stage(&self) -> bool {
        self.shipped + 1 >= self.stages.len()
    }

    /// The title of the stage in hand, in a goal that has stages.
    pub fn stage(&self) -> Option<&str> {
        self.stages.get(self.shipped).map(String::as_str)
    }

    /// The positions of the criteria that the next commit must meet. Those of the whole goal come with the last.
    pub fn due(&self) -> Vec<usize> {
        let is_due =
            |criterion: &Criterion| criterion.stage.map_or(self.is_last_stage(), |stage| stage == self.shipped);
        (0..self.criteria.len()).filter(|index| is_due(&self.criteria[*index])).collect()
    }

    /// Whether this version still asks for everything that `earlier` did, and allows no more.
    pub fn keeps(&self, earlier: &Self) -> bool {
        let is_kept = |old: &Criterion| self.criteria.iter().any(|new| new.text == old.text);
        (&self.goal, &self.allow, self.shipped) == (&earlier.goal, &earlier.allow, earlier.shipped)
            && self.stages.starts_with(&earlier.stages)
            && earlier.criteria.iter().all(is_kept)
    }
}

/// A `#` heading, or a line that is only a label such as `Acceptance criteria:`.
fn heading(line: &Line<'_>) -> Option<(usize, String)> {
    let is_label = line.is_prose() && pattern!(r"(?i)^\W*(?:acceptance )?criteria\W*$").is_match(line.text);
    let (level, words) = line.heading().or((is_label && !line.text.starts_with('>')).then_some((7, line.text)))?;
    Some((level, readable(words.trim_matches(['*', '#', ':', ' '])).into_owned()))
}

/// `text` with a new section of open criteria at its end.
pub fn with_section(text: &str, heading: &str, criteria: &[String]) -> String {
    let boxes = criteria.iter().map(|criterion| format!("- [ ] {}", single_line(criterion)));
    let lines = [text.trim_end().to_owned(), String::new(), format!("## {}", one_line(heading))].into_iter();
    lines.chain(boxes).chain([String::new()]).collect::<Vec<_>>().join(line_ending(text))
}

/// `text` with open criteria straight under the heading of this stage, if it has one.
pub fn with_stage_criteria(text: &str, stage: usize, criteria: &[String]) -> Option<String> {
    let is_stage = |line: &Line<'_>| heading(line).is_some_and(|(_, words)| stage_title(&words).is_some());
    let end = markdown::lines(text).filter(is_stage).nth(stage).map(|line| line.start + line.text.len())?;
    let boxes = criteria.iter().map(|criterion| format!("{}- [ ] {}", line_ending(text), single_line(criterion)));
    Some(splice(text, vec![(end..end, boxes.collect())]))
}

fn stage_title(heading: &str) -> Option<String> {
    let found = pattern!(r"(?i)^stage\s+[0-9]+[\s:.—–-]*(.*)").captures(heading)?;
    Some(if found[1].is_empty() { &found[0] } else { &found[1] }.to_owned())
}

/// Keeps the spacing within a line, which matters to a command.
fn single_line(text: &str) -> String {
    text.trim().split(['\r', '\n']).collect::<Vec<_>>().join(" ")
}

/// The criterion that runs `command`.
pub fn check_criterion(command: &str) -> String {
    let longest = command.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let (fence, padding) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{padding}{}{padding}{fence}", command.trim())
}

/// The command that a criterion ends in.
///
/// After a colon or a dash, backticks always hold one. Straight after a word they may only quote, as in
/// "documents `export`", and then count only if they call a program that exists.
pub fn command_of(criterion: &str, is_program: impl Fn(&str) -> bool) -> Option<&str> {
    let criterion = criterion.trim_end_matches(['.', ')', ' ']);
    let command = markdown::code_spans(criterion).pop().filter(|span| criterion.ends_with('`') && !span.is_empty())?;
    let before = criterion[..criterion.rfind(command)?].trim_end().trim_end_matches('`').trim_end();
    let is_set_apart = before.is_empty() || before.ends_with([':', '：', '—', '–', '-', '→']);
    let quotes = pattern!(
        r"(?i)\b(?:documents|mentions|describes|explains|contains|prints|shows|says|names|is|of|about|calls?)$"
    );
    let calls_a_program =
        command.starts_with("./") || command.split_once(' ').is_some_and(|(word, _)| is_program(word));
    (is_set_apart || (calls_a_program && !quotes.is_match(before))).then_some(command)
}

#[cfg(test)]
mod tests {
    use super::{GoalFile, check_criterion, command_of};

    fn criteria(file: &GoalFile) -> Vec<&str> {
        file.criteria.iter().map(|criterion| criterion.text.as_str()).collect()
    }

    #[test]
    fn a_goal_and_a_check_list_are_enough() {
        for text in [
            "Export notes.\n- [ ] Quoted\n  well\n- [x] Documented\n",
            "# Goal: Export notes.\r\n\r\n* [ ] Quoted well\r\n* [ ] Documented",
            "# Export notes.\n## Acceptance Criteria\n1. Quoted well\n2. Documented\n## Notes\n- an aside\n",
            "Goal: Export notes.\n\n**Acceptance criteria:**\n- Quoted well\n- Documented\n",
        ] {
            let file = GoalFile::parse(text).unwrap();
            assert_eq!((file.goal.as_str(), criteria(&file)), ("Export notes.", vec!["Quoted well", "Documented"]));
        }
    }

    #[test]
    fn progress_changes_only_front_matter_and_boxes() {
        let mut file = GoalFile::parse("---\r\nowner: me\r\n---\r\nGo.\r\n* [x]  a\r\n* [ ] b").unwrap();
        (file.iteration, file.criteria[0].is_ticked, file.criteria[1].is_ticked) = (2, false, true);
        let front = "---\r\nstatus: active\r\niteration: 2\r\npassing: [1]\r\nowner: me\r\n---\r\n";
        assert_eq!(file.render(), format!("{front}Go.\r\n* [ ]  a\r\n* [x] b"));
    }

    #[test]
    fn markdown_in_a_goal_stays_part_of_it() {
        let (goal, command) = ("Do it\n\n## Stage 1: x\n- [x] y\n```", "test  \"`echo a`\" = a");
        let file = GoalFile::parse(&GoalFile::compose(goal, &[check_criterion(command)])).unwrap();
        assert_eq!((file.goal.as_str(), file.stages.len(), file.criteria.len()), (goal, 0, 1));
        assert_eq!(command_of(&file.criteria[0].text, |_| false), Some(command));
    }

    #[test]
    fn the_whole_goals_criteria_are_due_with_the_last_stage() {
        let mut file =
            GoalFile::parse("Go.\n- [ ] all\n## Stage 1: A\n### Criteria\n- [ ] a\n## Stage 2: B\n- [ ] b").unwrap();
        assert_eq!((file.stage(), file.due()), (Some("A"), vec![1]));
        file.shipped = 1;
        assert_eq!((file.stage(), file.due()), (Some("B"), vec![0, 2]));
    }

    #[test]
    fn quoted_words_are_not_commands() {
        let command = |criterion| command_of(criterion, |word| matches!(word, "git" | "test"));
        assert_eq!(command("Commas are quoted: `cargo test csv`"), Some("cargo test csv"));
        assert_eq!(command("The file exists (`test -f a`)."), Some("test -f a"));
        for criterion in ["The README documents `export`", "It mentions `git push`", "`a b` is there", "Greets `a b`"] {
            assert_eq!(command(criterion), None, "{criterion}");
        }
    }
}
