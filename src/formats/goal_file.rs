//! Reads and writes `GOAL.md`, which holds a goal, its criteria in one or more stages, and how far the work has come.
//!
//! The progress is in the front matter and in the boxes of the criteria. All other text is the user's, and is kept.

use std::collections::BTreeSet;
use std::ops::Range;

use super::digest::hex_digest;
use super::document::{readable, readable_lines};
use super::goal_plan::AUTHORITIES;
use super::markdown::{self, Line, line_ending, splice};
use super::plain_text::{longest_backtick_run, one_line};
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
    /// A short digest of each criterion that the planner wrote. One that the user has reworded is the user's.
    pub proposed: BTreeSet<String>,
    pub goal: String,
    /// The titles of the `## Stage N` sections, in order.
    pub stages: Vec<String>,
    pub criteria: Vec<Criterion>,
    /// The lines of the front matter that we do not know. They are written back unchanged.
    other_keys: Vec<String>,
    /// The offset just past the front matter.
    body_start: usize,
}

#[derive(Clone, Debug)]
pub struct Criterion {
    pub text: String,
    /// The position of its stage, or `None` for a criterion of the whole goal.
    pub stage: Option<usize>,
    pub is_ticked: bool,
    /// The place between the brackets of its box. A plain list item has none.
    mark: Option<Range<usize>>,
}

impl Criterion {
    fn digest(&self) -> String {
        hex_digest(self.text.as_bytes())[..8].to_owned()
    }

    /// Tells whether this is a command with no words around it, as `--check` writes it.
    pub fn is_bare_command(&self) -> bool {
        self.text.starts_with('`') && self.text.ends_with('`') && markdown::code_spans(&self.text).count() == 1
    }
}

