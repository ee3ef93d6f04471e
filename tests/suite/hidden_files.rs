//! Files that `git status` does not show: ignored ones, and edits that git was told to overlook.

use crate::support::{CONFIG, Project, json, tasks};
use crate::walk::{PLAN, count, with_plan};

fn ignoring(patterns: &str, agent: &str, gate: &str) -> Project {
    let project =
        Project::new(&tasks(2), &format!("is fixer && exit; {agent}; finish"), json!({"gates": {"test": gate}}));
    project.write(".gitignore", patterns);
    project.git(&["add", "-A"]);
    project.git(&["commit", "-q", "--amend", "--no-edit"]);
    project
}

#[test]
fn an_ignored_backlog_or_plan_is_marked_by_a_worktree_that_has_nothing_to_commit() {
    for (first, code, left) in [
        ("tick; echo 'NO CHANGE: it is there'; exit", 0, ""),
        ("mark b; exit", 0, "- [b] Task 1"),
        ("touch red", 1, "- [b] Task 1"),
    ] {
        let project = ignoring("BACKLOG.md\n", &format!("on 'Task 1' && {{ {first}; }}"), "! test -e red");
        project.git(&["rm", "-q", "--cached", "BACKLOG.md"]);
        project.commit("Untrack");
        project.run(&["run", "--jobs", "2", "--max-tasks", "9"]).exits(code);
        assert_eq!(project.read("BACKLOG.md").lines().next().unwrap_or_default(), left, "{first}");
        assert_eq!((project.exists("Task_2.txt"), count(&project, "executor")), (true, 2), "{first}");
    }
    let project = with_plan("", "is executor && echo 'NO CHANGE: it is there' && exit", json!({}));
    project.git(&["rm", "-q", PLAN]);
    project.write(".gitignore", "docs/\n");
    project.commit("Ignore");
    project.write(PLAN, "- [ ] Look\n");
    project.run(&["walk", "--parallel-implementers"]).exits(0);
    assert_eq!(project.read(PLAN), "- [x] Look\n");
}

#[test]
fn a_landing_overwrites_no_ignored_file_or_folder() {
    for (pattern, mine, harm) in [
        ("data/", "data/in/mine", "ln -s elsewhere data"),
        ("data", "data", "mkdir data; touch data/new; git add -f data"),
        ("data", "data", "touch data; git add -f data"),
    ] {
        let project = ignoring(pattern, &format!("on 'Task 1' && {{ {harm}; }}"), "true");
        project.write(mine, "mine");
        project.run(&["run", "--jobs", "2"]).exits(1).says("it needs data");
        assert_eq!((project.read(mine), project.exists("Task_2.txt")), ("mine".into(), true), "{harm}");
    }
}

#[test]
fn shelved_work_overwrites_no_ignored_folder_either() {
    let project = ignoring("data/", "on 'Task 1' && once link && { ln -s elsewhere data; hang; }", "true").in_place();
    project.write("data/mine", "mine");
    project.start_until_hanging(&["run", "--jobs", "2", "--max-tasks", "1"]).kill();
    project.run(&["run", "--verify"]).exits(0).says("it would overwrite data");
    assert_eq!((project.read("data/mine"), project.subjects().len()), ("mine".into(), 2));
}

#[test]
fn a_landing_overwrites_no_edit_that_git_overlooks() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let project = ignoring("", "if on 'Task 1'; then echo agent >>edited; else echo agent >>plain; fi", "true");
        ["edited", "plain"].iter().for_each(|path| project.write(path, "shared\n"));
        project.commit("Settings");
        project.git(&["update-index", flag, "edited", "plain"]);
        project.write("edited", "mine\n");
        project.run(&["run", "--jobs", "2"]).exits(1).says("it needs edited");
        assert_eq!([project.read("edited"), project.read("plain")], ["mine\n", "shared\nagent\n"], "{flag}");
    }
}

#[test]
fn what_a_failed_attempt_hid_goes_with_it() {
    for mode in ["--verify", "--jobs=2"] {
        let project = ignoring(
            "",
            "on 'Task 1' && { echo deps/ >.gitignore; mkdir deps; touch deps/red; }",
            "! test -e Task_1.txt",
        );
        project.run(&["run", mode]).exits(1);
        assert_eq!(project.git(&["log", "--format=%s", "--", "deps"]), "", "{mode}");
        assert!(!project.exists("deps") && project.exists("Task_2.txt"), "{mode}");
        assert!(project.parked().iter().any(|reference| project.files_of(reference).contains(&"deps/red".into())));
    }
}

