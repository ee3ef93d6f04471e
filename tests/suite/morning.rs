//! `show`, transcripts, `answer`, and the totals.

use crate::real_clis::{self, Cli};
use crate::support::{Project, Value, json, tasks};
use crate::ways::Way;

pub const VERIFIED: [&str; 3] = ["run", "--executor-only", "--verify"];
pub const NIGHT: [&str; 4] = ["run", "--executor-only", "--branch", "night"];

/// Asks about `Task 1` until it is answered, and notes what it finds of its draft then.
pub const ASKER: &str = r#"if on "Task 1"; then
    case $prompt in
    *semicolons*) cat draft.txt >$OUT/draft-seen ;;
    *) echo half >draft.txt; echo "QUESTION: Which separator?"; exit ;;
    esac
fi
finish"#;

pub fn shown(project: &Project, task: &str) -> Value {
    project.run(&["show", task, "--json"]).exits(0).json()
}

/// Everything about the user's checkout that git can tell.
pub fn checkout(project: &Project) -> String {
    project.sh("git symbolic-ref HEAD; git rev-parse HEAD; git status --porcelain; git diff HEAD")
}

/// A project whose agent is `claude`, and costs 50 cents a call.
fn with_costs(backlog: &str, script: &str, mut config: Value) -> Project {
    config["engine"] = "claude".into();
    let project = Project::new(backlog, "", config);
    project.agent("claude", &format!("{script}\nclaude_result 0.5"));
    project
}

#[test]
fn a_task_is_found_by_commit_id_or_part_of_its_title_and_otherwise_the_choices_are_listed() {
    let backlog = "- [ ] API-7 Export notes\n  As CSV.\n- [ ] Sort\n- [ ] Sort by date\n";
    let project = Project::new(backlog, "finish", json!({"gates": {"test": "true"}}));
    project.run(&VERIFIED).exits(0);
    let commit = project.git(&["rev-parse", "HEAD~2"]);
    for name in [&commit, &commit[..7], "HEAD~2", "api-7", "EXPORT no"] {
        assert_eq!(shown(&project, name)["commit"], commit, "{name}");
    }
    assert_eq!(shown(&project, "sort")["title"], "Sort");
    project.run(&["show", "sor"]).exits(2).says("several tasks").says("Sort by date").never_says("Export");
    project.run(&["show", "nothing"]).exits(2).says("no task fits").says("Export notes");
    project.run(&["show", "export"]).exits(0).says("As CSV.").says("green").says("+API-7 Export notes");

    // A new clone has only the history.
    project.sh("rm -r .git/agentic-loop");
    let task = shown(&project, "api-7");
    assert_eq!((&task["state"], &task["proof"]["grade"]), (&json!("done"), &json!("green")));
    assert_eq!(task["asked"], "- [ ] API-7 Export notes\n  As CSV.");
}

#[test]
fn a_transcript_has_every_step_and_no_secret() {
    let script = r#"finish
        echo '{"type":"assistant","session_id":"s-1","message":{"id":"m","content":[{"type":"tool_use","name":"Bash","input":{"command":"echo '$MY_TOKEN'"}}]}}'
        echo '{"type":"user","message":{"content":[{"type":"tool_result","content":[{"type":"text","text":"it is \u001b[2J'$MY_TOKEN'"}]}]}}'"#;
    let project = with_costs(&tasks(1), script, json!({})).with_env("MY_TOKEN", "k3y-8f2a91c07d5e4b36");
    let finished = project.run(&[&VERIFIED[..], &["--json"]].concat()).exits(0).events("agent-finished").remove(0);
    assert_eq!(finished["session"], "s-1");
    let stored = std::fs::read_to_string(finished["transcript"].as_str().unwrap()).unwrap();
    assert!(stored.contains("it is") && !stored.contains("k3y-"), "{stored}");

    let page = project.run(&["show", "Task 1", "--transcript"]).exits(0);
    page.says("- [ ] Task 1")
        .says("--- tool call: Bash\n    command: echo")
        .says("--- result\n    it is")
        .never_says("\x1b");
    let task = shown(&project, "Task 1");
    assert_eq!(task["costUsd"], 0.5);
    assert_eq!(task["calls"][0]["prompt"], project.out("prompt-executor").trim_end());
    assert_eq!(task["calls"][0]["reply"], "Done.");
}