impl GoalFile {
    /// The error is a line number and what is wrong there.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        let mut file = Self { text: text.to_owned(), ..Self::default() };
        file.read_front_matter(text)?;
        let mut body = BodyReader::default();
        for line in markdown::lines(text).filter(|line| line.start >= file.body_start) {
            body.read(&line);
        }
        file.goal = body.goal();
        file.stages = body.stages;
        file.criteria = body.criteria;
        file.criteria.retain(|criterion| !criterion.text.is_empty());
        if file.goal.is_empty() {
            return Err((1, "no goal is stated".into()));
        }
        Ok(file)
    }

    /// Writes the text of a new file. A goal that holds Markdown of its own is quoted, so that it stays a goal.
    pub fn compose(goal: &str, criteria: &[String]) -> String {
        let goal = readable_lines(goal.trim());
        let markup = pattern!(r"(?mi)^\s*(?:[#>`~<*+=_-]|[0-9]+[.)]|goal:|(?:acceptance )?criteria)");
        let quote = if markup.is_match(&goal) { "> " } else { "" };
        let mut text = String::from("---\nstatus: active\niteration: 0\npassing: []\n---\n# Goal\n");
        for line in goal.lines() {
            text += &format!("{quote}{line}\n");
        }
        if criteria.is_empty() { text } else { with_section(&text, "Acceptance criteria", criteria) }
    }

    fn read_front_matter(&mut self, text: &str) -> Result<(), (usize, String)> {
        let mut lines = markdown::lines(text).filter(|line| !line.is_blank());
        let Some(opening) = lines.next().filter(|line| line.text.trim() == "---") else { return Ok(()) };
        for line in lines {
            let (key, value) = key_and_value(line.text);
            if key == "---" {
                self.body_start = line.end;
                return Ok(());
            }
            let wrong = |expected: &str| (line.number, format!("`{key}` must be {expected}, not `{value}`"));
            let setting = value.to_lowercase().replace(['_', ' '], "-");
            match key.to_lowercase().as_str() {
                "status" => match setting.as_str() {
                    "active" => {}
                    "needs-upgrade" => self.needs_upgrade = true,
                    _ => return Err(wrong("`active` or `needs-upgrade`")),
                },
                "iteration" => self.iteration = setting.parse().map_err(|_| wrong("a whole number"))?,
                "shipped" => self.shipped = setting.parse().map_err(|_| wrong("a whole number"))?,
                "allow" => {
                    let expected = format!("a list of {}", AUTHORITIES.join(", "));
                    self.allow = authorities(&setting).ok_or_else(|| wrong(&expected))?;
                }
                "proposed" => {
                    let digests = value.split(|character: char| !character.is_ascii_hexdigit());
                    self.proposed = digests.filter(|digest| !digest.is_empty()).map(str::to_owned).collect();
                }
                // The boxes say what passes, so this list is only written and never read.
                "passing" => {}
                _ if is_item_of_passing(key) => {}
                _ => self.other_keys.push(line.text.to_owned()),
            }
        }
        Err((opening.number, "the front matter is not closed by `---`".into()))
    }

    /// Returns the file with this value's progress written into it. The body changes only between brackets.
    pub fn render(&self) -> String {
        let mut edits = vec![(0..self.body_start, self.front_matter())];
        for criterion in &self.criteria {
            if let Some(mark) = &criterion.mark {
                let tick = if criterion.is_ticked { "x" } else { " " };
                edits.push((mark.clone(), tick.to_owned()));
            }
        }
        splice(&self.text, edits)
    }

    fn front_matter(&self) -> String {
        let status = if self.needs_upgrade { "needs-upgrade" } else { "active" };
        let ticked = (0..self.criteria.len()).filter(|index| self.criteria[*index].is_ticked);
        let passing: Vec<String> = ticked.map(|index| index.to_string()).collect();
        let mut lines = vec![
            "---".to_owned(),
            format!("status: {status}"),
            format!("iteration: {}", self.iteration),
            format!("passing: [{}]", passing.join(", ")),
        ];
        if self.shipped > 0 {
            lines.push(format!("shipped: {}", self.shipped));
        }
        if !self.allow.is_empty() {
            lines.push(format!("allow: [{}]", self.allow.join(", ")));
        }
        if !self.proposed.is_empty() {
            lines.push(format!("proposed: [{}]", Vec::from_iter(self.proposed.clone()).join(", ")));
        }
        lines.extend_from_slice(&self.other_keys);
        lines.push("---".to_owned());
        let ending = line_ending(&self.text);
        lines.join(ending) + ending
    }

    pub fn is_proposed(&self, criterion: &Criterion) -> bool {
        self.proposed.contains(&criterion.digest())
    }

    /// Records that the criteria which `earlier` lacks are the planner's, and returns them.
    pub fn take_as_proposed(&mut self, earlier: &Self) -> Vec<String> {
        let mut added = Vec::new();
        for criterion in &self.criteria {
            if earlier.criteria.iter().all(|old| old.text != criterion.text) {
                self.proposed.insert(criterion.digest());
                added.push(criterion.text.clone());
            }
        }
        added
    }

    pub fn is_last_stage(&self) -> bool {
        self.shipped + 1 >= self.stages.len()
    }

    /// Returns the title of the current stage, in a goal that has stages.
    pub fn stage(&self) -> Option<&str> {
        self.stages.get(self.shipped).map(String::as_str)
    }

    /// Returns the positions of the criteria that the next commit must meet.
    pub fn due(&self) -> Vec<usize> {
        let is_due = |criterion: &Criterion| match criterion.stage {
            Some(stage) => stage == self.shipped,
            None => self.is_last_stage(),
        };
        (0..self.criteria.len()).filter(|index| is_due(&self.criteria[*index])).collect()
    }

    /// Tells whether this version still asks for everything that `earlier` did, and allows no more.
    pub fn keeps(&self, earlier: &Self) -> bool {
        let is_kept = |old: &Criterion| self.criteria.iter().any(|new| new.text == old.text);
        self.goal == earlier.goal
            && self.allow == earlier.allow
            && self.proposed.is_superset(&earlier.proposed)
            && self.shipped == earlier.shipped
            && self.stages.starts_with(&earlier.stages)
            && earlier.criteria.iter().all(is_kept)
    }
}

/// Splits a line of front matter. The value loses its quotes and any comment after it.
fn key_and_value(line: &str) -> (&str, &str) {
    let (key, rest) = line.split_once(':').unwrap_or((line, ""));
    let (value, _comment) = rest.split_once(" #").unwrap_or((rest, ""));
    (key.trim(), value.trim().trim_matches(['"', '\'']))
}

/// YAML can also write the `passing` list with one `- 2` on each line.
fn is_item_of_passing(line: &str) -> bool {
    line.strip_prefix("- ").is_some_and(|index| index.parse::<usize>().is_ok())
}

/// Returns the names in `list`, or `None` if one of them is not an authority.
fn authorities(list: &str) -> Option<Vec<String>> {
    let words = list.split(|character: char| !character.is_alphabetic());
    let names: Vec<String> = words.filter(|word| !word.is_empty()).map(str::to_owned).collect();
    names.iter().all(|name| AUTHORITIES.contains(&name.as_str())).then_some(names)
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Goal,
    Criteria,
    Other,
}

/// Collects the goal, the stages and the criteria from the lines after the front matter.
#[derive(Default)]
struct BodyReader {
    goal_lines: Vec<String>,
    stages: Vec<String>,
    criteria: Vec<Criterion>,
    section: Section,
    /// The level of the stage heading that the reader is under, if any.
    stage_level: Option<usize>,
    /// The indentation of the outermost criterion that the reader is under, if any.
    criterion_indent: Option<usize>,
}

