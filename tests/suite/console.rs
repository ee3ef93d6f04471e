//! The console and the log file.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use crate::support::{BINARY, CLOCK, Project, json, tasks, until};

const HOSTILE: &str = r"printf '\033[2J\033]0;title\007plain\n::error::forged\n\r  ::add-mask::x\na ##[error]forged\n'";

fn logs(project: &Project) -> Vec<PathBuf> {
    let entries = fs::read_dir(project.root.join("logs/agentic-loop")).unwrap();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn log_text(project: &Project) -> String {
    logs(project).iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

/// The tasks land as proven, green, flagged and no-change, in that order. A task named "Ask" raises a question.
pub fn one_task_of_each_grade() -> Project {
    let agent = r#"case $AGENTIC_TASK in
        Prove) echo 'test -e Prove.txt || { echo "Prove.txt is missing"; false; }' >tests/new.sh; finish ;;
        Plain) finish ;;
        Weaken) rm old.txt; echo true >tests/old.sh; finish ;;
        Idle) tick; echo 'NO CHANGE: it is there already' ;;
        Ask) echo 'QUESTION: Hello or hi?' ;;
    esac"#;
    let gate = "for test in tests/*.sh; do sh $test || exit 1; done";
    let config = json!({"gates": {"test": gate}, "verify": {"enabled": true, "proof": "report"}});
    let project = Project::new("- [ ] Prove\n- [ ] Plain\n- [ ] Weaken\n- [ ] Idle\n", agent, config);
    project.prepare("mkdir tests; touch old.txt; echo 'test -e old.txt' >tests/old.sh");
    project
}

#[test]
fn the_console_the_log_and_status_show_the_grades() {
    let project = one_task_of_each_grade();
    let run = project.run(&["run"]).exits(0);
    for text in [&run.stdout, &log_text(&project)] {
        for part in [
            "Prove (proven)",
            "Plain (green)",
            "Weaken (flagged)",
            "Idle (no-change)",
            "Evidence: the test gate fails with the new tests and without the change, as hoped",
            "Tasks   3 tasks done, 1 ticked with no change",
            "Proof   1 proven, 1 green, 1 flagged, 1 no-change",
        ] {
            assert!(text.contains(part), "no {part:?} in:\n{text}");
        }
    }
    assert!(!log_text(&project).contains("[ERROR]"));
    project.run(&["status"]).exits(0).says("3 tasks done, 1 ticked with no change, 1 commit flagged");
}

#[test]
fn a_quiet_run_shows_only_the_flagged_commit_and_actions_gets_a_warning_for_it() {
    let project = one_task_of_each_grade().with_env("GITHUB_ACTIONS", "true");
    let run = project.run(&["run", "-q"]).exits(0).says("Weaken (flagged)").says("tests/old.sh");
    let run = run.says("::warning title=agentic-loop::Committed ").never_says("::error");
    run.never_says("(proven)").never_says("Evidence");
}

#[test]
fn a_piped_run_prints_plain_lines_and_ends_with_a_git_log_command_that_works() {
    let project = Project::new(&tasks(2), "echo thinking; finish", json!({}));
    let run = project.run(&["run"]).exits(0).says("Task: Task 1 (2 open)").says("| thinking").says("2 tasks done");
    let run = run.says("cost not reported").never_says("$0").never_says("\x1b").never_says("[w1]");
    let log = run.stdout.lines().find_map(|line| line.strip_prefix("  Commits git ")).unwrap();
    assert!(project.git(&log.split(' ').collect::<Vec<_>>()).contains("Task_2.txt"));
}

#[test]
fn workers_are_told_apart() {
    let agent = r#"touch "$OUT/$file"; await Task_1.txt; await Task_2.txt; echo thinking; finish"#;
    let project = Project::new(&tasks(2), agent, json!({"gates": {"test": "true"}}));
    project.run(&["run", "--jobs", "2"]).exits(0).says("| [w1] thinking").says("| [w2] thinking");
}

