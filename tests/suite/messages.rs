//! The main messages, whole, so that a change of wording shows up in review.
//!
//! Each test asserts its effects apart from its snapshot, so that accepting a snapshot cannot hide a regression.
//! `cargo insta review` accepts new wording.

use std::fs;

use insta::assert_snapshot;

use crate::support::{BINARY, Project, json, tasks};
use crate::{goal, verified, walk};

/// What differs from one run to the next, and the word that stands for it. They are applied in this order.
const FILTERS: [(&str, &str); 6] = [
    (r"agentic-loop_[\d_-]+\.log", "[LOG]"),
    (r"\b\d{8}-\d{6}-[0-9a-z]+\b", "[RUN]"),
    (r"\b\d\d:\d\d:\d\d\b", "[TIME]"),
    (r"\b(\d+m ?\d+s|\d+m|\d+(\.\d+)?s)\b", "[DURATION]"),
    (r"\b[0-9a-f]{7,40}\b", "[ID]"),
    // git's wording depends on its version, and on where the temporary folder is mounted.
    (r"\(fatal: not a git repository.*", "([REASON FROM GIT])"),
];

/// Applies the filters to the snapshots of this thread, for as long as the result lives.
fn filtered(project: &Project) -> impl Drop + use<> {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(&regex::escape(project.root.to_str().unwrap()), "[REPO]");
    settings.add_filter(&regex::escape(project.root.parent().unwrap().to_str().unwrap()), "[TEMP]");
    for (pattern, replacement) in FILTERS {
        settings.add_filter(pattern, replacement);
    }
    settings.bind_to_scope()
}

/// Runs the binary, checks its exit code, and returns all that it printed under the name of each stream.
#[track_caller]
fn printed(project: &Project, args: &[&str], code: i32) -> String {
    let finished = assert_cmd::Command::from_std(project.command(BINARY)).args(args).assert().code(code);
    let output = finished.get_output();
    let mut text = String::new();
    for (name, bytes) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
        if !bytes.is_empty() {
            text += &format!("--- {name}\n{}", String::from_utf8_lossy(bytes));
        }
    }
    text
}

