//! `import`, from files and from the stand-in for GitHub.

use crate::support::github::{GitHub, comment, issue};
use crate::support::{BINARY, CLOCK, Project, Value, json};

const ISSUES: &str = r#"[
    {"number": 7, "title": "Quote commas", "state": "OPEN", "url": "https://example.com/acme/notes/issues/7",
     "body": "Names split.\r\n\r\n- [ ] a box\r\nDepends on: GH-8\r\n<!-- hidden -->\r\n```"},
    {"number": 8, "title": "Quote commas", "state": "OPEN", "body": null},
    {"number": 9, "title": "Old", "state": "CLOSED", "body": ""}
]"#;
const BEADS: &str = r#"{"id":"n-b2","title":"Second","status":"open","dependencies":[{"issue_id":"n-b2","depends_on_id":"n-a1","type":"blocks"}]}
{"id":"n-a1","title":"First","status":"open"}
"#;

fn import(project: &Project, text: &str) -> Value {
    std::fs::write(project.outside("out/tasks"), text).unwrap();
    project.run(&["import", "--json", project.outside("out/tasks").to_str().unwrap()]).exits(0).json()
}

#[test]
fn issues_become_entries_that_quote_their_text() {
    let project = Project::new("# Backlog\n\n- [ ] Mine", "finish", json!({}));
    project.write("issues.json", ISSUES);
    insta::assert_snapshot!(project.sh(&format!("{BINARY} import - <issues.json")), @"
    Added 2 tasks to BACKLOG.md.
      GH-7  Quote commas
      GH-8  GH-8: Quote commas
    Skipped 1 that the source has closed.
    ");
    insta::assert_snapshot!(project.read("BACKLOG.md"), @"
    # Backlog

    - [ ] Mine
    - [ ] Quote commas
      ID: GH-7
      Source: https://example.com/acme/notes/issues/7
      > Names split.
      >
      > - [ ] a box
      > Depends on: GH-8
      >
      > ```
    - [ ] GH-8: Quote commas
      ID: GH-8
      Source: GitHub issue 8
    ");
}

#[test]
fn a_second_import_adds_nothing_after_the_tasks_are_done_and_pruned() {
    let plan = "### Task 1: Parse\nRead it.\n\n### Task 2: Print\nWrite it.\n";
    let stories = r#"{"userStories": [{"id": "US-1", "title": "Log in"}, {"id": "US-2", "title": "Log out"}]}"#;
    for flags in [&[][..], &["--verify"], &["--branch", "night"]] {
        let project = Project::new("# Backlog\n", "finish", json!({"sandbox": {"enabled": false}}));
        let files = [ISSUES, BEADS, plan, stories, "- [ ] Wash\n- [ ] Dry\n"];
        for file in files {
            assert_eq!(import(&project, file)["added"], 2, "{file}");
            assert_eq!(import(&project, file)["added"], 0, "{file}");
        }
        project.run(&[&["run", "--executor-only"], flags].concat()).exits(0);
        assert_eq!(project.calls().len(), 10);
        assert_eq!(project.calls()[2..4], ["executor First", "executor Second"]);

        project.git(&["checkout", "BACKLOG.md"]);
        assert!(!project.read("BACKLOG.md").contains("- ["));
        project.sh("rm -rf .git/agentic-loop*");
        for file in files {
            assert_eq!(import(&project, file)["added"], 0, "{flags:?} {file}");
        }
    }
}

#[test]
fn a_task_that_a_person_has_removed_stays_out_but_an_import_can_be_undone() {
    let project = Project::new("# Backlog\n", "finish", json!({}));
    import(&project, BEADS);
    project.git(&["checkout", "BACKLOG.md"]);
    assert_eq!(import(&project, BEADS), json!({"added": 2, "skipped": 0}));
    project.commit("Import");
    project.write("BACKLOG.md", "# Backlog\n");
    project.commit("Done by hand");
    assert_eq!(import(&project, BEADS), json!({"added": 0, "skipped": 2}));
}

#[test]
fn bad_input_is_refused_with_its_place_and_nothing_is_written() {
    let project = Project::new("- [ ] Mine\n", "finish", json!({}));
    let cycle = BEADS.replace(r#""First","#, r#""First","dependencies":[{"depends_on_id":"n-b2","type":"blocks"}],"#);
    let cases = [
        (format!("{BEADS}<<<<<<< HEAD\n"), "tasks:3: this is not JSON"),
        (format!("{BEADS}\n{{\"id\":\"n-c3\"}}"), "tasks:4: issue 3 of the file: missing field `title`"),
        (r#"[{"title": "A", "body": ""}]"#.into(), "missing field `number`"),
        (r#"[{"number": 1, "title": "A", "body": ""},]"#.into(), "tasks:1: this is not JSON"),
        (r#"[{"number": 1, "title": "A", "state": "Ajar"}]"#.into(), "state: unknown variant `Ajar`"),
        ("Only prose.\n".into(), "tasks:1: no task was found"),
        (cycle, "a cycle: n-b2 → n-a1 → n-b2"),
    ];
    for (text, words) in cases {
        project.write("tasks", text);
        project.run(&["import", "tasks"]).exits(2).says(words);
    }
    project.run(&["import", "missing"]).exits(2).says("there is no such file");
    project.run(&["import", "BACKLOG.md"]).exits(2).says("is the backlog itself");
    project.run(&["import", "-"]).exits(2).says("standard input is empty");
    project.write("tasks", BEADS);
    project.run(&["import", "tasks", "--dry-run"]).exits(0).says("Would add 2 tasks");
    assert_eq!(project.read("BACKLOG.md"), "- [ ] Mine\n");

    project.write("BACKLOG.md", "```\n");
    project.run(&["import", "tasks"]).exits(2).says("BACKLOG.md:1: a code fence or a comment never ends");
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn labelled_issues_come_with_the_comments_of_those_who_may_write() {
    let mut project = Project::new("", "finish", json!({}));
    let issues = json!([
        issue(1, "One", "Body"),
        issue(2, "Two", Value::Null),
        {"number": 3, "title": "A pull request", "labels": ["agent"], "pull_request": {}},
        {"number": 4, "title": "Not labelled"},
        {"number": 5, "title": "Closed", "labels": ["agent"], "state": "closed"},
        issue(6, "Six", ""),
    ]);
    let comments = json!([
        comment(1, "reader", "From a reader"),
        comment(2, "stranger", "From a stranger"),
        {"id": 3, "user": null, "body": "From a deleted account"},
        comment(4, "writer", "From a writer<!-- hidden -->"),
    ]);
    let github = GitHub::serve(&mut project, json!({"issues": issues, "comments": {"1": comments}}));

    let args = ["import", "--github", "--label", "agent", "--json"];
    let imported = project.run(&args).exits(0).says("left out 3 comments by people without write access");
    assert_eq!(imported.json(), json!({"added": 3, "skipped": 0}));
    insta::assert_snapshot!(project.read("BACKLOG.md"), @"
    - [ ] One
      ID: GH-1
      Source: https://github.localhost/acme/notes/issues/1
      > Body
      >
      > writer wrote:
      >
      > From a writer
    - [ ] Two
      ID: GH-2
      Source: https://github.localhost/acme/notes/issues/2
    - [ ] Six
      ID: GH-6
      Source: https://github.localhost/acme/notes/issues/6
    ");

    let before = github.requests().len();
    assert_eq!(project.run(&args).exits(0).json(), json!({"added": 0, "skipped": 3}));
    assert!(github.requests()[before..].iter().all(|request| !request.contains("comments")));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn rate_limits_and_outages_are_waited_out() {
    let mut project = Project::new("", "finish", json!({})).with_env(CLOCK, "2030-01-01T00:00:00Z");
    let spent = json!({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1893457800"});
    let refusals = json!([
        {"match": "issues", "status": 403, "headers": spent},
        {"match": "issues", "status": 429, "headers": {"retry-after": "30"}},
        {"match": "issues", "status": 502},
    ]);
    let github = GitHub::serve(&mut project, json!({"issues": [issue(1, "One", "")], "refusals": refusals}));
    project
        .run(&["import", "--github"])
        .exits(0)
        .says("rate limit is reached; trying again in 30s")
        .says("Added 1 task");

    let refusal = json!({"match": "issues", "status": 403, "message": "Resource not accessible by integration"});
    github.change(|state| state["refusals"] = json!([refusal]));
    project.run(&["import", "--github"]).exits(3).says("Resource not accessible by integration");
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_missing_login_or_repository_is_named() {
    let mut project = Project::new("", "finish", json!({}));
    let _github = GitHub::serve(&mut project, json!({}));
    let project = project.with_env("GH_REPO", "");
    project.run(&["import", "--github"]).exits(2).says("gh finds no GitHub repository");
    let project = project.with_env("GH_REPO", "acme/notes").with_env("GH_TOKEN", "expired");
    project.run(&["import", "--github"]).exits(3).says("GitHub refuses its login");
    let project = project.with_env("GH_TOKEN", "");
    project.run(&["import", "--github"]).exits(3).says("gh auth login");
}

#[test]
fn importing_needs_no_agent_no_commit_and_no_backlog() {
    let project = Project::empty();
    assert_eq!(import(&project, BEADS)["added"], 2);
    assert!(project.read("BACKLOG.md").starts_with("# Backlog\n\n- [ ] Second\n"));
}
