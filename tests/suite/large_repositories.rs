//! Long histories and large diffs.

use std::fmt::Write as _;

use crate::morning::VERIFIED;
use crate::support::{BINARY, Project, Value, json, tasks};

const SEARCHED: &str = ".git/agentic-loop-tree/searched";

/// Adds commits of a person's to `main`, a second apart.
fn lengthen_history(project: &Project, commits: usize) {
    let mut stream = String::new();
    for number in 0..commits {
        let from = if number == 0 { "from HEAD^0\n" } else { "" };
        let time = 1_500_000_000 + number;
        writeln!(stream, "commit refs/heads/long\ncommitter B <b@example.com> {time} +0000\ndata 5\nWork\n{from}")
            .unwrap();
    }
    project.write(".git/stream", stream);
    project.sh("git fast-import --quiet <.git/stream; git merge -q --ff-only long; git branch -qd long");
}

/// What the commands say of two tasks that only the history knows.
fn findings(project: &Project) -> Vec<Value> {
    let show = |name| {
        let shown = project.run(&["show", name, "--json"]);
        if shown.code == Some(0) { shown.json() } else { Value::Null }
    };
    vec![show("Task 1"), show("Task 2")]
}

/// Returns the states of the tasks.
#[track_caller]
fn assert_same_without_the_notes(project: &Project) -> Vec<Value> {
    let found = findings(project);
    project.sh(&format!("mv {SEARCHED} $OUT/searched"));
    assert_eq!(findings(project), found);
    project.sh(&format!("rm -rf {SEARCHED}; mv $OUT/searched {SEARCHED}"));
    found.iter().map(|task| task["state"].clone()).collect()
}

fn two_tasks_on_a_long_history() -> Project {
    let project = Project::new(&tasks(2), "finish", json!({"gates": {"test": "true"}}));
    lengthen_history(&project, 150);
    project.run(&VERIFIED).exits(0);
    project.sh("rm -r .git/agentic-loop; git tag night");
    project
}

#[test]
fn what_was_searched_before_changes_no_answer_when_the_history_is_rewritten() {
    let project = two_tasks_on_a_long_history();
    let both = [json!("done"), json!("done")];
    assert_eq!(findings(&project).len(), 2);
    assert_eq!(assert_same_without_the_notes(&project), both);

    project.sh("git rebase -q --onto HEAD~20 HEAD~2");
    assert_eq!(assert_same_without_the_notes(&project), both);

    project.sh("git reset -q --hard HEAD~1");
    assert_ne!(assert_same_without_the_notes(&project), both);

    // A force-push brings the tasks on other ancestors, and the noted commits are gone.
    project.sh("git reset -q --hard night~140; git cherry-pick night~1 night; git tag -d night
        git reflog expire --expire=now --all; git gc -q --prune=now");
    assert_eq!(assert_same_without_the_notes(&project), both);

    project.sh(&format!("for file in {SEARCHED}/*; do echo damaged >$file; done"));
    assert_eq!(assert_same_without_the_notes(&project), both);
}

#[test]
fn tasks_beyond_the_end_of_a_shallow_or_replaced_history_are_found_once_it_is_whole() {
    let project = two_tasks_on_a_long_history();
    lengthen_history(&project, 150);
    let whole = findings(&project);
    for (cut, mend) in [
        ("git rev-parse HEAD~120 >.git/shallow", "rm .git/shallow"),
        ("git replace --graft HEAD~120", "git replace -d $(git replace -l)"),
    ] {
        project.sh(cut);
        assert_ne!(findings(&project), whole);
        project.sh(mend);
        assert_eq!(findings(&project), whole);
    }
}

#[test]
fn the_history_before_the_loops_first_commit_is_read_only_once() {
    let project = two_tasks_on_a_long_history();
    project.write("plan.md", "- [ ] Imported\n");
    let use_the_commands = || {
        project.run(&["show", "Task 1"]).exits(0);
        project.run(&["import", "plan.md", "--dry-run"]).exits(0);
        project.run(&["run", "--verify", "--executor-only"]).exits(0);
        project.run(&["report"]).exits(0);
    };
    use_the_commands();
    // Whatever walks as far as the first commit now fails.
    project.sh("rm .git/objects/$(git rev-list --max-parents=0 HEAD | sed 's|..|&/|'); ! git rev-list HEAD");
    use_the_commands();
}

/// The most memory that the command or any program that it starts has held.
fn peak_memory(project: &Project, args: &str) -> u64 {
    let measure = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); \
        print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
    project.sh(&format!("python3 -c '{measure}' '{BINARY}' {args}")).parse().unwrap()
}

#[test]
fn a_diff_ten_times_as_large_takes_no_more_memory() {
    let [small, large] = [5, 50].map(|megabytes| {
        let agent = format!("yes 'a line of a generated file' | head -c {megabytes}000000 >big.txt; finish; git add -A; git commit -qm Big");
        let project = Project::new(&tasks(1), &agent, json!({}));
        project.use_system_python();
        project.run(&["run"]).exits(0);
        project.run(&["show", "Task 1"]).exits(0).says("over 2 MiB").says("+Task 1");
        ["show 'Task 1'", "report"].map(|args| peak_memory(&project, args))
    });
    for (small, large) in small.into_iter().zip(large) {
        assert!(large < small * 5 / 4, "{large} against {small}");
    }
}

#[test]
fn a_file_that_is_too_large_in_one_commit_is_named_there_and_shown_in_the_others() {
    let agent =
        "echo small >a.txt; git add a.txt; git commit -qm Small; seq 500000 >a.txt; git commit -qam Large; tick";
    let project = Project::new(&tasks(1), agent, json!({}));
    project.run(&["run"]).exits(0);
    let path = project.run(&["report"]).exits(0).stdout;
    let page = std::fs::read_to_string(path.trim_end()).unwrap();
    for part in [">+small<", "</code> Large<", "a.txt\n(over 2 MiB"] {
        assert!(page.contains(part), "no {part:?}");
    }
}