#[test]
fn transcripts_keep_to_the_size_of_the_log_and_go_with_their_run() {
    let config = json!({"logging": {"maxMegabytes": 1, "keepRuns": 1}});
    let project = Project::new(
        &tasks(6),
        "finish; yes 0123456789012345678901234567890123456789 | head -20000; echo The end",
        config,
    );
    project.run(&[&VERIFIED[..], &["-q"]].concat()).exits(0);
    let bytes: u64 = project.sh("cat .git/agentic-loop/runs/*/transcripts/* | wc -c").trim().parse().unwrap();
    assert!(bytes <= 1 << 20, "{bytes}");
    project.run(&["show", "Task 6", "--transcript"]).exits(0).says("the transcript is full").says("The end");
    project.run(&["show", "Task 1", "--transcript"]).exits(0).says("no longer kept");
    project.run(&VERIFIED).exits(0);
    assert_eq!(project.sh("find .git/agentic-loop -path '*transcripts*'"), "");
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn every_real_cli_gives_its_tool_calls_and_results() {
    for cli in [Cli::Claude, Cli::Opencode1, Cli::Opencode2, Cli::Codex, Cli::Pi] {
        let project = real_clis::with_tasks(real_clis::project(cli, json!({})), &["a.c"]);
        let command = "echo $((6000 + 789)); echo 'int a;' >a.c; echo '- [x] Write a.c' >BACKLOG.md";
        let script = json!([{"match": "Carry out the task", "turns": [{"shell": command}, {"say": "Done."}]}]);
        real_clis::run(&project, script, "", &VERIFIED).exits(0);
        let task = project.run(&["show", "a.c", "--transcript", "--json"]).exits(0).json();
        let call = &task["calls"][0];
        let has = |kind: &str, words: &str| {
            let entries = call["entries"].as_array().unwrap();
            entries.iter().any(|entry| entry["kind"] == kind && entry["text"].as_str().unwrap().contains(words))
        };
        assert!(has("tool-call", "6000 + 789"), "{call}");
        assert!(has("tool-result", "6789"), "{call}");
        assert!(call["session"].is_string(), "{call}");
    }
}

#[test]
fn an_answer_reopens_the_task_with_its_draft_whose_ref_goes_when_it_lands() {
    let unverified = ["run", "--executor-only"];
    for args in [&unverified[..], &VERIFIED, &["run", "--executor-only", "--jobs=2"], &NIGHT] {
        let project = Project::new(&tasks(2), ASKER, json!({}));
        let before = checkout(&project);
        let branch = if args.contains(&"night") { "--branch night " } else { "" };
        project.run(args).exits(0).says(&format!("Answer  agentic-loop answer {branch}'Task 1'"));
        project.run(&["show", "Task 1"]).exits(0).says("Question  Which separator?").says("+half");
        project.run(&["answer", "Task 2"]).exits(2).says("waits for no answer");
        project.run(&["answer", "Task 1", "Use commas"]).exits(0).says("with its draft");
        if args == NIGHT {
            // A second thought takes the place of the first.
            project.run(&["answer", "Task 1", "Use semicolons"]).exits(0).says("run --branch night");
            assert_eq!(shown(&project, "Task 1")["state"], "answered");
        } else {
            project.write("BACKLOG.md", project.read("BACKLOG.md").replace("commas", "semicolons"));
        }
        assert_eq!(project.parked().len(), 1);

        project.run(args).exits(0);
        assert_eq!(project.out("draft-seen"), "half\n", "{args:?}");
        assert!(project.out("prompt-executor").contains("Asked: Which separator?\n  Answer: Use semicolons"));
        assert_eq!(
            project.files_of(if args == NIGHT { "night" } else { "main" }),
            ["BACKLOG.md", "Task_1.txt", "draft.txt"]
        );
        assert_eq!(project.parked(), [""; 0]);
        assert_eq!(shown(&project, "Task 1")["calls"].as_array().unwrap().len(), 2);
        assert_eq!(checkout(&project) == before, args == NIGHT);
    }
}

#[test]
fn an_answer_reaches_a_run_that_is_going() {
    for args in [&VERIFIED[..], &NIGHT] {
        let script = format!("if on 'Task 2'; then touch $OUT/hanging; await go; fi\n{ASKER}");
        let project = Project::new(&tasks(2), &script, json!({}));
        let run = project.start_until_hanging(args);
        project.run(&["answer", "Task 1", "Use semicolons"]).exits(0).says("when a worker is free");
        project.touch_out("go");
        run.finish().exits(0).says("Tasks   2 tasks done\n").never_says("Answer  ").never_says("edited other tasks");
        assert_eq!(project.out("draft-seen"), "half\n");
        assert_eq!(project.parked(), [""; 0]);
    }
}

#[test]
fn a_draft_that_no_longer_fits_is_named_and_leaves_the_files_alone() {
    let project = Project::new(&tasks(1), ASKER, json!({}));
    project.run(&VERIFIED).exits(0);
    project.write("draft.txt", b"\0mine\n");
    project.commit("Write it otherwise");
    project.run(&["answer", "1", "Use semicolons"]).exits(0);
    project.run(&VERIFIED).exits(0).says("no longer fits");
    assert_eq!(project.read("draft.txt"), "\0mine\n");
    assert!(project.out("prompt-executor").contains("You can read it with `git show "));
}

#[test]
fn a_walk_and_a_goal_go_on_from_an_answer_which_their_judges_see_too() {
    for way in [Way::WalkInPlace, Way::WalkInPrivate, Way::Goal] {
        for branch in [&[][..], &["--branch", "night"]] {
            let asks = r#"echo half >draft.txt; echo "QUESTION: Which separator?""#;
            let project = way.project(asks, "cat draft.txt >$OUT/draft-seen", json!({}));
            let (name, again) = if way == Way::Goal { ("Task 1", &["goal"][..]) } else { ("TASK-001", way.args()) };
            project.run(&[way.args(), branch].concat()).exits(3).says("agentic-loop answer");
            assert_eq!(shown(&project, name)["state"], "blocked", "{way:?}");
            project.run(&["answer", name, "Use semicolons"]).exits(0);
            project.run(&[again, branch].concat()).exits(0);
            assert_eq!(project.out("draft-seen"), "half\n", "{way:?}");
            assert!(project.out("repair-prompt").contains("Use semicolons"));
            assert!(project.out("prompt-verifier").contains("Use semicolons"));
            assert_eq!(project.parked(), [""; 0]);
            assert_eq!(shown(&project, name)["state"], "done");
        }
    }
}

#[test]
fn the_commands_that_are_offered_can_be_pasted_whatever_the_title() {
    let title = r#"-x it's "$(touch $OUT/ran)" `touch $OUT/ran`; a|b"#;
    let project = Project::new(&format!("- [ ] {title}\n"), "echo 'QUESTION: Why?'", json!({}));
    project.program("agentic-loop", &format!("exec '{}' \"$@\"", crate::support::BINARY));
    let summary = project.run(&VERIFIED).exits(0).text();
    let command = summary.lines().find_map(|line| line.trim().strip_prefix("Answer  ")).unwrap();
    project.run(&["report", "-o", project.outside("out/report.md").to_str().unwrap()]).exits(0);
    assert!(project.out("report.md").contains(command));
    assert!(project.sh(command).starts_with("Reopened"));
    assert!(project.read("BACKLOG.md").starts_with("- [ ] -x"));
    assert!(!project.has_out("ran"));
}

#[test]
fn status_totals_all_nights_even_those_whose_journals_are_gone() {
    let project = with_costs(&tasks(3), "finish", json!({"logging": {"keepRuns": 1}}));
    project.run(&[&VERIFIED[..], &["--max-tasks=2"]].concat()).exits(0);
    project.run(&VERIFIED).exits(0);
    let night = project.newest_run();
    project.run(&["drop", "Task 1"]).exits(0);
    let status = project.run(&["status", "--json"]).exits(0).json();
    assert_eq!(status["runs"], json!([night]));
    let totals =
        json!({"costUsd": 1.5, "tasksDone": 3, "tasksUnchanged": 0, "tasksDropped": 1, "costPerTaskKeptUsd": 0.75});
    assert_eq!(status["totals"], totals);
    project.run(&["status"]).exits(0).says("In all: 3 tasks landed, 1 dropped, $1.50, $0.75 for each task kept");
}
