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
        state["permissions"] = json!({"owner": "admin", "writer": "write", "reader": "read"});
        fs::write(folder.join("state.json"), state.to_string()).unwrap();
        let server = Running::start(Command::new(SERVER).arg(description()).arg(&folder));
        until("the stand-in listens", || project.out("github/port").ends_with('\n'));

        // Whoever runs `gh` in this project reaches only the stand-in.
        let (gh, port) = (project.sh("command -v gh"), folder.join("port"));
        let proxy = format!("proxy=http://127.0.0.1:$(cat '{}')", port.display());
        let variables = "GH_HOST=github.localhost HTTP_PROXY=$proxy HTTPS_PROXY=$proxy";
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
    json!({"id": id, "user": {"login": author, "type": "User"}, "body": text, "author_association": "COLLABORATOR"})
}
