//! Whose change is it, and what git can do to a commit.

use crate::support::{Project, json, tasks};

/// A staged and further edited file, an untracked one, a deleted one and a stash.
pub fn with_user_changes(project: &Project) -> impl Fn() -> [String; 5] {
    for name in ["edited", "deleted", "stashed"] {
        project.write(name, "committed\n");
    }
    project.write(".gitattributes", "edited text\n");
    project.git(&["add", "-A"]);
    project.git(&["commit", "-q", "--amend", "--no-edit"]);
    project.write("stashed", "stashed\n");
    project.git(&["stash", "-q"]);
    project.write("edited", "staged\n");
    project.git(&["add", "edited"]);
    project.write("edited", "unstaged\r\n");
    project.write("new dir/untracked", "mine");
    std::fs::remove_file(project.root.join("deleted")).unwrap();
    || {
        [
            project.status(),
            project.read("edited"),
            project.git(&["show", ":edited"]),
            project.read("new dir/untracked"),
            project.git(&["stash", "list"]),
        ]
    }
}

#[test]
fn the_users_files_stay_out_of_every_commit() {
    for mode in ["--no-verify", "--verify"] {
        for agent in ["finish", "finish; git add -A", "finish; git add -A; git commit -qm Swept"] {
            let project = Project::new(&tasks(2), agent, json!({}));
            let state = with_user_changes(&project);
            let before = state();
            project.run(&["run", mode]).exits(0);
            assert_eq!(state(), before, "{mode} {agent}");
            assert_eq!(project.git(&["diff", "--name-only", "HEAD~2", "HEAD"]), "BACKLOG.md\nTask_1.txt\nTask_2.txt");
        }
    }
}

#[test]
fn a_task_that_needs_a_file_of_the_users_is_parked() {
    for (mode, harm) in [
        ("--no-verify", "echo agent >>edited"),
        ("--verify", "echo agent >>edited"),
        ("--no-verify", "git reset -q --hard; git clean -fdq"),
    ] {
        let project = Project::new(&tasks(2), &format!("if on 'Task 1'; then {harm}; fi; finish"), json!({}));
        let state = with_user_changes(&project);
        let before = state();
        project.run(&["run", mode]).exits(1).says("in which you have uncommitted changes");
        assert_eq!(state(), before, "{mode} {harm}");
        assert_eq!(project.subjects(), ["agentic-loop: blocked: Task 1", "agentic-loop: task #1: Task 2"]);
        assert!(project.read("BACKLOG.md").starts_with("- [b] Task 1"));
        assert!(project.files_of(&project.parked()[0]).contains(&"Task_1.txt".into()));
    }
}

#[test]
fn odd_new_files_and_nested_repositories_are_not_committed() {
    let agent = r#"if on 'Task 1'; then ln -s x link; printf 'a\0' >binary; head -c 600000 /dev/zero | tr '\0' x >large
                   git init -q nested; git -C nested commit -q --allow-empty -m x; touch "$(printf 'odd \377\n*')"; fi; finish"#;
    let project = Project::new(&tasks(2), agent, json!({}));
    let run = project.run(&["run"]).exits(0).says("nested is a git repository");
    assert_eq!(run.stdout.matches("left binary, large, link uncommitted").count(), 1, "{}", run.stdout);
    assert_eq!(project.status(), "?? binary\n?? large\n?? link\n?? nested/");
    let project = Project::new(&tasks(2), &format!("{agent}; git add -A 2>/dev/null"), json!({}));
    project.run(&["run", "--verify"]).exits(0).says("it was moved to");
    assert_eq!((project.status(), project.files_of("HEAD~").len()), (String::new(), 6));
}

#[test]
fn without_auto_commit_a_rollback_spares_earlier_tasks() {
    let agent = "echo \"$AGENTIC_TASK\" >>shared; on 'Task 2' || finish";
    let project = Project::new(&tasks(3), agent, json!({"git": {"autoCommit": false}}));
    project.run(&["run"]).exits(1);
    assert_eq!((project.subjects().len(), project.read("shared")), (0, "Task 1\nTask 3\n".into()));
    assert_eq!(project.status(), " M BACKLOG.md\n?? Task_1.txt\n?? Task_3.txt\n?? shared");
}

