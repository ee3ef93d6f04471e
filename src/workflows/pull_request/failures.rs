//! Sorts the checks that have not passed: what the project has to mend, and what is trouble of the service.

use super::findings::Finding;
use crate::formats::imported::feedback::Topic;
use crate::formats::imported::feedback::job_log::{self, Likeness};
use crate::formats::imported::visible;
use crate::formats::pattern;
use crate::formats::plain_text::{clip, counted, fenced, listed, one_line};
use crate::git::short;
use crate::github::GitHub;
use crate::github::checks::{self, Check, Conclusion, Step};
use crate::github::pulls::PullRequest;
use crate::secrets::Secrets;

const LONGEST_SUMMARY: usize = 4000;
/// Checks of one name are one task, however they fail. It quotes so many of them.
const MOST_QUOTED: usize = 3;

/// A check that has failed in the project's own steps.
struct Failure {
    name: String,
    /// What an agent is told of it.
    account: String,
    likeness: Likeness,
}

enum Cause {
    Project(Failure),
    Service(String),
    /// It has only ended as it did because of another job, or a person.
    Elsewhere,
}

/// Checks that fail alike or have one name, and so are one task.
pub(super) struct Group(Vec<Failure>);

#[derive(Default)]
pub(super) struct Sorted {
    pub groups: Vec<Group>,
    /// Each reason that is not the project's, with the names of the checks that it has stopped.
    troubles: Vec<(String, Vec<String>)>,
}

/// How a check has ended, by what GitHub tells without its log.
#[derive(Debug)]
enum Ending<'a> {
    /// `step` is the first that failed, if that is known.
    Failed {
        step: Option<&'a Step>,
        is_late: bool,
    },
    Trouble(String),
    /// A person, a newer run or another job's failure has stopped it.
    Cancelled,
}

fn ending<'a>(conclusion: Conclusion, errors: &[String], steps: Option<&'a [Step]>) -> Ending<'a> {
    let is_late = conclusion == Conclusion::TimedOut
        || errors.iter().any(|error| pattern!("^The job .*exceeded the maximum execution time").is_match(error));
    let of_the_service = errors.iter().find(|error| is_of_the_service(error));
    let trouble = |usual: String| Ending::Trouble(of_the_service.or(errors.first()).cloned().unwrap_or(usual));
    if conclusion == Conclusion::Stalled {
        return trouble("it could not start, or waits for a person".into());
    }
    let is_cancelled = conclusion == Conclusion::Cancelled && !is_late;
    let Some(steps) = steps.filter(|_| !is_cancelled) else {
        return match of_the_service {
            Some(error) => Ending::Trouble(error.clone()),
            None if is_cancelled => Ending::Cancelled,
            None => Ending::Failed { step: None, is_late },
        };
    };
    let has_failed =
        |step: &&Step| step.conclusion() == Conclusion::Failed || (is_late && step.conclusion().is_trouble());
    match steps.iter().find(has_failed) {
        Some(step) if is_the_runners(step, steps) => trouble(format!("the step \"{}\" failed", step.name)),
        Some(step) => Ending::Failed { step: Some(step), is_late },
        None if is_late && !steps.is_empty() => Ending::Failed { step: None, is_late },
        None => trouble("none of its steps failed".into()),
    }
}

/// The patterns hold to the start, so that a test which prints such words is not excused.
fn is_of_the_service(error: &str) -> bool {
    let message = pattern!(
        r"(?x)^(?:The\ job\ was\ not\ (?:started|acquired) | The\ job\ .*while\ awaiting\ a\ runner
          | The\ (?:self-)?hosted\ runner.*(?:lost\ communication|encountered\ an\ error)
          | The\ runner\ has\ received\ a\ shutdown\ signal | GitHub\ Actions\ has\ encountered\ an\ internal\ error
          | Failed\ to\ (?:download\ action|resolve\ action\ download) | API\ rate\ limit\ exceeded
          | [\w\ ]*Artifact[\w\ ]*:\ Artifact\ storage\ quota)"
    );
    message.is_match(error)
}

