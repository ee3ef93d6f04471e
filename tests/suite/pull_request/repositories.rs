//! Which repository is asked and gets the pull request: forks, private copies and GitHub Enterprise.

use super::{FIRST_BRANCH, night, on_day, project};
use crate::own_branch::add_task;
use crate::pushed_nights::{as_teammate, mark_merged};
use crate::support::github::{GitHub, TOKEN, comment, issue, line_comment};
use crate::support::{Project, Value, json};

const PROJECT: &str = "https://github.localhost/acme/notes.git";

/// A clone whose `origin` is the repository `name`, which starts as a copy of acme/notes. No variable names either.
fn clone_of(name: &str, mut own: Value, mut state: Value) -> (Project, GitHub) {
    own["permissions"] = json!({"owner": "admin"});
    state["repositories"][name] = own;
    let (mut project, github) = project("- [ ] First\n", "ls >$OUT/files; finish", json!({}), state);
    project.env.retain(|(variable, _)| variable != "GH_REPO");
    project.sh(&format!(
        "git clone -q --bare $OUT/github/remote.git $OUT/github/{name}.git
        git config --global url.$OUT/github/.insteadOf https://github.localhost/
        git config --global url.$OUT/github/remote.git.insteadOf {PROJECT}
        git remote set-url origin https://github.localhost/{name}.git"
    ));
    (project, github)
}