#[test]
fn the_users_ignored_files_stay_theirs_when_an_agent_rewrites_the_rules() {
    let rewrite = "on 'Task 1' && { echo dist/ >.gitignore; echo new >data/new; }";
    for (mode, then, gate, code) in [
        ("--verify", "true", "true", 0),
        ("--no-verify", "git add -A; git commit -qm Swept", "true", 0),
        ("--verify", "true", "! test -e Task_1.txt", 1),
    ] {
        let project = ignoring(".env\ndata/\n", &format!("{rewrite} && {{ {then}; }}"), gate).in_place();
        [".env", "data/old"].iter().for_each(|path| project.write(path, "mine"));
        let run = project.run(&["run", mode]).exits(code);
        assert_eq!(run.text().contains("git no longer ignores your .env, data/old"), code == 0, "{}", run.text());
        assert_eq!([project.read(".env"), project.read("data/old")], ["mine", "mine"]);
        assert_eq!(project.git(&["log", "--all", "--format=%s", "--", ".env", "data/old"]), "", "{mode} {then}");
        assert_eq!(project.git(&["ls-files", "data"]), if code == 0 { "data/new" } else { "" });
    }
}

#[test]
fn a_file_that_was_committed_before_its_attributes_is_no_change() {
    for mode in ["--verify", "--jobs=2"] {
        let project = ignoring("", "touch sub/old.bat; on 'Task 2' && echo more >>sub/other.bat", "true");
        ["sub/old.bat", "sub/other.bat"].iter().for_each(|path| project.write(path, "a\r\n"));
        project.commit("Scripts");
        project.write("sub/.gitattributes", "*.bat text eol=crlf\n");
        project.git(&["add", "sub/.gitattributes"]);
        project.git(&["commit", "-qm", "Attributes"]);
        project.run(&["run", mode]).exits(0).never_says("you have uncommitted");
        assert_eq!(project.git(&["diff", "--name-only", "HEAD~2", "HEAD", "sub"]), "sub/other.bat", "{mode}");
    }
}

#[test]
fn a_hook_that_needs_an_ignored_file_blames_no_task() {
    let project = ignoring("node_modules/", "true", "true");
    project.write("node_modules/lint", "");
    project.hook("pre-commit", "cat node_modules/lint");
    project.write("mine", "");
    project.run(&["run", "--verify"]).exits(3).says("it passes with your").says("parallel.setup");
    assert_eq!(project.read("BACKLOG.md"), tasks(2));
    project.configure(json!({"parallel": {"copy": ["node_modules"]}}));
    project.run(&["run", "--verify"]).exits(0);
    assert_eq!(project.subjects().len(), 2);
}

#[test]
fn an_ignored_config_is_put_back_when_an_agent_rewrites_it() {
    let project = Project::new(&tasks(1), "echo '{}' >AgenticLoop.config.json; finish", json!({})).in_place();
    project.git(&["rm", "-q", "--cached", CONFIG]);
    project.write(".gitignore", CONFIG);
    project.commit("Ignore the config");
    let config = project.read(CONFIG);
    project.run(&["run", "--verify"]).exits(1).says(CONFIG);
    assert_eq!((project.read(CONFIG), project.exists("Task_1.txt")), (config, false));
}

#[test]
fn results_in_an_ignored_folder_are_kept_and_named_whatever_their_size_or_number() {
    // The second task changes a manifest, so that the set-up runs again before the third.
    let agent = "on 'Task 1' && { mkdir out many; head -c 1300000 /dev/zero >out/result; (cd many; touch $(seq 150)); }
        on 'Task 2' && touch package.json; finish";
    let config = json!({"parallel": {"setup": "true"}, "git": {"branch": "night"}});
    let project = Project::new(&tasks(3), agent, config);
    project.prepare("printf 'out/\\nmany/\\n' >.gitignore; mkdir out; echo old >out/result");
    project.run(&["run"]).exits(0).says("agents or hooks wrote many/1");
    assert_eq!(project.sh("cat .git/agentic-loop-tree/kept/*/out/result | wc -c"), "1300000");
    assert_eq!(project.sh("ls .git/agentic-loop-tree/kept/*/many | wc -l"), "150");
}
