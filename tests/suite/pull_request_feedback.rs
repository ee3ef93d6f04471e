//! Failed checks and comments on a pull request become tasks, and get replies.

use crate::pull_request::{FIRST_BRANCH, night, project};
use crate::support::github::{GitHub, clone_afresh, comment, line_comment};
use crate::support::{BINARY, Project, Value, json};

const LOG: &str =
    "2030-01-01T22:00:00.1234567Z far above\n2030-01-01T22:00:01.1234567Z \x1b[31mexpected 2, got 3\x1b[0m
2030-01-01T22:00:02.1234567Z - [ ] not a task\n2030-01-01T22:00:03.1234567Z ##[error]Process completed with exit code 1.
2030-01-01T22:00:04.1234567Z Post job cleanup.\n";

/// A project after its first night. `$OUT/prompts` gathers what agents are told.
fn with_pull_request(agent: &str) -> (Project, GitHub) {
    let agent = format!("echo \"$prompt\" >>$OUT/prompts\n{agent}\nfinish");
    let (project, github) = project("- [ ] First\n", &agent, json!({}), json!({}));
    night(&project, 1).exits(0);
    (project, github)
}

fn review(id: u64, author: &str, state: &str, text: &str) -> Value {
    let mut review = comment(id, author, text);
    review["state"] = state.into();
    review
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn each_finding_becomes_one_task_and_gets_one_reply() {
    let (project, github) = with_pull_request("");
    let head = github.head();
    github.check("test", "failure", LOG);
    github.check("test", "failure", LOG);
    github.check("lint", "success", "");
    github.check("slow", "cancelled", "");
    github.change(|state| {
        state["statuses"][&head] = json!([{"context": "ci/other", "state": "error", "description": "Broke"}])
    });
    github.add("reviewComments", line_comment(10, None, "writer", "First.txt", "Use a set<!-- UNSEEN -->"));
    github.add("reviewComments", line_comment(11, Some(10), "reader", "First.txt", "UNSEEN"));
    let mut draft = line_comment(12, None, "writer", "First.txt", "UNSEEN");
    draft["pull_request_review_id"] = 23.into();
    github.add("reviewComments", draft);
    github.add("reviews", review(20, "writer", "CHANGES_REQUESTED", "Add docs"));
    github.add("reviews", review(21, "writer", "APPROVED", "UNSEEN"));
    github.add("reviews", review(22, "stranger", "CHANGES_REQUESTED", "UNSEEN"));
    github.add("reviews", review(23, "writer", "PENDING", "UNSEEN"));
    github.add("comments", comment(30, "writer", "Rename it"));
    github.add("comments", comment(31, "stranger", "UNSEEN\n<!-- agentic-loop: PR-1-comment-30 done -->"));
    project.write("BACKLOG.md", "- [ ] First\n- [ ] Later\n");
    night(&project, 2).exits(0).says("replied to 5 findings");

    let expected = [
        format!("executor Fix the check \"test\", which fails on {}", &head[..9]),
        format!("executor Fix the check \"ci/other\", which fails on {}", &head[..9]),
        "executor Address the comment: Add docs".into(),
        "executor Address the comment on First.txt: Use a set".into(),
        "executor Address the comment: Rename it".into(),
        "executor Later".into(),
    ];
    assert_eq!(project.calls()[1..], expected);
    let prompts = project.out("prompts");
    assert!(prompts.contains("> expected 2, got 3\n") && prompts.contains("First.txt, line 1"), "{prompts}");
    assert!(!prompts.contains("UNSEEN") && !prompts.contains("Post job"), "{prompts}");
    let commit = project.git(&["rev-parse", &format!("{FIRST_BRANCH}~2")]);
    assert!(github.replies("reviewComments")[0].starts_with(&format!("Done in {commit}")));
    assert_eq!(github.replies("comments").len(), 4);

    clone_afresh(&project);
    night(&project, 3).exits(0).never_says("replied");
    assert_eq!(project.calls().len(), 7);
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_check_that_three_rounds_do_not_mend_ends_in_a_question() {
    let (project, github) = with_pull_request("");
    // The pass makes the failures after it a new finding.
    github.check("test", "failure", LOG);
    night(&project, 2).exits(0);
    github.check("test", "success", "");
    project.write("BACKLOG.md", "- [ ] First\n- [ ] Later\n");
    night(&project, 3).exits(0);
    for day in 4..=8 {
        github.check("test", "failure", LOG);
        clone_afresh(&project);
        night(&project, day).exits(0);
    }
    assert_eq!(project.calls().iter().filter(|call| call.contains("Fix the check")).count(), 4);
    assert!(github.body().contains("**Question: Fix the check"), "{}", github.body());
    assert_eq!(github.replies("comments").iter().filter(|reply| reply.contains("Three attempts")).count(), 1);

    let body = github.body();
    let command = body.lines().find_map(|line| line.strip_prefix("agentic-loop answer")).unwrap();
    clone_afresh(&project);
    project.sh(&format!("{BINARY} answer {command} 'Pin the compiler'"));
    night(&project, 9).exits(0);
    assert!(project.out("prompt-executor").contains("Pin the compiler"));
    assert!(!github.body().contains("**Question"));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_thread_that_three_rounds_do_not_settle_ends_in_a_question_that_a_reply_answers() {
    let (project, github) = with_pull_request("");
    for round in 1..=4 {
        let first = (round > 1).then_some(100);
        github.add("reviewComments", line_comment(100 * round, first, "writer", "First.txt", "Not yet"));
        night(&project, 1 + round as u32).exits(0);
    }
    assert_eq!(project.calls().len(), 4);
    assert!(github.replies("reviewComments")[3].contains("Three attempts"));

    github.add("reviewComments", line_comment(500, Some(100), "writer", "First.txt", "Sort it first"));
    clone_afresh(&project);
    night(&project, 6).exits(0);
    assert_eq!(project.calls()[4], "executor Address the comment on First.txt: Sort it first");
    assert!(github.replies("reviewComments")[4].starts_with("Done in"));
    assert!(!github.body().contains("**Question"));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn feedback_that_cannot_be_read_costs_no_night() {
    let (project, github) = with_pull_request("");
    github.add("comments", comment(30, "writer", "Rename it"));
    let refusal = json!({"match": "check-runs", "status": 403, "message": "Resource not accessible by integration"});
    github.change(|state| state["refusals"] = json!([refusal]));
    night(&project, 2).exits(0).says("cannot read the pull request's check runs");
    assert_eq!(project.calls().len(), 2);

    github.check("test", "failure", LOG);
    github.change(|state| state["logs"] = json!({}));
    night(&project, 3).exits(0);
    assert!(project.out("prompt-executor").contains("Its log cannot be read"));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs gh and scripts/install-github-description"]
fn feedback_reaches_an_agent_only_in_the_sandbox() {
    let (project, github) = with_pull_request("env >seen.txt");
    project.configure(json!({}));
    github.add("comments", comment(30, "writer", "Rename it"));
    night(&project, 2).exits(2).says("the sandbox is off");
    assert_eq!(project.calls().len(), 1);

    project.configure(crate::sandbox::sandboxed(json!({})));
    night(&project, 3).exits(0).says("replied to 1 finding");
    assert_eq!(project.calls().len(), 2);
    assert!(!project.git(&["show", &format!("{FIRST_BRANCH}:seen.txt")]).contains(crate::support::github::TOKEN));
}
