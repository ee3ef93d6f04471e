//! What the words after `watch` ask for: a control command, or a task and perhaps an interval.

use std::time::Duration;

use crate::formats::{duration, pattern};
use crate::model::halt::Halt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control {
    Status,
    Pause,
    Resume,
    Stop,
}

#[derive(Debug, PartialEq)]
pub enum Wish {
    /// A control command, and the id of the loop if one was given.
    Control(Control, Option<String>),
    Task(String, Option<Duration>),
    /// A task after the word `auto`, which stands for `--auto`.
    Objective(String, Option<Duration>),
}

pub fn read(words: &[String]) -> Result<Wish, Halt> {
    let words: Vec<&str> = words.iter().map(|word| word.trim()).collect();
    match words[..] {
        [word] if let Some(control) = control(word) => Ok(Wish::Control(control, None)),
        // The end of an id, such as `123d`, can read as a duration too. It would be far too long for an interval.
        [word, id]
            if is_run_id(id)
                && interval(id).is_err()
                && let Some(control) = control(word) =>
        {
            Ok(Wish::Control(control, Some(id.to_owned())))
        }
        [word, ref rest @ ..] if word.eq_ignore_ascii_case("auto") => {
            task_and_interval(rest).map(|(task, interval)| Wish::Objective(task, interval))
        }
        _ => task_and_interval(&words).map(|(task, interval)| Wish::Task(task, interval)),
    }
}

fn task_and_interval(words: &[&str]) -> Result<(String, Option<Duration>), Halt> {
    let (task, interval) = match words {
        // After a task in quotes, a word can only be meant as the interval.
        [task, last] if task.contains(char::is_whitespace) => (&words[..1], Some(interval(last)?)),
        [_, .., last] if is_meant_as_interval(last) => (&words[..words.len() - 1], Some(interval(last)?)),
        _ => (words, None),
    };
    match task.join(" ").trim() {
        "" => Err(Halt::bad_input("the task is empty").hint("say what to do, such as \"Check CI\"")),
        task => Ok((task.to_owned(), interval)),
    }
}

fn control(word: &str) -> Option<Control> {
    match word.to_lowercase().as_str() {
        "status" => Some(Control::Status),
        "pause" => Some(Control::Pause),
        "resume" => Some(Control::Resume),
        "stop" => Some(Control::Stop),
        _ => None,
    }
}

/// `0s` is meant as one, although it is none.
fn is_meant_as_interval(word: &str) -> bool {
    duration::parse(word).is_ok() || pattern!(r"^[0-9]+(?:ms|[smh])$").is_match(word)
}

fn is_run_id(word: &str) -> bool {
    pattern!(r"^[0-9a-f][0-9a-f-]*$").is_match(word)
}

fn interval(word: &str) -> Result<Duration, Halt> {
    let interval = duration::parse(word).map_err(Halt::bad_input)?;
    if !(Duration::from_secs(1)..=Duration::from_hours(24)).contains(&interval) {
        return Err(Halt::bad_input(format!("an interval must be from 1s to 24h, not {word}")));
    }
    Ok(interval)
}

#[cfg(test)]
mod tests {
    use super::{Control, Duration, Wish, read};

    #[test]
    fn only_a_lone_verb_controls_and_only_a_last_duration_is_the_interval() {
        let read = |words: &[&str]| read(&words.iter().map(|word| word.to_string()).collect::<Vec<_>>()).ok();
        let task = |text: &str, seconds: Option<u64>| Some(Wish::Task(text.into(), seconds.map(Duration::from_secs)));
        assert_eq!(read(&["stop"]), Some(Wish::Control(Control::Stop, None)));
        assert_eq!(read(&["pause", "8f0c"]), Some(Wish::Control(Control::Pause, Some("8f0c".into()))));
        assert_eq!(read(&["stop", "the", "server"]), task("stop the server", None));
        assert_eq!(read(&["status", "10m"]), task("status", Some(600)));
        assert_eq!(read(&["check", "PR", "12", "5m"]), task("check PR 12", Some(300)));
        assert_eq!(read(&["check", "PR", "12"]), task("check PR 12", None));
        assert_eq!(
            read(&["auto", "tidy up", "5m"]),
            Some(Wish::Objective("tidy up".into(), Some(Duration::from_mins(5))))
        );
        assert_eq!(read(&["auto merge the bots' updates"]), task("auto merge the bots' updates", None));
        assert_eq!((read(&["Check CI", "10"]), read(&["check", "25h"]), read(&[" "])), (None, None, None));
    }
}
