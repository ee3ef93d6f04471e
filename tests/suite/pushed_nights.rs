//! Nights with `--pr` beside people who push, rewrite, merge and answer.

use crate::own_branch::add_task;
use crate::pull_request::{FIRST_BRANCH, night, on_day, on_remote, project, push_of_another};
use crate::support::github::{GitHub, clone_afresh, comment, issue};
use crate::support::{BINARY, CLOCK, Project, Running, json, tasks, until};

const ASKS: &str = "grep -q 'Answer:' $OUT/prompt-executor || { on Ask && echo 'QUESTION: Which?' && exit; }; finish";

/// Runs `script` in a teammate's new clone.
pub fn as_teammate(project: &Project, script: &str) -> String {
    project.sh(&format!("rm -rf $OUT/other; git clone -q $OUT/github/remote.git $OUT/other; cd $OUT/other; {script}"))
}

pub fn mark_merged(github: &GitHub, head: &str) {
    github.change(|state| {
        let pull = state["pulls"].as_array_mut().unwrap().last_mut().unwrap();
        (pull["state"], pull["merged_at"]) = ("closed".into(), "2030-01-01T00:00:00Z".into());
        pull["head"]["sha"] = head.into();
    });
}

fn squash(project: &Project, github: &GitHub, branch: &str) {
    let head = github.head();
    as_teammate(project, &format!("git merge -q --squash origin/{branch}; git commit -qm 'The night'; git push -q"));
    mark_merged(github, &head);
}