fn push_to_the_project(project: &Project, file: &str) {
    as_teammate(project, &format!("touch {file}; git add -A; git commit -qm {file}; git push -q"));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_private_copy_tells_its_upstream_nothing_and_takes_no_task_from_it() {
    let (project, github) =
        clone_of("me/copy", json!({"issues": [issue(1, "Ours", "")]}), json!({"issues": [issue(1, "Theirs", "")]}));
    project.git(&["remote", "add", "upstream", PROJECT]);
    project.run(&["import", "--github"]).exits(0).says("Ours");
    night(&project, 1).exits(0).says("stays in me/copy, which is no fork of acme/notes").says("/me/copy/pull/2");
    assert!(github.requests().iter().all(|request| request.contains("/me/copy")), "{:?}", github.requests());

    project.git(&["config", "remote.upstream.gh-resolved", "base"]);
    night(&project, 2).exits(0).says("updated https://github.localhost/me/copy/pull/2");
    let project = project.with_env("GH_REPO", "acme/notes");
    night(&project, 3).exits(0).says("updated https://github.localhost/me/copy/pull/2");

    // The copy moves to a server that is not GitHub.
    project.sh("git remote set-url origin $OUT/github/me/copy.git");
    night(&project, 4).exits(3).says("the push has not reached acme/notes");
    night(&project.with_env("GH_REPO", ""), 5).exits(2).says("the remote origin is not on GitHub");
    assert!(github.requests().iter().all(|request| request.starts_with("GET") || request.contains("/me/copy")));
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_contributors_fork_follows_the_projects_base_and_hears_its_maintainers() {
    let comments = json!({"1": [comment(1, "writer", "From a maintainer"), comment(2, "stranger", "UNSEEN")]});
    let state = json!({"permissions": {"writer": "write"}, "issues": [issue(1, "One", "")], "comments": comments});
    let (project, github) = clone_of("me/notes", json!({"parent": "acme/notes"}), state);
    project.git(&["remote", "add", "upstream", PROJECT]);
    project.git(&["remote", "set-url", "--push", "upstream", "no_push"]);
    project.run(&["import", "--github"]).exits(0).says("left out 1 comment");
    assert!(project.read("BACKLOG.md").contains("From a maintainer"));

    push_to_the_project(&project, "monday.txt");
    night(&project, 1).exits(0).says("opened https://github.localhost/acme/notes/pull/2").never_says("of yours");
    assert!(project.out("files").contains("monday.txt") && github.body().contains("Closes #1"));
    assert_eq!(github.pull()["head"]["label"], format!("me:{FIRST_BRANCH}"));

    push_to_the_project(&project, "tuesday.txt");
    let mut own = comment(4, "owner", "Sort it");
    own["author_association"] = "CONTRIBUTOR".into();
    for comment in [comment(3, "writer", "Rename it"), own, comment(5, "stranger", "UNSEEN")] {
        github.add("comments", comment);
    }
    night(&project, 2).exits(0).says("merged main into").says("replied to 2 findings");
    assert!(project.out("files").contains("tuesday.txt"));

    // A run that does not ask GitHub follows the project too.
    push_to_the_project(&project, "wednesday.txt");
    on_day(&project, 3, &["run", "--executor-only", "--branch", FIRST_BRANCH]).exits(0).says("merged main into");
    night(&project, 3).exits(0).never_says("replied");

    let head = github.head();
    let squash =
        format!("git pull -q --squash $OUT/github/me/notes.git {FIRST_BRANCH}; git commit -qm Squashed; git push -q");
    as_teammate(&project, &squash);
    mark_merged(&github, &head);
    add_task(&project, "Later");
    night(&project, 4).exits(0).says("/pull/3");
    assert_eq!(project.git(&["log", "-2", "--format=%s", &github.head()]), "Later\nSquashed");
    assert_eq!(project.calls().len(), 5);
}

#[test]
#[ignore = "needs gh and scripts/install-github-description"]
fn a_fork_keeps_its_pull_request_until_the_user_points_to_the_project() {
    let (project, github) = clone_of("acme/fork", json!({"parent": "acme/notes"}), json!({}));
    night(&project, 1).exits(0).says("to send it to acme/notes, add that").says("/acme/fork/pull/1");

    // This is what `gh repo set-default` writes for a repository that has no remote.
    project.git(&["config", "remote.origin.gh-resolved", "acme/notes"]);
    push_to_the_project(&project, "monday.txt");
    night(&project, 2).exits(0).says("opened https://github.localhost/acme/notes/pull/1");
    assert_eq!(github.pull()["head"]["repo"]["full_name"], "acme/fork");
    assert!(project.git(&["ls-tree", "--name-only", &github.head()]).contains("monday.txt"));
}

#[test]
#[ignore = "needs gh, scripts/install-github-description and ssh"]
fn an_enterprise_clone_asks_its_own_host_once_gh_is_logged_in_there() {
    let state = json!({"host": "git.example.test", "issues": [issue(1, "One", "")]});
    let (mut project, github) = project("", "finish", json!({}), state);
    project.env.retain(|(variable, _)| !variable.starts_with("GH_"));
    let login = |host: &str| format!("printf '{host}:\\n    oauth_token: {TOKEN}\\n' >>~/.config/gh/hosts.yml");
    project.sh(&format!(
        "mkdir -p ~/.config/gh; echo \"http_unix_socket: $OUT/github/socket\" >~/.config/gh/config.yml; {}
        git config --global url.$OUT/github/remote.git.insteadOf git@work:acme/notes.git
        git remote set-url origin git@work:acme/notes.git",
        login("github.localhost")
    ));
    // ssh reads its config from the account's own home folder, whatever HOME says.
    let ssh = project.sh("printf 'Host work\\nHostName git.example.test\\n' >$OUT/ssh-config; command -v ssh");
    project.program("ssh", &format!("exec '{ssh}' -F $OUT/ssh-config \"$@\""));
    let project = project.with_env("GH_ENTERPRISE_TOKEN", TOKEN);
    project.run(&["import", "--github"]).exits(3).says("gh auth login --hostname git.example.test");
    assert!(github.requests().is_empty());

    let project = project.with_env("GH_ENTERPRISE_TOKEN", "");
    project.sh(&login("git.example.test"));
    project.run(&["import", "--github"]).exits(0).says("Added 1 task");
    night(&project, 1).exits(0).says("opened https://");
    github.add("reviewComments", line_comment(10, None, "writer", "One.txt", "Use a set"));
    github.change(|state| state["resolvedThreads"] = json!([10]));
    night(&project, 2).exits(0).says("(1 comment left out)");
}
