//! What users of the original module rely on: its commit gate, its parameters and its log.

use crate::support::{CONFIG, Config, Project, json, tasks};
use crate::ways::{Way, is_committed};

#[test]
fn a_red_commit_gate_keeps_the_work_uncommitted_and_ends_the_run() {
    let gate = "echo >>$OUT/tries; test -e $OUT/green";
    for (intervals, tries) in
        [(json!({}), 3), (json!({"maxConsecutiveGateFailures": 1}), 1), (json!({"maxConsecutiveGateFailures": 0}), 1)]
    {
        let project = Project::new(
            &tasks(2),
            "is executor && finish; true",
            json!({"git": {"commitGate": gate}, "intervals": intervals}),
        );
        project.run(&["run"]).exits(1).says("`git.commitGate` failed");
        assert_eq!(
            (project.out("tries").len(), project.subjects().len(), project.exists("Task_1.txt")),
            (tries, 0, true)
        );
        project.touch_out("green");
        project.run(&["run"]).exits(0);
        assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1", "agentic-loop: task #2: Task 2"]);
    }
}

#[test]
fn the_fixer_can_satisfy_the_commit_gate() {
    let agent = "if is fixer; then rm junk; else touch junk; finish; fi";
    let project = Project::new(&tasks(4), agent, json!({"git": {"commitGate": "test ! -e junk"}}));
    project.run(&["run"]).exits(0);
    assert_eq!(project.subjects().len(), 4);
    project.assert_every_commit_passes("test ! -e junk");
}

#[test]
fn under_verification_the_commit_gate_is_one_more_gate() {
    for way in Way::ALL {
        let project = way.project("touch junk", "true", json!({"git": {"commitGate": "test ! -e junk"}}));
        way.run(&project).says("the commit gate fails");
        assert!(!is_committed(&project, "junk"));
    }
}

#[test]
fn the_parameters_of_a_wrapper_script_work_even_when_they_are_empty() {
    let project = Project::new(&tasks(1), "finish", json!({}));
    project.sh(&format!("git mv {CONFIG} other.json; git commit -qm Move"));
    let (root, config) = (project.root.display().to_string(), project.root.join("other.json").display().to_string());
    let mut command = project.command(crate::support::BINARY);
    command.current_dir(project.outside("home")).args([
        "run",
        "-Engine",
        "",
        "-RepoRoot",
        &root,
        "-ConfigPath",
        &config,
    ]);
    crate::support::Running::start(command.args(["-BuildConfigs:", "-DryRun:$false"])).finish().exits(0);
    assert_eq!(project.calls(), ["executor Task 1"]);
}

#[test]
fn a_preset_that_the_matrix_lacks_is_built_and_the_log_has_commands_and_exit_codes() {
    let config = json!({"buildMatrix": {"linux": ["debug"]}, "build": {"linuxScript": "build.sh", "linuxTestCommand": "exit 7"},
        "intervals": {"fixBuildFailures": false}});
    let project = Project::new(&tasks(1), "finish", config);
    project.prepare(r#"echo 'echo "$@" >>$OUT/built' >build.sh"#);
    project.run(&["run", "-BuildConfigs", "nightly"]).exits(1).says("has no entry `nightly`");
    assert_eq!(project.out("built"), "--preset nightly --build-dir build\n");
    let log = project.run(&["logs"]).exits(0);
    log.says("test gate [nightly] started: exit 7").says(", with exit code 7").says("[FATAL] Exit code: 1");
}

#[test]
fn the_prompt_parameters_replace_the_task_messages() {
    let agent = "if is planner; then echo '- [ ] One' >BACKLOG.md; else finish; fi";
    for config in Config::ALL {
        let project = config.project("", agent);
        project.run(&["run", "-PlannerPrompt", "- Plan: briefly", "-executorprompt:Work: $fast"]).exits(0);
        assert!(project.out("prompt-planner").contains("- Plan: briefly"));
        assert!(project.out("prompt-executor").contains("Work: $fast"));
    }
}

#[test]
fn refactoring_has_its_own_prompt_or_else_the_planners() {
    for (own, expected) in [("Tidy up", "Tidy up"), ("", "Plan more")] {
        let project = Project::new("", "true", json!({"intervals": {"refactorEveryNIterations": 1}}));
        project.run(&["run", "-PlannerPrompt", "Plan more", "-RefactorPlannerPrompt", own]).exits(0);
        assert!(project.out("prompt-planner").contains(expected), "{}", project.out("prompt-planner"));
    }
}

#[test]
fn on_windows_chooses_the_platforms_matrix_script_and_commands() {
    let build = json!({"windowsTestCommand": "windows-tests", "linuxTestCommand": "linux-tests"});
    let config = json!({"buildMatrix": {"windows": ["msvc"], "linux": ["gcc"]}, "build": build});
    let project = Project::new(&tasks(1), "finish", config);
    let preview = |flags: &[&str]| project.run(&[&["run"], flags, &["-DryRun"]].concat()).exits(0);
    for flags in [&["-OnWindows"][..], &["-OnWindows", "True"], &["-OnWindows", "$true"], &["-OnWindows:1"]] {
        preview(flags).says("$ pwsh ").says("-Configurations msvc").says("windows-tests").never_says("gcc");
    }
    for flags in [&[][..], &["-OnWindows", "False"], &["-OnWindows:$false"]] {
        preview(flags).says("--preset gcc").says("linux-tests").never_says("msvc");
    }
}