#[test]
fn quiet_and_log_to_console_leave_the_summary_and_the_log() {
    for (flags, config) in [(&["run", "-q"][..], json!({})), (&["run"], json!({"logging": {"logToConsole": false}}))] {
        let project = Project::new(&tasks(1), "echo thinking; finish", config);
        project.run(flags).exits(0).says("1 task done").never_says("thinking").never_says("executor");
        assert!(log_text(&project).contains("\nthinking\n"));
    }
}

#[test]
fn json_has_stdout_to_itself() {
    let project = Project::new("- [ ] A ##[error] \u{9b}title\n", "echo thinking; finish", json!({}));
    let run = project.run(&["run", "--json", "-v"]).exits(0).never_says("##[").never_says("\u{9b}");
    assert!(run.events("output").is_empty() && run.stderr.contains("thinking") && run.stderr.contains("Review"));
    assert!(run.events("task-started")[0]["task"].as_str().unwrap().starts_with("A ##[error]"));
}

#[test]
fn agent_output_reaches_neither_the_terminal_nor_the_actions_runner_as_a_command() {
    let agent = format!("{HOSTILE}; mark b");
    let project = Project::new("- [ ] 100% ::error::title\n", &agent, json!({"gates": {"test": "true"}}))
        .with_env("GITHUB_ACTIONS", "true");
    let run = project.run(&["run"]).says("| plain").never_says("\x1b").never_says("\r").never_says("##[");
    let commands: Vec<&str> = run.stdout.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    assert_eq!(commands[..2], ["::group::output of the executor", "::endgroup::"]);
    assert!(commands[2].starts_with("::warning title=agentic-loop::Blocked: 100%25 ::error::title"), "{commands:?}");
    assert!(commands.last().unwrap().contains(" title=agentic-loop::Finished: "), "{commands:?}");
    assert!(commands.iter().all(|line| !line.contains("forged") && !line.contains("add-mask")), "{commands:?}");
    assert!(!log_text(&project).contains(['\x1b', '\r', '\x07']));
}

#[test]
fn a_closed_or_stalled_stdout_does_not_stop_the_run() {
    for is_closed in [true, false] {
        let project = Project::new(&tasks(2), "seq 100000; finish", json!({}));
        let mut child = project.command(BINARY).arg("run").stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let _unread = child.stdout.take().filter(|_| !is_closed);
        until("the loop ends", || child.try_wait().unwrap().is_some());
        assert_eq!((child.wait().unwrap().code(), project.subjects().len()), (Some(0), 2));
    }
}

#[test]
fn logs_have_the_original_name_and_form_and_only_our_oldest_are_deleted() {
    let project = Project::new("", "echo thinking", json!({"logging": {"keepRuns": 2}}));
    let project = project.with_env(CLOCK, "2030-01-02T03:04:05Z");
    let others = [
        "agentic-loop_2020-01-01_00-00-00.earlier.log",
        "agentic-loop_2020-01-01_00-00-00.log",
        "agentic-loop_notes.log",
    ];
    others.iter().for_each(|name| project.write(&format!("logs/agentic-loop/{name}"), ""));
    // Whichever second the run starts in, its name is taken.
    let taken = |second| format!("logs/agentic-loop/agentic-loop_2030-01-02_03-04-{second:02}.log");
    (5..60).for_each(|second| project.write(&taken(second), ""));
    project.run(&["run"]).exits(0);
    let names: Vec<String> =
        logs(&project).iter().map(|path| path.file_name().unwrap().display().to_string()).collect();
    assert!(names[0].starts_with("agentic-loop_2030-01-02_03-04-") && names[0].ends_with("_02.log"), "{names:?}");
    assert_eq!(names[1..], ["agentic-loop_2030-01-02_03-04-59.log", "agentic-loop_notes.log"]);
    let form = regex::Regex::new(r"^\[03:0\d:\d\d\] \[(INFO|WARN)\] .").unwrap();
    let text = log_text(&project);
    assert_eq!(text.lines().filter(|line| !form.is_match(line)).collect::<Vec<_>>(), ["thinking"]);
}