/// The runner adds steps of its own before and after the workflow's.
fn is_the_runners(step: &Step, all: &[Step]) -> bool {
    let own = pattern!("^(?:(?:Set up|Complete) (?:job|runner)|(?:Initialize|Stop) containers)$");
    let tidies_up = step.name.strip_prefix("Post ").is_some_and(|name| all.iter().any(|other| other.name == name));
    own.is_match(&step.name) || tidies_up
}

/// Whatever cannot be read counts as unknown, and a failure is worth a task without it.
pub(super) async fn sort(github: &GitHub, all: &[Check], secrets: &Secrets) -> Sorted {
    let mut sorted = Sorted::default();
    for check in all.iter().filter(|check| check.conclusion.is_trouble()) {
        let errors = checks::errors(github, check).await.unwrap_or_default();
        // Most jobs of a matrix are cancelled when one fails, and those need no further request.
        if let Ending::Cancelled = ending(check.conclusion, &errors, None) {
            continue;
        }
        let steps = checks::steps(github, check).await.unwrap_or_default();
        let cause = match ending(check.conclusion, &errors, steps.as_deref()) {
            Ending::Failed { step, is_late } => examine(github, check, &errors, step, is_late, secrets).await,
            Ending::Trouble(reason) => Cause::Service(reason),
            Ending::Cancelled => Cause::Elsewhere,
        };
        match cause {
            Cause::Project(failure) => sorted.add(failure),
            Cause::Service(reason) => sorted.add_trouble(&check.name, &secrets.mask(&reason)),
            Cause::Elsewhere => {}
        }
    }
    sorted
}

/// Reads the log of a check that has failed in one of the workflow's steps.
async fn examine(
    github: &GitHub,
    check: &Check,
    errors: &[String],
    step: Option<&Step>,
    is_late: bool,
    secrets: &Secrets,
) -> Cause {
    let bounded = |text: &str| clip(&secrets.mask(&visible::text(text)), LONGEST_SUMMARY).into_owned();
    let mut paragraphs = vec![bounded(&check.summary)];
    paragraphs
        .extend(is_late.then(|| "It was stopped at its time limit. Look for what hangs or has become slow.".into()));
    paragraphs.extend(step.map(|step| format!("The first step that failed is \"{}\".", one_line(&step.name))));
    let evidence = match checks::log(github, check).await {
        // Many workflows end in a job that only fails if another did not pass.
        Ok(Some(log)) if check.follows_trouble && !job_log::has_the_code(&log) => return Cause::Elsewhere,
        Ok(Some(log)) => {
            let excerpt = job_log::first_failure(&secrets.mask(&log), step.and_then(|step| step.started_at));
            let is_excuse = |error: &&str| is_of_the_service(error) || job_log::is_of_checkout(&excerpt);
            if let Some(error) = job_log::errors(&excerpt).find(is_excuse) {
                return Cause::Service(error.to_owned());
            }
            paragraphs.push(format!("From its log:\n\n{}", fenced(&excerpt)));
            excerpt
        }
        no_log => {
            let noted = bounded(&errors.join("\n"));
            let evidence = format!("{}\n{noted}", paragraphs[0]);
            paragraphs.extend((!noted.is_empty()).then(|| fenced(&noted)));
            paragraphs.extend(no_log.err().map(|error| format!("Its log cannot be read: {error:#}")));
            evidence
        }
    };
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    Cause::Project(Failure {
        name: check.name.clone(),
        account: paragraphs.join("\n\n"),
        likeness: Likeness::of(&check.name, &evidence),
    })
}

impl Sorted {
    fn add(&mut self, failure: Failure) {
        let is_kin = |other: &Failure| other.name == failure.name || other.likeness.is_like(&failure.likeness);
        match self.groups.iter_mut().find(|group| group.0.iter().any(is_kin)) {
            Some(group) => group.0.push(failure),
            None => self.groups.push(Group(vec![failure])),
        }
    }

    fn add_trouble(&mut self, name: &str, reason: &str) {
        let reason = clip(&one_line(reason), 300).into_owned();
        match self.troubles.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, names)) => names.push(name.to_owned()),
            None => self.troubles.push((reason, vec![name.to_owned()])),
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.troubles.iter().map(|(reason, names)| {
            let checks = counted(names.len(), "check");
            format!("no task for {checks} that failed outside the project's own steps ({}): {reason}", listed(names))
        })
    }
}