#[test]
fn a_plain_run_lands_two_tasks() {
    let project = Project::new(&tasks(2), "finish", json!({"gates": {"build": "true"}}));
    let _filters = filtered(&project);

    let text = printed(&project, &["run", "--no-verify"], 0);

    assert_eq!(project.subjects().len(), 2);
    assert_eq!(project.read("Task_1.txt"), "Task 1\n");
    assert_eq!(project.read("Task_2.txt"), "Task 2\n");
    assert_eq!(project.status(), "");
    assert_snapshot!(text, @"
    --- stdout
    [TIME] Starting run [RUN]: my repo (engine command, not verified)
    [TIME] Iteration 1
    [TIME] Task: Task 1 (2 open)
    [TIME] executor started (command)
    [TIME] executor finished in [DURATION]
    [TIME] Committed [ID] agentic-loop: task #1: Task 1
    [TIME] Done: Task 1 (1 so far)
    [TIME] Task: Task 2 (1 open)
    [TIME] executor started (command)
    [TIME] executor finished in [DURATION]
    [TIME] Committed [ID] agentic-loop: task #2: Task 2
    [TIME] Done: Task 2 (2 so far)
    [TIME] build gate passed in [DURATION]

    Finished: reached the cap of 1 iteration
      Tasks   2 tasks done
      Spent   [DURATION], cost not reported by the engine
      Commits git log --stat [ID]..[ID]
      Review  agentic-loop review [RUN]
      Report  agentic-loop report [RUN]
      Log     [REPO]/logs/agentic-loop/[LOG]
    ");
}

#[test]
fn a_verified_run_repairs_one_task_and_gives_up_another() {
    let agent = "if is executor; then touch broken; finish; elif on 'Task 1'; then rm broken; fi";
    let project = verified::gated(&tasks(2), agent, json!({"verify": {"maxRepairs": 1}}));
    let _filters = filtered(&project);

    let text = printed(&project, &["run", "--verify"], 1);

    assert_eq!(project.calls(), ["executor Task 1", "fixer Task 1", "executor Task 2", "fixer Task 2"]);
    assert_eq!(project.git(&["ls-files", "Task_*", "broken"]), "Task_1.txt");
    assert_eq!(project.parked().len(), 1);
    assert_eq!(project.status(), "");
    assert_snapshot!(text, @"
    --- stdout
    [TIME] Starting run [RUN]: my repo (engine command, verified commits)
    [TIME] Iteration 1
    [TIME] test gate passed on the parent in [DURATION]
    [TIME] Task: Task 1 (2 open)
    [TIME] executor started (command)
    [TIME] executor finished in [DURATION]
             | it is broken
    [TIME] test gate failed in [DURATION]
             | it is broken
    [TIME] test gate failed in [DURATION]
    [TIME] test gate passed on the parent in [DURATION]
    [TIME] warning: not landed: the test gate fails
    [TIME] fixer started (command)
    [TIME] fixer finished in [DURATION]
    [TIME] test gate passed in [DURATION]
    [TIME] cannot check which tests ran: the test gate's output is of no known runner; set `gates.report`
    [TIME] Committed [ID] agentic-loop: task #1: Task 1 (green)
    [TIME] Done: Task 1 (1 so far)
    [TIME] Task: Task 2 (1 open)
    [TIME] executor started (command)
    [TIME] executor finished in [DURATION]
             | it is broken
    [TIME] test gate failed in [DURATION]
             | it is broken
    [TIME] test gate failed in [DURATION]
    [TIME] test gate passed on the parent in [DURATION]
    [TIME] warning: not landed: the test gate fails
    [TIME] fixer started (command)
    [TIME] fixer finished in [DURATION]
             | it is broken
    [TIME] test gate failed in [DURATION]
             | it is broken
    [TIME] test gate failed in [DURATION]
             | it is broken
    [TIME] test gate failed in [DURATION]
    [TIME] test gate passed on the parent in [DURATION]
             | it is broken
    [TIME] test gate failed in [DURATION]
    [TIME] Parked unfinished work at refs/agentic-loop/parked/[ID]
               to get the work back: git cherry-pick -n refs/agentic-loop/parked/[ID]
    [TIME] Committed [ID] agentic-loop: blocked: Task 2 (no-change)
    [TIME] Gave up on Task 2: the test gate fails, after 1 repair
    [TIME] test gate passed in the closing check in [DURATION]

    Failed: gave up on 1 task; reached the cap of 1 iteration
      Tasks   1 task done, 1 given up
      Proof   1 green
      Spent   [DURATION], cost not reported by the engine
      Commits git log --stat [ID]..[ID]
      Answer  agentic-loop answer 'Task 2'
      Review  agentic-loop review [RUN]
      Report  agentic-loop report [RUN]
      Log     [REPO]/logs/agentic-loop/[LOG]
      Next    each is marked [b] in BACKLOG.md with the reason
    ");
}

#[test]
fn a_walk_reaches_the_end_of_its_plan() {
    let project = walk::with_plan(&walk::plain_tasks(2), "", json!({"gates": {"test": "true"}}));
    let _filters = filtered(&project);

    let text = printed(&project, &["walk"], 0);

    assert_eq!(project.subjects().len(), 2);
    assert_eq!(project.status(), "");
    assert_snapshot!(text, @"
    --- stdout
    Starting at TASK-001 — Thing 1.
    TASK-001 done — Thing 1. Progress: 1/2.
    TASK-002 done — Thing 2. Progress: 2/2.
    Completed: 2 tasks in this run, 2 of 2 in all; 2 green
    Remaining: 0 tasks
    Next: none. The plan is complete
    Log: docs/work-log.md, and `agentic-loop logs [RUN]`
    ");
}

#[test]
fn a_goal_is_reached() {
    let project = goal::with_roles("", json!({"gates": {"test": "true"}}));
    let _filters = filtered(&project);

    let text = printed(&project, &["goal", "Export", "--check", "test -e Export.txt"], 0);

    assert_eq!(project.files_of("HEAD"), ["Export.txt"]);
    assert!(!project.exists(goal::GOAL));
    assert_snapshot!(text, @r#"
    --- stdout
    [TIME] Starting goal [RUN]: my repo (engine command, verified commits, budget $25.00)
    [TIME] warning: the command engine reports no cost, so the cost cap cannot count its calls
    [TIME] warning: the command engine has no hook for the guard, so nothing stops its destructive actions
    [TIME] test gate passed on the parent in [DURATION]
    [TIME] Task: Export
    [TIME] discoverer started (command)
             | Found the module.
    [TIME] discoverer finished in [DURATION]
    [TIME] planner started (command)
             | ```json [ID]
             | {"criteria":["It works"],"stop":"it works","steps":[{"action":"Write it","scope":["."],"preconditions":"none","expected":"done","validation":"look","rollback":"undo","risk":"low","agent":"executor","optional":false}]}
             | ```
    [TIME] planner finished in [DURATION]
    [TIME] the planner proposes these criteria, now in .agents/goal/GOAL.md:
             - It works
    [TIME] Iteration 1
    [TIME] executor started (command)
             | Wrote Export.txt.
    [TIME] executor finished in [DURATION]
    [TIME] test gate passed in [DURATION]
    [TIME] check gate passed in [DURATION]
    [TIME] verifier started (command)
             | ```json [ID]
             | {"criteria":[{"id":1,"result":"PASS","evidence":"seen"},{"id":2,"result":"PASS","evidence":"seen"},{"id":3,"result":"PASS","evidence":"seen"},{"id":4,"result":"PASS","evidence":"seen"},{"id":5,"result":"PASS","evidence":"seen"},{"id":6,"result":"PASS","evidence":"seen"},{"id":7,"result":"PASS","evidence":"seen"},{"id":8,"result":"PASS","evidence":"seen"},{"id":9,"result":"PASS","evidence":"seen"}]}
             | ```
    [TIME] verifier finished in [DURATION]
    [TIME] verifier: 2 of 2 criteria pass
               PASS: It works — seen
               PASS: `test -e Export.txt` — the loop ran the command, and it succeeded
    [TIME] reviewer started (command)
             | ```json [ID]
             | {"verdict":"approved","findings":[]}
             | ```
    [TIME] reviewer finished in [DURATION]
    [TIME] reviewer: approved
    [TIME] cannot check which tests ran: the test gate's output is of no known runner; set `gates.report`
    [TIME] Committed [ID] agentic-loop: goal: Export (green)
    [TIME] Done: Export (1 so far)
    [TIME] test gate passed in the closing check in [DURATION]

    Finished: the goal is met: Export
      Tasks   1 task done
      Proof   1 green
      Spent   [DURATION], cost not reported by the engine
      Commits git log --stat [ID]..[ID]
      Review  agentic-loop review [RUN]
      Report  agentic-loop report [RUN]
      Log     [REPO]/logs/agentic-loop/[LOG]
    "#);
}

#[test]
fn status_before_and_after_a_run() {
    let project = Project::new(&tasks(2), "finish", json!({}));
    let _filters = filtered(&project);

    let before = printed(&project, &["status"], 0);
    project.run(&["run"]).exits(0);
    let after = printed(&project, &["status"], 0);

    assert_eq!(project.newest_run()["tasksDone"], 2);
    assert_snapshot!(before, @"
    --- stdout
    No runs yet. Start one with `agentic-loop run`.
    ");
    assert_snapshot!(after, @"
    --- stdout
    [RUN]  run    finished     2 tasks done, cost not reported
    In all: 2 tasks landed, 0 dropped, cost not reported by the engine
    ");
}

#[test]
fn help() {
    // Without this variable, the help is wrapped to the terminal of whoever runs the tests.
    let project = Project::empty().with_env("COLUMNS", "110");

    assert_snapshot!(printed(&project, &["--help"], 0), @"
    --- stdout
    Drives coding-agent CLIs overnight: no bad commit, no lost work, no wasted night

    Usage: agentic-loop [OPTIONS] <COMMAND>

    Commands:
      run          Plan tasks into BACKLOG.md, carry them out, check them and commit them
      walk         Take a plan from task to task, verifying and reviewing each, up to the next human gate
      goal         Work in a private repository until a goal's acceptance criteria hold, then commit
      watch        Repeat a task until the agent says that it is done
      import       Add GitHub issues, beads issues or a plan's tasks to the backlog, each once
      status       Show the runs of this repository, newest first
      pause        Let calls in flight finish, and start no more until `resume`
      resume       Carry on after `pause`, or start an interrupted `watch` again
      stop         End a run now; the command that started it carries on from there
      tell         Put an instruction into the next prompt
      logs         Print a run's log [default: the newest]; with --json, its events
      report       Write a page on what a run landed, what needs you, and what it cost
      review       Go through a run's tasks at the terminal: keep, drop, redo or answer each, and then merge
      show         Show a task: what was asked, its grade and evidence, its cost and its diff
      answer       Reopen a blocked task with your answer and its parked draft, or have a landed one changed
      drop         Revert a landed task or withdraw a planned one, and keep it from coming back
      merge        Put the kept tasks of the loop's branch on the one that you have checked out
      init         Write a config for this project and a starter backlog; never overwrites
      doctor       Check git, the config, the backlog, the agents and the gates' programs, without calling a model
      trust        Let agents work in this repository without a config, a question or --yes
      clean        Delete the warm checkouts that runs have kept, and say how much that freed
      completions  Print a completion script for a shell
      man          Print the man page, or write one for each command into a folder
      help         Print this message or the help of the given subcommand(s)

    Options:
      -h, --help     Print help
      -V, --version  Print version

    Global options:
          --config <FILE>    The config file [default: AgenticLoop.config.json under the repository's root]
          --repo-root <DIR>  The repository [default: the one around the current folder]
          --state-dir <DIR>  Where journals are kept [default: .git/agentic-loop]
          --engine <NAME>    claude, opencode, codex, pi, gemini, qwen, command or your own [env: AGENTIC_ENGINE]
          --json             Print only JSON on stdout
      -y, --yes              Answer yes instead of asking
      -q, --quiet            Show only warnings and the summary
      -v, --verbose          Show all output of agents and gates

    Examples:
      agentic-loop run                                  plan and work through BACKLOG.md
      agentic-loop run --jobs 4 --max-cost 20           four agents, at most $20
      agentic-loop status                               from another terminal
      agentic-loop review                               in the morning
      agentic-loop merge                                put the night's branch on yours

    Exit codes:
      0 done   1 failed   2 bad input   3 needs a person   4 a cap cut a goal, focus or watch short
      5 another run has this working tree   130, 143 interrupted
    ");
}

#[test]
fn there_is_no_repository() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    fs::remove_dir_all(project.root.join(".git")).unwrap();
    let _filters = filtered(&project);

    let text = printed(&project, &["run"], 2);

    assert!(project.calls().is_empty());
    assert!(!project.exists(".git"));
    assert_snapshot!(text, @"
    --- stderr
    error: [REPO] is not in a git working tree ([REASON FROM GIT])
    hint: run this inside a repository, pass --repo-root, or make one with `git init`
    ");
}

#[test]
fn there_is_no_commit() {
    let project = Project::empty();
    project.write("BACKLOG.md", tasks(1));
    project.agent("agent", "finish");
    project.configure(json!({}));
    let _filters = filtered(&project);

    let text = printed(&project, &["run"], 2);

    assert!(project.calls().is_empty());
    assert_eq!(project.git(&["rev-list", "--all"]), "");
    assert_snapshot!(text, @"
    --- stderr
    error: the repository has no commit yet
    hint: make the first one: git add -A && git commit --allow-empty -m Start
    ");
}

#[test]
fn a_config_value_is_bad() {
    let project = Project::new(&tasks(1), "finish", json!({"verify": {"maxRepairs": "many"}}));
    let _filters = filtered(&project);

    let text = printed(&project, &["run"], 2);

    assert!(project.calls().is_empty());
    assert_eq!(project.status(), "");
    assert_snapshot!(text, @r#"
    --- stderr
    error: [REPO]/AgenticLoop.config.json: `verify.maxRepairs` cannot be "many"
    hint: write a whole number of 0 or more, without quotes
    "#);
}

#[test]
fn the_agent_is_missing() {
    let project = Project::new(&tasks(1), "finish", json!({"engines": {"command": {"argv": ["no-such-agent"]}}}));
    let _filters = filtered(&project);

    let text = printed(&project, &["run"], 1);

    assert!(project.subjects().is_empty());
    assert_eq!(project.status(), "");
    assert_snapshot!(text, @"
    --- stderr
    error: cannot start `no-such-agent`: no such executable
    hint: put it on PATH (correct `engines.command.argv`, and check that the file is executable), or pass --engine
    ");
}

#[test]
fn diagnostics_name_processes_but_not_their_arguments() {
    let config = json!({"engines": {"command": {"argv": ["agent", "private-argument"]}}});
    let project = Project::new(&tasks(1), "finish", config).with_env("RUST_LOG", "agentic_loop=debug");

    let run = project.run(&["run"]).exits(0).never_says("private-argument");

    assert!(run.stderr.contains("process started"), "{}", run.stderr);
    assert!(run.stderr.contains("process ended"), "{}", run.stderr);
    assert!(!run.stdout.contains("DEBUG"), "{}", run.stdout);
}

#[test]
fn a_malformed_rust_log_does_not_stop_a_run() {
    let project = Project::new(&tasks(1), "finish", json!({})).with_env("RUST_LOG", "agentic_loop=loud");

    project.run(&["run"]).exits(0).says("warning: RUST_LOG is ignored").never_says("DEBUG");

    assert_eq!(project.subjects().len(), 1);
}