impl BodyReader {
    fn read(&mut self, line: &Line<'_>) {
        if let Some((level, words)) = heading(line) {
            self.start_section(level, &words);
            return;
        }
        let is_nested = self.criterion_indent.is_some_and(|indent| line.is_blank() || line.indent() > indent + 1);
        // A box is a criterion anywhere. A plain list item is one only at the top of a list of criteria.
        let is_criterion = line.checkbox().is_some() || (self.section == Section::Criteria && !is_nested);
        if is_criterion && let Some(label) = line.item_label() {
            if !is_nested {
                self.criterion_indent = Some(line.indent());
            }
            self.add_criterion(line, label);
        } else if is_nested {
            self.continue_criterion(line);
        } else if self.section == Section::Goal {
            self.add_goal_line(line);
        }
    }

    fn start_section(&mut self, level: usize, words: &str) {
        self.criterion_indent = None;
        if self.stage_level.is_some_and(|stage_level| level <= stage_level) {
            self.stage_level = None;
        }
        let has_goal = !self.goal_lines.is_empty();
        if let Some(title) = stage_title(words) {
            self.section = Section::Criteria;
            self.stage_level = Some(level);
            self.stages.push(title);
        } else if has_goal && pattern!(r"(?i)criteria|done when|验收").is_match(words) {
            self.section = Section::Criteria;
        } else if !has_goal || pattern!(r"(?i)^(?:goal|目标)$").is_match(words) {
            self.section = Section::Goal;
            // The heading may state the goal itself, as in `# Goal: Export notes`.
            let stated = pattern!(r"(?i)^(?:goal|目标)\s*(?:$|[:：—–-]\s*)").replace(words, "");
            if !stated.is_empty() {
                self.goal_lines.push(stated.into_owned());
            }
        } else {
            self.section = Section::Other;
        }
    }

    fn add_criterion(&mut self, line: &Line<'_>, label: &str) {
        let checkbox = line.checkbox();
        self.criteria.push(Criterion {
            text: readable(label.trim()).into_owned(),
            stage: self.stage_level.map(|_| self.stages.len() - 1),
            is_ticked: checkbox.as_ref().is_some_and(|checkbox| checkbox.state == TaskState::Done),
            mark: checkbox.map(|checkbox| checkbox.mark),
        });
    }

    /// Joins a wrapped line to the last criterion. Nested list items and examples are left out.
    fn continue_criterion(&mut self, line: &Line<'_>) {
        let is_wrapped = line.is_prose() && line.item().is_none() && !line.is_blank();
        if is_wrapped && let Some(criterion) = self.criteria.last_mut() {
            criterion.text.push(' ');
            criterion.text.push_str(&readable(line.content().trim()));
        }
    }

    fn add_goal_line(&mut self, line: &Line<'_>) {
        let is_first = self.goal_lines.is_empty();
        if is_first && line.is_blank() {
            return;
        }
        let text = match task_fields::field(line) {
            Some((label, value)) if is_first && label == "goal" => value,
            _ => line.text,
        };
        self.goal_lines.push(readable(text).into_owned());
    }

    /// Returns the goal, without the quoting that `GoalFile::compose` may have added.
    fn goal(&self) -> String {
        let mut lines: Vec<&str> = self.goal_lines.iter().map(String::as_str).collect();
        let is_quoted = lines.iter().all(|line| line.is_empty() || line.starts_with('>'));
        if is_quoted {
            for line in &mut lines {
                *line = line.strip_prefix("> ").or(line.strip_prefix('>')).unwrap_or("");
            }
        }
        lines.join("\n").trim().to_owned()
    }
}

/// Returns the level and the words of a `#` heading, or of a line that only says `Acceptance criteria:`.
fn heading(line: &Line<'_>) -> Option<(usize, String)> {
    // A label ranks below all six levels of heading, so it never ends a stage.
    const LABEL_LEVEL: usize = 7;
    let label = pattern!(r"(?i)^\W*(?:acceptance )?criteria\W*$");
    let (level, words) = match line.heading() {
        Some(heading) => heading,
        None if line.is_prose() && !line.text.starts_with('>') && label.is_match(line.text) => (LABEL_LEVEL, line.text),
        None => return None,
    };
    Some((level, readable(words.trim_matches(['*', '#', ':', ' '])).into_owned()))
}

/// Returns `text` with a new section of open criteria at its end.
pub fn with_section(text: &str, heading: &str, criteria: &[String]) -> String {
    let ending = line_ending(text);
    let boxes = open_boxes(criteria, ending);
    format!("{}{ending}{ending}## {}{boxes}{ending}", text.trim_end(), one_line(heading))
}

