//! `--pr`: the branch, the push and the pull request, with the real `gh` against the stand-in for GitHub.

mod repositories;

use crate::own_branch::add_task;
use crate::support::github::{GitHub, TOKEN, clone_afresh, comment, issue};
use crate::support::{BINARY, CLOCK, Finished, Project, Running, Value, json, tasks};
use crate::walk;

pub const FIRST_BRANCH: &str = "agentic-loop/2030-01-01";
const WRITE_WORKFLOW: &str = "mkdir -p .github/workflows && echo on: push >.github/workflows/ci.yml";
/// Another person's push to the first night's branch. `$CHANGE` makes the change.
const PUSH_OF_ANOTHER: &str = r#"(set -e; rm -rf $OUT/other; git clone -q -b agentic-loop/2030-01-01 $OUT/github/remote.git $OUT/other
    cd $OUT/other; eval "$CHANGE"; git add -A; git commit -qm "From another"; git push -q)"#;

pub fn project(backlog: &str, agent: &str, mut config: Value, state: Value) -> (Project, GitHub) {
    config["sandbox"] = json!({"enabled": false});
    let mut project = Project::new(backlog, agent, config);
    let github = GitHub::serve(&mut project, state);
    (project, github)
}

/// Runs the binary on this day of January 2030.
pub fn on_day(project: &Project, day: u32, args: &[&str]) -> Finished {
    Running::start(project.command(BINARY).env(CLOCK, format!("2030-01-{day:02}T22:00:00Z")).args(args)).finish()
}

pub fn night(project: &Project, day: u32) -> Finished {
    on_day(project, day, &["run", "--pr", "--executor-only"])
}

pub fn on_remote(project: &Project, args: &str) -> String {
    project.sh(&format!("git --git-dir $OUT/github/remote.git {args}"))
}