fn files_on_remote(project: &Project, branch: &str) -> String {
    on_remote(project, &format!("ls-tree --name-only {branch} | grep txt | xargs"))
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn it_follows_the_remotes_base_and_never_the_users_unpushed_commits() {
    let (project, _github) = project(&tasks(1), "finish", json!({}), json!({}));
    project.sh("touch private.txt; git add -A; git commit -qm Private");
    as_teammate(&project, "touch first.txt; git add -A; git commit -qm First; git push -q");
    night(&project, 1).exits(0);
    as_teammate(&project, "touch second.txt; git add -A; git commit -qm Second; git push -q");
    night(&project, 2).exits(0);
    assert_eq!(files_on_remote(&project, FIRST_BRANCH), "Task_1.txt first.txt second.txt");
    let private = project.git(&["rev-parse", "main"]);
    assert!(!on_remote(&project, "rev-list --all").contains(&private));
    project.run(&["merge"]).exits(3).says("https://github.localhost/acme/notes/pull/1");
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_squashed_branch_is_replaced_and_its_issue_is_not_done_again_in_a_new_clone() {
    for (name, pattern) in [("night", "night"), (FIRST_BRANCH, "agentic-loop/{date}")] {
        let (project, github) = project("", "finish", json!({}), json!({"issues": [issue(1, "One", "")]}));
        let args = ["run", "--pr", "--executor-only", "--branch", pattern];
        project.run(&["import", "--github"]).exits(0);
        on_day(&project, 1, &args).exits(0);
        squash(&project, &github, name);
        clone_afresh(&project);
        project.run(&["import", "--github"]).exits(0).says("Added 0 tasks");
        add_task(&project, "Two");
        on_day(&project, 2, &args).exits(0).says("opened https://");
        assert_eq!(on_remote(&project, &format!("log --format=%s {}", github.head())), "Two\nThe night\nStart");
        assert_eq!(project.calls(), ["executor One", "executor Two"]);
        assert_eq!(on_remote(&project, "for-each-ref refs/agentic-loop-records | wc -l"), "1");
    }
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_commit_that_a_person_removes_stays_out_before_a_night_and_during_one() {
    let remove = format!("git switch -q {FIRST_BRANCH}; git reset -q --hard HEAD~; git push -qf");
    for is_new_clone in [false, true] {
        let (project, github) = project(&tasks(2), "finish", json!({}), json!({}));
        night(&project, 1).exits(0);
        as_teammate(&project, &remove);
        if is_new_clone {
            clone_afresh(&project);
        }
        add_task(&project, "Next");
        night(&project, 2).exits(0).says("counts as dropped: \"Task 2\"");
        assert_eq!(
            (files_on_remote(&project, &github.head()).as_str(), project.calls().len()),
            ("Next.txt Task_1.txt", 3)
        );
    }
    let (project, github) =
        project(&tasks(2), "on Next && touch $OUT/hanging && await go; finish", json!({}), json!({}));
    night(&project, 1).exits(0);
    add_task(&project, "Next");
    let running = project.start_until_hanging(&["run", "--pr", "--executor-only"]);
    as_teammate(&project, &remove);
    project.touch_out("go");
    running.finish().exits(0);
    assert_eq!((files_on_remote(&project, &github.head()).as_str(), project.calls().len()), ("Next.txt Task_1.txt", 3));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_red_merge_with_what_others_pushed_is_mended_or_not_pushed() {
    let gate = "test ! -e theirs.txt || test ! -e Second.txt || test -e fix.txt";
    for (fixer, code, files) in
        [("touch fix.txt", 0, "First.txt Second.txt fix.txt theirs.txt"), ("true", 3, "First.txt theirs.txt")]
    {
        let agent =
            format!("is fixer && {fixer} && exit; on Second && {}; finish", push_of_another("touch theirs.txt"));
        let (project, github) = project("- [ ] First\n", &agent, json!({"gates": {"test": gate}}), json!({}));
        night(&project, 1).exits(0);
        add_task(&project, "Second");
        night(&project, 2).exits(code);
        assert_eq!(files_on_remote(&project, &github.head()), files);
    }
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn work_is_pushed_as_it_lands_but_not_each_time_and_survives_its_machine() {
    let pushed = format!("git --git-dir $OUT/github/remote.git rev-parse -q --verify {FIRST_BRANCH}");
    let agent = format!(
        "on 'Task 2' && until {pushed}; do sleep 0.05; done; on 'Task 4' && once first && sleep 2 && hang; finish"
    );
    let (project, _github) = project(&tasks(4), &agent, json!({}), json!({}));
    let running = Running::start(project.command(BINARY).env(CLOCK, "2030-01-01T22:00:00Z").args([
        "run",
        "--pr",
        "--executor-only",
    ]));
    until("it hangs", || project.has_out("hanging"));
    running.kill();
    until("its processes have ended", || project.processes().is_empty());
    assert_eq!(files_on_remote(&project, FIRST_BRANCH), "Task_1.txt");
    clone_afresh(&project);
    night(&project, 2).exits(0).says("opened https://");
    assert_eq!(project.calls().iter().filter(|call| *call == "executor Task 1").count(), 1);
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_night_elsewhere_is_answered_by_a_reply_or_in_any_clone() {
    for (backlog, is_reply) in
        [("- [ ] One\n- [ ] Ask\n", true), ("- [ ] One\n- [ ] Ask\n", false), ("- [ ] Ask\n", false)]
    {
        let (project, github) = project(backlog, ASKS, json!({}), json!({}));
        night(&project, 1).exits(0);
        if is_reply {
            github.add("comments", comment(1, "reader", "Ask: a stranger's"));
            github.add("comments", comment(2, "writer", "> Which?\n\nThe blue one"));
        } else {
            let flag = if backlog.contains("One") { format!("--branch {FIRST_BRANCH}") } else { String::new() };
            as_teammate(&project, &format!("'{BINARY}' answer {flag} Ask 'The blue one' | grep 'pushed to origin'"));
        }
        for day in [2, 3] {
            clone_afresh(&project);
            night(&project, day).exits(0);
        }
        let prompt = project.out("prompt-executor");
        assert!(prompt.contains("The blue one") && !prompt.contains("stranger"), "{prompt}");
        assert_eq!(project.calls().len(), backlog.lines().count() + 1);
        assert!(files_on_remote(&project, &github.head()).contains("Ask.txt"));
    }
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_plan_shows_in_the_pull_request_and_in_another_clone_counts_as_from_github() {
    let agent = "is planner && printf -- '- [ ] Needless\\n- [ ] One\\n- [ ] Two\\n' >>BACKLOG.md && exit
                 on Needless && tick && echo 'NO CHANGE: it is so' && exit; finish";
    let mut project = Project::new("", agent, json!({}));
    let github = GitHub::serve(&mut project, json!({}));
    on_day(&project, 1, &["run", "--pr", "--max-tasks=2"]).exits(0);
    let body = github.body();
    assert!(body.contains("### Needed no change\n\n- Needless\n\n### Still to do\n\n- Two (planned)\n"), "{body}");
    clone_afresh(&project);
    night(&project, 2).exits(2).says("has tasks from GitHub").says("pass --sandbox");
}

#[test]
#[ignore = "needs gh, scripts/install-github-description and bubblewrap"]
fn a_new_clone_keeps_the_branchs_sandbox_and_focus() {
    let mut project = Project::new(&tasks(2), "finish", json!({"sandbox": {"write": ["../out"]}}));
    let _github = GitHub::serve(&mut project, json!({}));
    on_day(&project, 1, &["run", "--pr", "--executor-only", "--max-tasks=1", "--sandbox", "--focus=The exporter"])
        .exits(0);
    clone_afresh(&project);
    night(&project, 2).exits(0).says("run in the sandbox");
    assert!(project.out("prompt-executor").contains("The exporter"));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_remote_that_refuses_the_record_still_gets_the_work() {
    let (project, github) = project(&tasks(1), "finish", json!({}), json!({}));
    project.sh("hook=$OUT/github/remote.git/hooks/update; printf '#!/bin/sh\\ncase $1 in refs/heads/*) ;; *) exit 1 ;; esac\\n' >$hook; chmod +x $hook");
    night(&project, 1).exits(3).says("the remote refuses its record");
    assert_eq!(files_on_remote(&project, &github.head()), "Task_1.txt");
}
