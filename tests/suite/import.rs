//! `import`, from files and from the stand-in for GitHub.

use crate::own_branch::NIGHT;
use crate::support::github::{GitHub, clone_afresh, comment, issue};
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

    project.run(&["import", "tasks"]).exits(0);
    let turned_round = BEADS.replace("n-a1", "n-x").replace("n-b2", "n-a1").replace("n-x", "n-b2");
    project.write("tasks", turned_round);
    project.run(&["import", "tasks"]).exits(2).says("a cycle: n-b2 → n-a1 → n-b2");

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

#[test]
fn an_empty_export_says_so() {
    let project = Project::new("", "finish", json!({}));
    for text in ["", "[]\n", r#"{"_type":"memory","key":"k"}"#] {
        project.write("tasks", text);
        project.run(&["import", "tasks"]).exits(0).says("tasks holds no issue");
    }
    project.sh("mkdir empty");
    project.run(&["import", "empty"]).exits(0).says("empty holds no task");
}

#[test]
fn a_task_behind_a_gate_or_a_date_starts_after_an_import_has_found_it_ready() {
    let beads = r#"{"id":"n-1","title":"Export","status":"open","issue_type":"task"}
        {"id":"n-3","title":"Night worker","status":"open","issue_type":"agent"}
        {"id":"n-4","title":"Approve","status":"open","issue_type":"gate","await_type":"human"}
        {"id":"n-5","title":"Migrate","status":"open","dependencies":[{"depends_on_id":"n-4","type":"blocks"}]}
        {"id":"n-6","title":"Remove","status":"open","defer_until":"2099-01-01T00:00:00Z"}"#;
    for flags in [&["run", "--executor-only"][..], &NIGHT] {
        let project = Project::new("", "finish", json!({}));
        assert_eq!(import(&project, beads), json!({"added": 3, "skipped": 2}));
        project.run(flags);
        assert_eq!(project.calls(), ["executor Export"]);

        let project = project.with_env(CLOCK, "2099-01-02T00:00:00Z");
        assert_eq!(
            import(&project, &beads.replace(r#"Approve","status":"open"#, r#"Approve","status":"closed"#))["updated"],
            2
        );
        project.run(flags).exits(0);
        assert_eq!(project.calls()[1..], ["executor Migrate", "executor Remove"]);
    }
}

/// An export with a bead for each title, of which the `closed` ones are closed.
fn beads(titles: &[&str], closed: &[&str]) -> String {
    let status = |title| if closed.contains(title) { "closed" } else { "open" };
    titles
        .iter()
        .map(|title| format!("{}\n", json!({"id": format!("n-{title}"), "title": title, "status": status(title)})))
        .collect()
}

#[test]
fn a_closed_issue_is_withdrawn_from_a_committed_backlog_and_comes_back_when_it_is_reopened() {
    let titles = ["Stays", "Goes"];
    for flags in [&["run", "--executor-only"][..], &NIGHT] {
        let project = Project::new("", "finish", json!({}));
        import(&project, &beads(&titles, &[]));
        project.commit("Import");
        project.write("BACKLOG.md", project.read("BACKLOG.md") + "  My remark.\n");
        project.write("../out/closed", beads(&titles, &["Goes"]));
        project.run(&["import", "../out/closed", "--dry-run"]).exits(0).says("Would withdraw 1");
        project.run(&["import", "../out/closed"]).exits(0).says("Withdrew 1").says("The backlog as it was is in");
        project.sh("grep -rq 'My remark' .git/agentic-loop-tree/kept");
        project.commit("Withdraw");
        project.run(flags).exits(0);
        assert_eq!(project.calls(), ["executor Stays"]);

        assert_eq!(import(&project, &beads(&titles, &[]))["added"], 1);
        project.run(flags).exits(0);
        assert_eq!(project.calls()[1..], ["executor Goes"]);
    }
}

#[test]
fn a_task_that_is_in_hand_or_has_work_on_the_branch_is_not_withdrawn() {
    let titles = ["Done", "Begun", "Waiting"];
    let project = Project::new("", "on Begun && touch $OUT/hanging && await go; finish", json!({}));
    import(&project, &beads(&titles, &[]));
    let running = project.start_until_hanging(&NIGHT);
    project.write("../out/closed", beads(&titles, &titles).replace("closed", "tombstone"));
    let imported = project.run(&["import", "../out/closed"]).exits(0);
    imported
        .says("Withdrew 1")
        .says("since work has begun.\n  n-Begun")
        .says("`agentic-loop drop n-Done` takes it out");
    project.touch_out("go");
    running.finish().exits(0);
    assert_eq!(project.calls(), ["executor Done", "executor Begun"]);
}

#[test]
fn a_run_in_the_users_tree_is_not_disturbed() {
    let titles = ["First", "Second"];
    let project = Project::new("", "on First && touch $OUT/hanging && await go; finish", json!({})).in_place();
    import(&project, &beads(&titles, &[]));
    let running = project.start_until_hanging(&["run", "--executor-only", "--max-tasks=1"]);
    project.write("../out/closed", beads(&titles, &["Second"]));
    project.run(&["import", "../out/closed"]).exits(0).says("import again after it");
    project.touch_out("go");
    running.finish().exits(0);
    project.run(&["import", "../out/closed"]).exits(0).says("Withdrew 1");
}

#[test]
fn what_the_record_has_blocked_or_reworded_follows_its_issue_too() {
    let agent = r"is planner && sed -i 's/^  ID: n-Later/&\n  In detail./' BACKLOG.md && exit
        on Ask && echo 'QUESTION: Which?' && exit; finish";
    let project = Project::new("", agent, json!({"backlog": {"skipPlannerWhenTasksPending": false}}));
    let titles = ["Ask", "First", "Later"];
    import(&project, &beads(&titles, &[]));
    project.run(&["run", "--branch=night", "--max-tasks=1"]).exits(0);
    project.run(&["status"]).exits(0).says("Which?");
    let calls = project.calls().len();

    let deferred = beads(&titles, &["Ask"]).replace(r#""Later","status":"open""#, r#""Later","status":"deferred""#);
    assert_eq!(import(&project, &deferred), json!({"added": 0, "skipped": 1, "withdrawn": 1, "updated": 1}));
    assert_eq!(import(&project, &deferred), json!({"added": 0, "skipped": 3}));
    project.run(&["status"]).exits(0).never_says("Which?");
    project.run(&NIGHT).exits(0);
    assert_eq!(project.calls().len(), calls);

    assert_eq!(import(&project, &beads(&titles, &["Ask"]))["updated"], 1);
    project.run(&NIGHT).exits(0);
    assert_eq!(project.calls()[calls..], ["executor Later"]);
    assert!(project.out("prompt-executor").contains("In detail."));
}

#[test]
fn a_task_that_only_the_branch_lists_is_withdrawn_there() {
    let titles = ["First", "Second"];
    let project = Project::new("", "finish", json!({}));
    project.git(&["branch", "older"]);
    import(&project, &beads(&titles, &[]));
    project.commit("Import");
    project.run(&[&NIGHT[..], &["--max-tasks=1"]].concat()).exits(0);
    project.git(&["switch", "-q", "older"]);
    assert_eq!(import(&project, &beads(&titles, &["Second"]))["withdrawn"], 1);
    project.run(&NIGHT).exits(0);
    assert_eq!(project.calls(), ["executor First"]);
}

#[test]
fn a_folder_of_backlog_md_is_imported_whole() {
    let project = Project::new("", "finish", json!({}));
    let task = |id: &str, title: &str, more: &str| {
        format!("---\r\nid: {id}\r\ntitle: {title}\r\nstatus: To Do\r\n{more}---\r\nWords.\r\n")
    };
    project.write("backlog/tasks/task-1 - Print.md", task("TASK-1", "Print", "dependencies: [task-2, task-3]\r\n"));
    project.write("backlog/tasks/task-2 - Parse.md", task("TASK-2", "Parse", ""));
    project.write("backlog/completed/task-3 - Old.md", task("TASK-3", "Old", ""));
    project.write("backlog/tasks/readme.md", "Tasks are here.\n");
    project.run(&["import", "backlog"]).exits(0).says("Added 2 tasks").never_says("warning");
    assert!(project.read("BACKLOG.md").contains("  Depends on: TASK-2\n  > Words.\n"));

    project.sh("mkdir -p backlog/archive/tasks; mv backlog/tasks/task-2* backlog/archive/tasks");
    project.write("backlog/tasks/task-4.md", "---\nid: TASK-4\n---\n");
    project.run(&["import", "backlog/tasks"]).exits(2).says("task-4.md:1: `title` is missing");
    project.write("backlog/tasks/task-4.md", task("TASK-2", "Same id", "created_date: 2030-01-01\r\n"));
    assert_eq!(project.run(&["import", "backlog/tasks", "--json"]).exits(0).json()["withdrawn"], 1);
    assert!(project.read("BACKLOG.md").contains("Same id") && !project.read("BACKLOG.md").contains("Parse"));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn issues_are_done_in_the_order_that_github_knows_and_closed_ones_are_withdrawn() {
    let mut project = Project::new("", "finish", json!({"sandbox": {"enabled": false}}));
    let titles = ["Blocked", "Whole", "Second part", "First part", "Not planned", "Deleted", "Waits", "Unlabelled"];
    let mut issues: Vec<Value> = (1..).zip(titles).map(|(number, title)| issue(number, title, "")).collect();
    issues[7]["labels"] = json!([]);
    let state = json!({"issues": issues, "blockedBy": {"1": [2], "7": [8]}, "subIssues": {"2": [4, 3]}});
    let github = GitHub::serve(&mut project, state);
    let args = ["import", "--github", "--label", "agent"];
    project
        .run(&["import", "--github", "--label", "agnet"])
        .exits(0)
        .says("acme/notes has no open issue labelled agnet");
    project.run(&args).exits(0).says("Waits  (blocked: it waits for GH-8, an open issue that was not imported)");

    github.change(|state| {
        state["issues"][0]["labels"] = json!([]);
        state["issues"][4]["state"] = "closed".into();
        state["issues"][4]["state_reason"] = "not_planned".into();
        state["issues"][5]["deleted"] = true.into();
        state["issues"][7]["state"] = "closed".into();
    });
    assert_eq!(
        project.run(&[&args[..], &["--json"]].concat()).exits(0).json(),
        json!({"added": 0, "skipped": 3, "withdrawn": 2, "updated": 1})
    );
    project.run(&["run", "--executor-only"]).exits(0);
    let order = ["First part", "Second part", "Whole", "Blocked", "Waits"];
    assert_eq!(project.calls(), order.map(|title| format!("executor {title}")));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_new_clone_withdraws_a_task_that_only_the_pushed_record_holds() {
    let agent = "on Ask && once asked && echo 'QUESTION: Which?' && exit; finish";
    let mut project = Project::new("", agent, json!({"sandbox": {"enabled": false}}));
    let github = GitHub::serve(&mut project, json!({"issues": [issue(1, "Ask", ""), issue(2, "Plain", "")]}));
    let night = |says: &str| {
        clone_afresh(&project);
        project.run(&["import", "--github"]).exits(0).says(says);
        project.run(&[&NIGHT[..], &["--pr"]].concat());
    };
    night("Added 2 tasks");
    project.run(&["answer", "GH-1", "The first"]).exits(0);
    github.change(|state| state["issues"][0]["state"] = "closed".into());
    night("Withdrew 1");
    assert_eq!(project.calls(), ["executor Ask", "executor Plain"]);
    assert!(!github.body().contains("Closes #1") && !github.body().contains("Still to do"), "{}", github.body());

    github.change(|state| state["issues"][0]["state"] = "open".into());
    night("Added 1 task");
    assert!(github.body().contains("Closes #1"));
}