/// Makes the remote answer as GitHub does to a token without the permission.
fn refuse_workflows(project: &Project) {
    project.sh(r#"cat >$OUT/github/remote.git/hooks/pre-receive <<'END'
#!/bin/sh
read -r old new ref
git log --format= --name-only "$new" --not --all | grep -q '^.github/workflows/' || exit 0
echo 'refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml` without `workflows` permission'
exit 1
END
chmod +x $OUT/github/remote.git/hooks/pre-receive"#);
}

pub fn push_of_another(change: &str) -> String {
    format!("{{ CHANGE='{change}'; {PUSH_OF_ANOTHER}; }}")
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn one_pull_request_tells_of_all_nights_even_from_new_clones() {
    let agent = r#"on Three && { echo "QUESTION: Ask @writer, or is it that this fixes #8?"; exit; }
        finish; on One && echo "ASSUMED: commas only, which closes GH-9"; true"#;
    let issues = json!([issue(1, "One", "Why it matters."), issue(2, "Two", ""), issue(3, "Three", "")]);
    let (project, github) = project(
        "# Backlog\n\n- [b] Long blocked\n",
        agent,
        json!({"gates": {"test": "true"}}),
        json!({"issues": issues}),
    );
    let main = project.git(&["rev-parse", "main"]);
    project.run(&["import", "--github"]).exits(0);
    let first = on_day(&project, 1, &["run", "--pr", "--executor-only", "--max-tasks", "1", "--json"]).exits(0);

    let ending = &first.events("run-finished")[0];
    assert_eq!(ending["pullRequest"], "https://github.localhost/acme/notes/pull/4");
    assert_eq!(ending["branch"], FIRST_BRANCH);
    assert_eq!(github.pull()["base"]["ref"], "main");
    assert_eq!(github.pull()["title"], "One");
    for report in ["report.md", "report.html"] {
        let path = project.outside("out").join(report);
        project.run(&["report", "--output", path.to_str().unwrap()]).exits(0);
        assert!(project.out(report).contains("commas only"), "{report}");
    }

    let body = github.body();
    github.change(|state| state["pulls"][0]["body"] = format!("A person's note.\n\n{body}\n\nAnother.").into());
    clone_afresh(&project);
    project.run(&["import", "--github"]).exits(0).says("Added 2 tasks");
    night(&project, 2).exits(0).says("PR      https://github.localhost/acme/notes/pull/4");

    assert_eq!(project.calls(), ["executor One", "executor Two", "executor Three"]);
    assert_eq!(github.state()["pulls"].as_array().unwrap().len(), 1);
    assert_eq!(github.pull()["title"], "One, and 1 more change");
    assert_eq!(on_remote(&project, "rev-parse main"), main);
    assert_eq!(github.head(), project.git(&["rev-parse", FIRST_BRANCH]));
    let body = github.body().replace('\u{2060}', "·");
    let (summary, report) = body.split_once("<details>").unwrap();
    assert!(report.contains("## Finished") && report.ends_with("\n\nAnother."), "{report}");
    let filters = vec![(r"\b[0-9a-f]{9,12}\b", "[ID]"), (r"run 2030\S+", "run [RUN]")];
    let mut settings = insta::Settings::clone_current();
    settings.set_filters(filters);
    let _filtered = settings.bind_to_scope();
    insta::assert_snapshot!(summary, @"
    A person's note.

    <!-- agentic-loop: start; the loop rewrites all up to its end mark -->
    <!-- title [ID] -->

    Closes #1
    Closes #2

    ### Needs you

    To answer, run the command, or write a comment that quotes or names the task.

    **Question: Three**

    Ask @·writer, or is it that this fixes #·8?

    ```
    agentic-loop answer --branch agentic-loop/2030-01-01 GH-3
    ```

    ### Commits

    | Commit | Subject | Proof |
    |---|---|---|
    | [ID] | One | green |
    | [ID] | Two | green |

    ### Assumed

    - [ID]: commas only, which closes issue GH-·9

    ### Runs

    - 2030-01-02: 1 task done, 1 blocked, cost not reported by the engine. Finished: no open task is left <!-- run [RUN] -->
    - 2030-01-01: 1 task done, cost not reported by the engine. Finished: reached the cap of 1 task <!-- run [RUN] -->
    ");
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_closed_pull_request_is_followed_by_one_on_a_new_branch_and_a_chosen_title_stays() {
    let (project, github) = project(&tasks(1), "finish", json!({}), json!({}));
    night(&project, 1).exits(0);
    github.change(|state| state["pulls"][0]["title"] = "Mine".into());
    night(&project, 1).exits(0).says("updated https://");
    assert_eq!(github.pull()["title"], "Mine");

    project.sh(&format!("git merge -q {FIRST_BRANCH}; git push -q origin main"));
    github.change(|state| state["pulls"][0]["state"] = "closed".into());
    night(&project, 1).exits(0).says("nothing to push");
    add_task(&project, "Later");
    night(&project, 1).exits(0).says("opened https://");
    assert_eq!(github.pull()["head"]["ref"], format!("{FIRST_BRANCH}-2"));
    assert_eq!(github.pull()["title"], "Later");
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_forks_branch_of_the_same_name_is_not_continued() {
    let head = json!({"ref": "agentic-loop/2029-01-01", "label": "stranger:agentic-loop/2029-01-01", "sha": "0"});
    let foreign = json!({"number": 1, "state": "open", "head": head, "base": {"ref": "main"}});
    let (project, github) = project(&tasks(1), "finish", json!({}), json!({"pulls": [foreign]}));
    night(&project, 1).exits(0);
    assert_eq!(github.pull()["head"]["ref"], FIRST_BRANCH);
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn trouble_with_gh_or_the_branch_is_found_before_any_agent_is_called() {
    let (project, _github) = project(&tasks(1), "finish", json!({}), json!({}));
    project.git(&["switch", "-q", "-c", "mine"]);
    project.run(&["run", "--pr", "--branch", "main"]).exits(2).says("--pr never pushes to main");

    let project = project.with_env("GH_TOKEN", "");
    for args in [&["run", "--pr"][..], &["walk", "--pr"], &["goal", "--pr", "Be done"]] {
        project.run(args).exits(3).says("gh is not logged in");
    }
    project.sh("mkdir $OUT/only-git; ln -s $(command -v git) $OUT/only-git/");
    let path = project.outside("out/only-git");
    let project = project.with_env("PATH", path.to_str().unwrap());
    project.run(&["run", "--pr"]).exits(3).says("is not on PATH").says("cli.github.com");
    assert!(project.calls().is_empty());
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn agents_set_up_gates_and_hooks_have_no_token_but_the_push_has() {
    let note =
        |name: &str| format!("{{ env; gh auth token --hostname github.localhost; }} >$OUT/env-{name} 2>&1; true");
    let config = json!({"gates": {"test": note("gate")}, "parallel": {"setup": note("setup")}});
    let (project, _github) = project(&tasks(1), &format!("{}; finish", note("agent")), config, json!({}));
    let project = project.with_env("GITHUB_TOKEN", TOKEN).with_env("COPY", &format!("Bearer {TOKEN}"));
    let stored_login = format!("github.localhost:\n    oauth_token: {TOKEN}\n");
    project.sh(&format!("mkdir -p ~/.config/gh; printf '{stored_login}' >~/.config/gh/hosts.yml"));
    project.hook("pre-commit", &note("pre-commit"));
    project.hook("pre-push", &format!("cat >>$OUT/refs; {}", note("pre-push")));
    // A credential helper has the same environment as this.
    project.git(&["config", "remote.origin.receivepack", "env >$OUT/env-transport; git-receive-pack"]);
    night(&project, 1).exits(0);

    for name in ["agent", "setup", "gate", "pre-commit", "pre-push"] {
        let seen = project.out(&format!("env-{name}"));
        assert!(seen.contains("PATH=") && !seen.contains(TOKEN), "{name}: {seen}");
    }
    assert!(project.out("refs").contains(FIRST_BRANCH));
    assert!(project.out("env-transport").contains(TOKEN));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn work_that_cannot_be_pushed_stays_and_goes_out_on_a_later_night() {
    let (project, github) = project(&tasks(1), "finish", json!({}), json!({}));
    project.hook("pre-push", "echo not tonight >&2; exit 1");
    night(&project, 1).exits(3).says("not tonight").says(&format!("`git push origin {FIRST_BRANCH}`"));
    assert_eq!(project.git(&["log", "-1", "--format=%s", FIRST_BRANCH]), "Task 1");

    project.hook("pre-push", "true");
    let refusal = json!({"match": "POST", "status": 403, "message": "Not permitted to create pull requests"});
    github.change(|state| state["refusals"] = json!([refusal]));
    night(&project, 2).exits(3).says("is pushed, but its pull request").says("Not permitted");

    clone_afresh(&project);
    night(&project, 3).exits(0);
    assert_eq!(github.pull()["head"]["ref"], FIRST_BRANCH);
    assert_eq!(project.calls(), ["executor Task 1"]);
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn what_others_push_is_taken_in_before_and_during_a_night() {
    let during = push_of_another("echo x >during.txt; echo \"- [ ] Theirs\" >>BACKLOG.md");
    let agent = format!("on Second && {{ test -e before.txt || exit 1; {during}; }}; finish");
    let config = json!({"gates": {"test": "ls >>$OUT/gated"}});
    let (project, github) = project("- [ ] First\n", &agent, config, json!({}));
    night(&project, 1).exits(0);
    project.sh(&push_of_another("echo x >before.txt"));
    add_task(&project, "Second");
    night(&project, 2).exits(0).says("took in what others pushed").says("merged what others pushed");

    let files = on_remote(&project, &format!("ls-tree --name-only {}", github.head()));
    assert!(["before.txt", "during.txt", "Second.txt"].iter().all(|file| files.contains(file)), "{files}");
    assert!(project.out("gated").contains("during.txt"));
    assert_eq!(on_remote(&project, &format!("show {FIRST_BRANCH}:BACKLOG.md")), "- [ ] Theirs");

    project.sh("cd $OUT/other; git pull -q; git reset -q --soft main 2>/dev/null || git reset -q --soft origin/main
        git commit -qm Squashed; git push -qf");
    night(&project, 3).exits(0);
    assert_eq!(on_remote(&project, &format!("log --format=%s {FIRST_BRANCH}")), "Theirs\nSquashed\nStart");
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_conflict_with_what_others_pushed_that_the_fixer_cannot_mend_is_left_to_the_user() {
    let agent = format!(
        "on Second && {} && echo ours >First.txt; is fixer || finish",
        push_of_another("echo theirs >First.txt")
    );
    let (project, github) = project("- [ ] First\n", &agent, json!({}), json!({}));
    night(&project, 1).exits(0);
    add_task(&project, "Second");
    night(&project, 2).exits(3).says("both sides changed First.txt");
    assert_eq!(on_remote(&project, &format!("log -1 --format=%s {}", github.head())), "From another");
    assert_eq!(project.git(&["log", "-1", "--format=%s", FIRST_BRANCH]), "Second");

    add_task(&project, "Third");
    night(&project, 3).exits(3).says(&format!("git pull --no-rebase origin {FIRST_BRANCH}"));
    assert_eq!(project.calls(), ["executor First", "executor Second", "fixer", "fixer"]);
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_task_whose_workflow_file_may_not_be_pushed_is_blocked_and_the_rest_goes_out() {
    let during = push_of_another("echo x >during.txt");
    let agent = format!("on 'Task 2' && {during} && {WRITE_WORKFLOW}; finish");
    let (project, github) = project(&tasks(3), &agent, json!({}), json!({}));
    refuse_workflows(&project);
    on_day(&project, 1, &["run", "--pr", "--executor-only", "--max-tasks=1"]).exits(0);
    night(&project, 1).exits(1).says("gave up on 1 task");

    let files = on_remote(&project, &format!("ls-tree --name-only {}", github.head()));
    assert!(files.contains("Task_1.txt") && files.contains("Task_3.txt") && !files.contains(".github"), "{files}");
    assert!(
        github.body().contains("**Blocked: Task 2**\n\nthe remote refuses it: refusing to allow"),
        "{}",
        github.body()
    );
    assert_eq!(project.parked().len(), 1);
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_reverted_issue_is_not_closed() {
    let issues = json!([issue(1, "One", ""), issue(2, "Two", "")]);
    let (project, github) =
        project("", "finish", json!({"git": {"commitStyle": "classic"}}), json!({"issues": issues}));
    project.run(&["import", "--github"]).exits(0);
    night(&project, 1).exits(0);
    assert!(github.body().contains("Closes #1\nCloses #2\n"));
    project.sh(&format!(
        "git clone -q -b {FIRST_BRANCH} $OUT/github/remote.git $OUT/other; cd $OUT/other
        git revert -n HEAD; git checkout -q HEAD BACKLOG.md; git commit -q --no-edit; git push -q"
    ));
    night(&project, 2).exits(0);
    assert!(github.body().contains("Closes #1\n\n") && github.body().contains("### Dropped"), "{}", github.body());
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn the_work_goes_out_when_the_time_cap_ends_the_run_but_not_after_a_stop() {
    // The second task never ends, and is never idle.
    let agent = "on 'Task 2' && touch $OUT/hanging && while sleep 0.1; do echo working; done; finish";
    let (project, github) = project(&tasks(2), agent, json!({}), json!({}));
    let run = project.start_until_hanging(&["run", "--pr", "--executor-only"]);
    run.signal("INT");
    run.finish().exits(130);
    assert!(github.requests().iter().all(|request| request.starts_with("GET")));

    project.configure(json!({"intervals": {"idleTimeoutSeconds": 5}}));
    let capped = project.run(&["run", "--pr", "--executor-only", "--max-duration", "15s"]).exits(0);
    capped.says("reached the time cap").says("opened https://");
    assert_eq!(github.pull()["title"], "Task 1");
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn walk_and_goal_deliver_to_the_same_pull_request() {
    let mut project = walk::with_plan(&walk::plain_tasks(2), "", json!({"sandbox": {"enabled": false}}));
    let github = GitHub::serve(&mut project, json!({}));
    on_day(&project, 1, &["walk", "--pr", "--max-tasks", "1"]).exits(0).says("PR      https://");
    github.add("comments", comment(1, "writer", "Rename it"));
    clone_afresh(&project);
    on_day(&project, 2, &["walk", "--pr"]).exits(0).says("the pull request has 1 new finding");
    on_day(&project, 3, &["goal", "Export", "--pr"]).exits(0);

    assert_eq!(walk::count(&project, "executor"), 3);
    assert_eq!(github.state()["pulls"].as_array().unwrap().len(), 1);
    assert_eq!(
        github.body().split("<details>").next().unwrap().matches("| unchecked |").count(),
        3,
        "{}",
        github.body()
    );
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn the_commits_before_a_refused_workflow_file_go_out_even_if_it_has_landed() {
    let until_pushed =
        format!("until git -C $OUT/github/remote.git rev-parse -q --verify {FIRST_BRANCH}; do sleep 0.1; done");
    for wait in [":", &until_pushed] {
        let agent = format!("on 'Task 2' && {{ {wait}; {WRITE_WORKFLOW}; }}; finish");
        let (project, github) = project(&tasks(3), &agent, json!({}), json!({}));
        refuse_workflows(&project);
        // The first push of the file, which would have told, does not reach the remote.
        let has_workflow = "read -r _ commit _ && git ls-tree -r $commit | grep -q workflows/";
        project.hook("pre-push", &format!("! {{ {has_workflow} && mkdir $OUT/tried; }}"));
        night(&project, 1).exits(3).says("refusing to allow").says("git push origin");
        assert_eq!(github.pull()["title"], "Task 1");
        assert_eq!(github.head(), project.git(&["rev-parse", &format!("{FIRST_BRANCH}~2")]));
    }
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn an_issue_that_waits_on_the_branch_is_not_started_again_under_a_new_title() {
    let (project, github) = project("", "echo 'QUESTION: Which?'", json!({}), json!({"issues": [issue(1, "One", "")]}));
    for (day, title) in [(1, "One"), (2, "Reworded")] {
        github.change(|state| state["issues"][0]["title"] = title.into());
        clone_afresh(&project);
        project.run(&["import", "--github"]).exits(0);
        night(&project, day).exits(0);
    }
    assert_eq!(project.calls(), ["executor One"]);
}

#[test]
#[ignore = "needs gh, scripts/install-github-description, git-lfs and bubblewrap"]
fn large_files_reach_the_remote_with_and_without_the_sandbox() {
    for flag in ["--sandbox", "--no-sandbox"] {
        let mut project = Project::new(&tasks(1), "echo large >new.bin; tick", json!({}));
        project.prepare("git lfs install >/dev/null; git lfs track '*.bin' >/dev/null");
        let github = GitHub::serve(&mut project, json!({}));
        project.sh("git remote set-url origin file://$OUT/github/remote.git");

        on_day(&project, 1, &["run", "--pr", "--executor-only", flag]).exits(0);

        assert!(on_remote(&project, &format!("show {}:new.bin", github.head())).contains("oid sha256:"));
        let clone = format!("git clone -q -b {FIRST_BRANCH} $(git remote get-url origin) ../clone");
        assert_eq!(project.sh(&format!("{clone}; cat ../clone/new.bin")), "large");
    }
}