#[test]
fn a_log_keeps_to_its_cap_and_keeps_the_end() {
    let project = Project::new(&tasks(1), "seq 400000; finish", json!({"logging": {"maxMegabytes": 1}}));
    project.run(&["run", "-q"]).exits(0);
    let text = log_text(&project);
    assert!((400 << 10..=1 << 20).contains(&text.len()), "{}", text.len());
    assert!(text.contains("\n400000\n") && text.contains("[INFO] Finished") && !text.contains("\n1000\n"));
    assert_eq!(project.run(&["logs"]).exits(0).stdout.len(), text.len());
}

#[test]
fn a_log_that_an_agent_deletes_comes_back() {
    const DELETE_LOG: &str = "until grep -qrs 'executor started' logs; do sleep 0.02; done; rm -rf logs
        until [ -e logs ]; do echo waiting; sleep 0.1; done; echo afterwards; finish";
    let project = Project::new(&tasks(1), DELETE_LOG, json!({}));
    project.run(&["run"]).exits(0);
    let text = log_text(&project);
    assert!(
        text.contains("\nafterwards\n") && text.contains("[INFO] Finished") && !text.contains("Starting run"),
        "{text}"
    );
}

#[test]
fn a_log_folder_that_cannot_be_made_is_named() {
    let project = Project::new(&tasks(1), "finish", json!({"logging": {"logDir": "BACKLOG.md/logs"}}));
    project.run(&["run"]).exits(2).says("cannot write a log in").says("logging.logDir");
}

#[test]
#[ignore = "needs tmux"]
fn the_footer_follows_the_window_and_leaves_nothing_behind() {
    let project =
        Project::new(&tasks(2), "echo 'Edit src/a.rs'; await go; finish", json!({})).with_env("NO_COLOR", "1");
    let tmux = |args: &[&str]| {
        let output = project.command("tmux").arg("-uS").arg(project.outside("tmux")).args(args).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let screen = || tmux(&["capture-pane", "-peJ", "-S", "-"]);
    tmux(&["new-session", "-d", "-x", "100", "-y", "40", "sh", "-c", "\"$0\" run; echo over; sleep 60", BINARY]);
    until("the footer shows the last action", || screen().contains("executor   Task 1  Edit src/a.rs"));
    until("the footer counts tasks", || screen().contains("Running 0 done, 2 left"));
    tmux(&["resize-window", "-x", "24"]);
    until("the footer narrows", || screen().contains("Running 0 don…"));
    project.touch_out("go");
    until("the run ends", || screen().contains("over"));
    let left = screen();
    tmux(&["kill-server"]);
    assert!(left.contains("2 tasks done") && !left.contains("Running") && !left.contains(['\x1b', '…']), "{left}");
}

#[test]
fn only_the_log_and_a_verbose_run_have_the_output_of_a_gate_that_passes() {
    let gates =
        json!({"build": "echo built$((1 + 1))", "test": "test ! -e Task_1.txt || { seq -f 'line %g.' 3000; false; }"});
    for is_verbose in [false, true] {
        let config = json!({"gates": gates, "verify": {"enabled": true, "maxRepairs": 0}, "intervals": {"maxExecutorRetries": 1}});
        let project = Project::new(&tasks(1), "finish", config);
        let run = project.run(if is_verbose { &["run", "-v"] } else { &["run"] });
        let run = run.says("| line 1.").says("| line 3000.");
        assert_eq!(run.stdout.contains("built2"), is_verbose, "{}", run.stdout);
        assert!(log_text(&project).contains("\nbuilt2\n"));
    }
}