impl Group {
    /// Each is named once.
    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self.0.iter().map(|failure| failure.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// `name` is that of the check whose task it is.
    pub fn finding(&self, pull: &PullRequest, name: &str) -> Finding {
        let (commit, names) = (short(&pull.head.sha), self.names());
        let (subject, opening) = match names.len() - 1 {
            0 => (", which fails".to_owned(), "This check fails on the pull request.".to_owned()),
            more => (format!(" and {more} more, which fail"), format!("These checks fail alike: {}.", listed(&names))),
        };
        let mut quoted: Vec<&Failure> = Vec::new();
        for failure in &self.0 {
            if quoted.len() < MOST_QUOTED && !quoted.iter().any(|other| other.likeness.is_like(&failure.likeness)) {
                quoted.push(failure);
            }
        }
        let accounts: Vec<&str> = quoted.iter().map(|failure| failure.account.as_str()).collect();
        Finding {
            topic: Topic::of_check(name),
            occasion: commit.to_owned(),
            title: format!("Fix the check \"{}\"{subject} on {commit}", clip(&one_line(name), 80)),
            source: format!("{}/checks", pull.html_url),
            text: format!(
                "{opening} Find the cause and fix it.\n\n{}",
                accounts.join("\n\nAnother run of it fails too.\n\n")
            ),
            is_request: true,
            as_answer: None,
            comments: Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Conclusion::{Cancelled, Failed, Stalled};
    use super::*;

    const UNPAID: &str = "The job was not started because of a spending limit.";
    const LATE: &str = "The job has exceeded the maximum execution time of 10m0s";

    /// Each step is a name and its conclusion.
    fn verdict(conclusion: Conclusion, errors: &[&str], steps: Option<&[(&str, &str)]>) -> String {
        let step =
            |(name, end): &(&str, &str)| serde_json::from_value(json!({"name": name, "conclusion": end})).unwrap();
        let steps: Option<Vec<Step>> = steps.map(|steps| steps.iter().map(step).collect());
        match ending(conclusion, &Vec::from_iter(errors.iter().map(|it| it.to_string())), steps.as_deref()) {
            Ending::Failed { step, .. } => format!("task {}", step.map_or("", |step| &step.name)),
            Ending::Trouble(_) => "warning".into(),
            Ending::Cancelled => "nothing".into(),
        }
    }

    #[test]
    fn only_a_failure_in_the_projects_own_steps_is_a_task() {
        let quota = "Failed to CreateArtifact: Artifact storage quota has been hit.";
        assert_eq!(verdict(Failed, &[quota], Some(&[("Test", "failure"), ("Upload", "failure")])), "task Test");
        assert_eq!(verdict(Failed, &[], Some(&[("Post a comment", "failure")])), "task Post a comment");
        assert_eq!(verdict(Failed, &[], None), "task ");
        assert_eq!(verdict(Failed, &[UNPAID], Some(&[])), "warning");
        assert_eq!(verdict(Failed, &[UNPAID], None), "warning");
        assert_eq!(verdict(Failed, &[], Some(&[("Set up job", "failure")])), "warning");
        assert_eq!(verdict(Failed, &[], Some(&[("Cache", "success"), ("Post Cache", "failure")])), "warning");
        // The runner was taken away.
        assert_eq!(verdict(Failed, &["The operation was canceled."], Some(&[("Test", "cancelled")])), "warning");
        assert_eq!(verdict(Stalled, &[], None), "warning");
    }

    #[test]
    fn a_cancelled_job_is_a_task_only_at_its_time_limit() {
        let steps = [("Test", "cancelled"), ("Report", "failure")];
        assert_eq!(verdict(Cancelled, &[LATE], Some(&steps)), "task Test");
        assert_eq!(verdict(Cancelled, &["The operation was canceled."], Some(&steps)), "nothing");
        assert_eq!(verdict(Cancelled, &["The job was not acquired by Runner of type hosted"], Some(&[])), "warning");
        assert_eq!(verdict(Cancelled, &[LATE], Some(&[])), "warning");
    }
}