/// Returns `text` with open criteria straight under the heading of this stage, if it has one.
pub fn with_stage_criteria(text: &str, stage: usize, criteria: &[String]) -> Option<String> {
    let is_stage = |line: &Line<'_>| heading(line).is_some_and(|(_, words)| stage_title(&words).is_some());
    let end = markdown::lines(text).filter(is_stage).nth(stage)?.text_end();
    Some(splice(text, vec![(end..end, open_boxes(criteria, line_ending(text)))]))
}

/// Writes each criterion as an open box, with the line ending before it.
fn open_boxes(criteria: &[String], ending: &str) -> String {
    criteria.iter().map(|criterion| format!("{ending}- [ ] {}", single_line(criterion))).collect()
}

/// The title of `Stage 1: Export` is `Export`, and that of a bare `Stage 1` is `Stage 1`.
fn stage_title(heading: &str) -> Option<String> {
    let found = pattern!(r"(?i)^stage\s+[0-9]+[\s:.—–-]*(.*)").captures(heading)?;
    let title = if found[1].is_empty() { &found[0] } else { &found[1] };
    Some(title.to_owned())
}

/// Unlike `one_line`, this keeps the spacing within a line, which matters to a command.
fn single_line(text: &str) -> String {
    text.trim().replace(['\r', '\n'], " ")
}

/// Writes the criterion that runs `command`.
pub fn check_criterion(command: &str) -> String {
    let longest = longest_backtick_run(command);
    let fence = "`".repeat(longest + 1);
    let padding = if longest > 0 { " " } else { "" };
    format!("{fence}{padding}{}{padding}{fence}", command.trim())
}

/// Returns the command that a criterion ends in.
///
/// After a colon or a dash, backticks always hold one. Straight after a word they may only quote, as in
/// "documents `export`", and then count only if they call a program that exists.
pub fn command_of(criterion: &str, is_program: impl Fn(&str) -> bool) -> Option<&str> {
    let criterion = criterion.trim_end_matches(['.', ')', ' ']);
    let command = markdown::code_spans(criterion).last()?;
    if command.is_empty() || !criterion.ends_with('`') {
        return None;
    }
    let before = criterion[..criterion.rfind(command)?].trim_end().trim_end_matches('`').trim_end();
    if before.is_empty() || before.ends_with([':', '：', '—', '–', '-', '→']) {
        return Some(command);
    }
    let quoting_word = pattern!(
        r"(?i)\b(?:documents|mentions|describes|explains|contains|prints|shows|says|names|is|of|about|calls?)$"
    );
    let calls_a_program =
        command.starts_with("./") || command.split_once(' ').is_some_and(|(word, _)| is_program(word));
    (calls_a_program && !quoting_word.is_match(before)).then_some(command)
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
            assert_eq!(file.goal, "Export notes.");
            assert_eq!(criteria(&file), ["Quoted well", "Documented"]);
        }
    }

    #[test]
    fn progress_changes_only_front_matter_and_boxes() {
        let mut file = GoalFile::parse("---\r\nowner: me\r\n---\r\nGo.\r\n* [x]  a\r\n* [ ] b").unwrap();
        file.iteration = 2;
        file.criteria[0].is_ticked = false;
        file.criteria[1].is_ticked = true;
        let front = "---\r\nstatus: active\r\niteration: 2\r\npassing: [1]\r\nowner: me\r\n---\r\n";
        assert_eq!(file.render(), format!("{front}Go.\r\n* [ ]  a\r\n* [x] b"));
    }

    #[test]
    fn markdown_in_a_goal_stays_part_of_it() {
        let goal = "Do it\n\n## Stage 1: x\n- [x] y\n```";
        let command = "test  \"`echo a`\" = a";
        let file = GoalFile::parse(&GoalFile::compose(goal, &[check_criterion(command)])).unwrap();
        assert_eq!(file.goal, goal);
        assert!(file.stages.is_empty());
        assert_eq!(file.criteria.len(), 1);
        assert_eq!(command_of(&file.criteria[0].text, |_| false), Some(command));
    }

    #[test]
    fn the_whole_goals_criteria_are_due_with_the_last_stage() {
        let mut file =
            GoalFile::parse("Go.\n- [ ] all\n## Stage 1: A\n### Criteria\n- [ ] a\n## Stage 2: B\n- [ ] b").unwrap();
        assert_eq!(file.stage(), Some("A"));
        assert_eq!(file.due(), [1]);
        file.shipped = 1;
        assert_eq!(file.stage(), Some("B"));
        assert_eq!(file.due(), [0, 2]);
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
