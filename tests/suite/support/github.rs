//! A project whose `origin` is a bare repository, and whose real `gh` talks to tests/github-server.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{Project, Running, Value, json, until};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/github-server/github-server");
pub const TOKEN: &str = "stand-in-token";

/// When it is dropped, it asserts that all requests and replies agreed with GitHub's description of its API.
pub struct GitHub {
    folder: PathBuf,
    _server: Running,
}

impl GitHub {
    /// Pushes the project's `main`. The user `owner` is an administrator, `writer` may write and `reader` may not.
    pub fn serve(project: &mut Project, mut state: Value) -> Self {
        let folder = project.outside("out/github");
        project.sh("git init -q --bare -b main $OUT/github/remote.git
            git remote add origin $OUT/github/remote.git
            git push -q origin main");
        if state["permissions"].is_null() {
            state["permissions"] = json!({"owner": "admin", "writer": "write", "reader": "read"});
        }
        fs::write(folder.join("state.json"), state.to_string()).unwrap();
        let server = Running::start(Command::new(SERVER).arg(description()).arg(&folder));
        until("the stand-in listens", || project.out("github/port").ends_with('\n'));

        // Whoever runs `gh` in this project reaches only the stand-in.
        let (gh, port) = (project.sh("command -v gh"), folder.join("port"));
        let proxy = format!("proxy=http://127.0.0.1:$(cat '{}')", port.display());
        let default_host = if state["host"].is_null() { "GH_HOST=github.localhost" } else { "" };
        let variables = format!("{default_host} HTTP_PROXY=$proxy HTTPS_PROXY=$proxy");
        project.program("gh", &format!("{proxy}\n{variables} exec '{gh}' \"$@\""));
        project.env.push(("GH_TOKEN".into(), TOKEN.into()));
        project.env.push(("GH_REPO".into(), "acme/notes".into()));
        Self { folder, _server: server }
    }

    pub fn state(&self) -> Value {
        serde_json::from_slice(&fs::read(self.folder.join("state.json")).unwrap()).unwrap()
    }

    pub fn change(&self, change: impl FnOnce(&mut Value)) {
        let mut state = self.state();
        change(&mut state);
        fs::write(self.folder.join("state.json"), state.to_string()).unwrap();
    }

    /// The newest pull request.
    pub fn pull(&self) -> Value {
        self.state()["pulls"].as_array().and_then(|pulls| pulls.last()).expect("there is a pull request").clone()
    }

    pub fn body(&self) -> String {
        self.pull()["body"].as_str().unwrap().to_owned()
    }

    /// The commit that the remote, or the fork, has on the newest pull request's branch.
    pub fn head(&self) -> String {
        let head = &self.pull()["head"];
        let name = head["repo"]["full_name"].as_str().filter(|name| *name != "acme/notes").unwrap_or("remote");
        let output = Command::new("git")
            .arg("--git-dir")
            .arg(self.folder.join(format!("{name}.git")))
            .args(["rev-parse", head["ref"].as_str().unwrap()])
            .output();
        String::from_utf8(output.unwrap().stdout).unwrap().trim().to_owned()
    }

    /// Gives that commit a job in GitHub Actions with one step, in a suite of its own, and returns the id of both.
    pub fn check(&self, name: &str, conclusion: &str, log: &str) -> String {
        let head = self.head();
        let id = 1 + self.state()["steps"].as_object().map_or(0, |jobs| jobs.len());
        self.change(|state| {
            state["logs"][id.to_string()] = log.into();
            state["steps"][id.to_string()] = json!([{"name": "Check", "conclusion": conclusion}]);
            let (app, suite) = (json!({"slug": "github-actions"}), json!({"id": id}));
            let run = json!({"id": id, "name": name, "conclusion": conclusion, "app": app, "check_suite": suite});
            push(&mut state["checks"][&head], run);
            push(
                &mut state["workflowRuns"][&head],
                json!({"check_suite_id": id, "workflow_id": 1, "event": "pull_request"}),
            );
        });
        id.to_string()
    }

    /// Adds to the newest pull request's `comments`, `reviews` or `reviewComments`.
    pub fn add(&self, kind: &str, comment: Value) {
        let number = self.pull()["number"].to_string();
        self.change(|state| push(&mut state[kind][number], comment));
    }

    /// What the loop has written among these.
    pub fn replies(&self, kind: &str) -> Vec<String> {
        let all = self.state()[kind][self.pull()["number"].to_string()].as_array().cloned().unwrap_or_default();
        all.iter()
            .filter(|it| it["user"]["login"] == "owner")
            .map(|it| it["body"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Each request so far, as its method and path.
    pub fn requests(&self) -> Vec<String> {
        fs::read_to_string(self.folder.join("requests")).unwrap_or_default().lines().map(str::to_owned).collect()
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let faults = fs::read_to_string(self.folder.join("faults")).unwrap_or_default();
        if std::thread::panicking() {
            eprint!("{faults}");
        } else {
            assert_eq!(faults, "");
        }
    }
}

/// Shell text that starts the stand-in once more, for a command that runs in a network of its own.
pub fn start_in_shell() -> String {
    // A version manager's python3 needs the real home.
    format!(
        "rm $OUT/github/port; HOME='{}' '{SERVER}' '{}' $OUT/github & until [ -s $OUT/github/port ]; do sleep 0.05; done",
        std::env::var("HOME").unwrap(),
        description().display()
    )
}

fn description() -> PathBuf {
    let path = PathBuf::from(std::env::var("HOME").unwrap())
        .join(".cache/agentic-loop/github-description/api.github.com.json");
    assert!(path.exists(), "run scripts/install-github-description");
    path
}

pub fn issue(number: u64, title: &str, body: impl Into<Value>) -> Value {
    json!({"number": number, "title": title, "body": body.into(), "labels": ["agent"]})
}

/// GitHub calls a person who may only read a collaborator too.
pub fn comment(id: u64, author: &str, text: &str) -> Value {
    let user = json!({"login": author, "type": if author.ends_with("[bot]") { "Bot" } else { "User" }});
    let association = if author == "stranger" { "NONE" } else { "COLLABORATOR" };
    json!({"id": id, "user": user, "body": text, "author_association": association})
}

/// A comment on line 1 of `path`, which starts a thread unless it is a reply to the comment `first`.
pub fn line_comment(id: u64, first: Option<u64>, author: &str, path: &str, text: &str) -> Value {
    let mut comment = comment(id, author, text);
    comment["path"] = path.into();
    comment["line"] = 1.into();
    comment["diff_hunk"] = "@@ -0,0 +1 @@\n+the line".into();
    if let Some(first) = first {
        comment["in_reply_to_id"] = first.into();
    }
    comment
}

fn push(list: &mut Value, item: Value) {
    *list = list.as_array().into_iter().flatten().cloned().chain([item]).collect();
}

/// Replaces the project with a new clone of the remote, as a runner in CI has.
pub fn clone_afresh(project: &Project) {
    project.sh(r#"cd ..; rm -rf "$REPO"; git clone -q $OUT/github/remote.git "$REPO""#);
}
