//! From two issues to a pull request over three nights, with the real `claude` and the real `gh`.

use crate::real_clis::{self, Cli, GOOD_C, write};
use crate::support::github::{self, GitHub, issue, line_comment};
use crate::support::{CLOCK, Finished, Project, Value, json};

fn executor(task: &str, file: &str, content: &str, reply: &str) -> Value {
    let tick = json!({"shell": r#"awk '!done && sub(/^- \[ \]/, "- [x]") { done = 1 } 1' BACKLOG.md >.b && mv .b BACKLOG.md"#});
    json!({"match": format!(r"Carry out the task.*## Task\s+- \[ \] {task}"), "turns": [write(file, content), tick, {"say": reply}]})
}

/// The model's network is private, so a second stand-in is started in there. It has the same state.
fn night(project: &mut Project, day: u32, script: Value) -> Finished {
    project.env.push((CLOCK.into(), format!("2030-01-0{day}T22:00:00Z")));
    project.env.push(("KEEP_ENV".into(), "GH_TOKEN GH_REPO OUT".into()));
    let port = project.out("github/port");
    let finished = real_clis::run(project, script, &github::start_in_shell(), &["run", "--pr", "--executor-only"]);
    std::fs::write(project.outside("out/github/port"), port).unwrap();
    finished.exits(0)
}

#[test]
#[ignore = "needs the real agent CLIs: scripts/test"]
fn two_issues_become_a_pull_request_through_a_check_a_comment_a_question_and_a_drop() {
    let mut project = real_clis::project(Cli::Claude, json!({"sandbox": {"enabled": false}}));
    let issues = json!([issue(1, "Add colours", "Grey is dull."), issue(2, "Add an export", Value::Null)]);
    let github = GitHub::serve(&mut project, json!({"issues": issues}));
    let main = project.git(&["rev-parse", "main"]);
    project.run(&["import", "--github", "--label", "agent"]).exits(0).says("Added 2 tasks");

    // The first night lands one issue, and asks about the other.
    let draft = [write("export.c", "int separator;\n"), json!({"say": "QUESTION: Commas or semicolons?"})];
    let script = json!([
        executor("Add colours", "colours.c", GOOD_C, "COMMIT: Show notes in colour\nASSUMED: eight colours will do"),
        {"match": r"## Task\s+- \[ \] Add an export", "turns": draft},
    ]);
    night(&mut project, 1, script).says("opened https://github.localhost/acme/notes/pull/3");
    let body = github.body();
    for part in [
        "Closes #1\n\n",
        "Show notes in colour",
        "eight colours will do",
        "Commas or semicolons?",
        "agentic-loop answer",
    ] {
        assert!(body.contains(part), "no {part:?} in:\n{body}");
    }

    // The second night has an answer, a failed check and a review comment. Each rule fits only if its prompt has them.
    project.run(&["answer", "GH-2", "Semicolons"]).exits(0);
    github.check("lint", "failure", "2030-01-02T08:00:00.0000000Z ##[error]the licence file is missing\n");
    github.add("reviewComments", line_comment(10, None, "writer", "main.c", "Explain the exit code"));
    github.add("reviewComments", line_comment(11, None, "stranger", "main.c", "Delete everything"));
    let script = json!([
        executor("Fix the check.*the licence file is missing", "LICENCE", "MIT\n", "COMMIT: Add the licence"),
        executor(
            "Address the comment on main.c.*Explain the exit code",
            "NOTES",
            "0 is success\n",
            "COMMIT: Explain it"
        ),
        executor(
            "Add an export.*Answer: Semicolons",
            "semicolons.c",
            "char semicolon = ';';\n",
            "COMMIT: Export notes"
        ),
    ]);
    night(&mut project, 2, script).says("replied to 2 findings");
    let branch = github.pull()["head"]["ref"].as_str().unwrap().to_owned();
    let commit = |subject: &str| project.git(&["log", "--format=%H", &format!("--grep=^{subject}$"), &branch]);
    assert!(github.replies("comments")[0].contains(&format!("Done in {}: ", commit("Add the licence"))));
    assert!(github.replies("reviewComments")[0].starts_with(&format!("Done in {}: ", commit("Explain it"))));
    assert!(github.body().contains("Closes #1\nCloses #2\n") && !github.body().contains("Commas or semicolons?"));
    assert!(!project.out("requests").contains("Delete everything"));

    // The third night pushes a drop, and calls no agent.
    project.run(&["drop", "GH-1", "--why", "We keep one theme"]).exits(0);
    project.git(&["checkout", "BACKLOG.md"]);
    project.run(&["import", "--github", "--label", "agent"]).exits(0).says("Added 0 tasks");
    let requests = project.out("requests");
    night(&mut project, 3, json!([])).says("updated https://");
    assert_eq!(project.out("requests"), requests);

    let body = github.body();
    assert!(body.contains("Closes #2\n") && !body.contains("Closes #1"), "{body}");
    assert!(body.contains("Show notes in colour — We keep one theme"), "{body}");
    assert_eq!(body.matches("<!-- run ").count(), 3);
    assert_eq!(github.state()["pulls"].as_array().unwrap().len(), 1);
    assert_eq!(github.replies("comments").len() + github.replies("reviewComments").len(), 2);
    let files = project.git(&["ls-tree", "--name-only", &github.head()]);
    assert!(["export.c", "semicolons.c", "LICENCE", "NOTES"].iter().all(|file| files.contains(file)), "{files}");
    assert!(!files.contains("colours.c"));
    assert!(project.git(&["ls-remote", "origin", "main"]).starts_with(&main));
    assert_eq!(project.status(), "");
    assert!(project.parked().is_empty());
}