#[test]
fn a_refusing_hook_goes_to_the_fixer_and_then_stops_the_run() {
    let project = Project::new(
        &tasks(2),
        "if is fixer; then [ -e $OUT/able ] && rm lint; true; else on 'Task 1' && touch lint; finish; fi",
        json!({}),
    );
    project.hook("pre-commit", "test ! -e lint || { echo 'lint says no'; exit 1; }");
    let run = project.run(&["run", "--json"]).exits(1).says("lint says no");
    assert!(
        run.events("committed").is_empty()
            && project.exists("Task_1.txt")
            && project.out("prompt-fixer").contains("lint says no")
    );
    project.touch_out("able");
    project.run(&["run"]).exits(0);
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1", "agentic-loop: task #2: Task 2"]);
}

#[test]
fn a_signer_that_blocks_and_a_lock_that_is_not_ours_stop_the_run() {
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"timeoutSeconds": 1}}));
    project.program("signer", "sleep 600");
    project.git(&["config", "commit.gpgSign", "true"]);
    project.git(&["config", "gpg.program", "signer"]);
    project.run(&["run"]).exits(1).says("nothing was committed: `git commit` timed out");
    let project = Project::new(&tasks(1), "finish; touch .git/index.lock", json!({}));
    project.run(&["run"]).exits(1).says("index.lock");
    project.run(&["run"]).exits(1).says("index.lock exists");
    assert!(project.exists(".git/index.lock") && project.exists("Task_1.txt") && project.subjects().is_empty());
}

#[test]
fn a_repository_that_is_not_ready_is_refused_before_any_agent() {
    let project = Project::empty();
    project.agent("agent", "finish");
    project.configure(json!({}));
    project.run(&["run"]).exits(2).says("no commit yet");
    project.commit("Start");
    project.write(".git/MERGE_HEAD", project.git(&["rev-parse", "HEAD"]));
    project.run(&["run"]).exits(2).says("git merge --abort");
    project.git(&["merge", "--quit"]);
    std::fs::write(project.outside("home/.gitconfig"), "[user]\nuseConfigOnly = true\n").unwrap();
    project.run(&["run"]).exits(2).says("git config --global user.name");
    project.run(&["run", "--repo-root", "../out"]).exits(2).says("not in a git working tree");
    assert!(project.calls().is_empty());
}

#[test]
fn work_on_another_branch_comes_back() {
    let project = Project::new(&tasks(1), "git checkout -qb side; finish; git add -A; git commit -qm Side", json!({}));
    project.run(&["run"]).exits(0).says("switched branches");
    assert_eq!(
        (project.git(&["branch", "--show-current"]), project.subjects()),
        ("main".into(), vec!["agentic-loop: task #1: Task 1".into()])
    );
}

#[test]
fn files_that_change_kind_are_committed_and_rolled_back() {
    let swap = "rm -r a b; echo file >a; mkdir b; echo inner >b/c; git mv c d";
    for (agent, code, expected) in
        [(format!("{swap}; tick"), 0, "a b/c d"), (format!("once swap && {{ {swap}; }}; true"), 1, "a/x b c")]
    {
        let project = Project::new(&tasks(1), &agent, json!({}));
        ["a/x", "b", "c"].iter().for_each(|path| project.write(path, path));
        project.commit("Files");
        project.run(&["run"]).exits(code);
        assert_eq!(
            (project.git(&["ls-files", "a", "b", "c", "d"]).replace('\n', " "), project.status()),
            (expected.into(), String::new())
        );
    }
}

#[test]
fn an_agent_cannot_drop_or_amend_a_commit() {
    for harm in ["git reset -q --hard HEAD~", "git commit -q --amend -m Theirs"] {
        for end in ["", "once first && { kill -9 $PPID; sleep 600; };"] {
            let project = Project::new(&tasks(1), &format!("once harm && {harm}; {end} finish"), json!({}));
            project.commit("Mine");
            project.run(&["run"]);
            project.run(&["run", "--executor-only"]).exits(0);
            assert_eq!(project.subjects(), ["Mine", "agentic-loop: task #1: Task 1"], "{harm} {end}");
        }
    }
}
