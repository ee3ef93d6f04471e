//! The four kinds of config that people have. A promise about defaults is tried under each.

use std::fs;

use super::{CONFIG, Project, Value, json};

/// Starts the scripted `agent`, and prints its reply as claude would.
const CLAUDE: &str = r#"[ "$1" = --version ] && echo 2.1.0 && exit
[ "$1" = auth ] && exit
reply=$(agent "$@") || exit
printf %s "$reply" | perl -MJSON::PP -0777 -e \
    'print JSON::PP->new->encode({type => "result", is_error => \0, result => <STDIN> || "Done."}), "\n"'"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Config {
    None,
    /// What `init` writes. That turns the sandbox on where it works, and then `$OUT` is opened to the scripts.
    Init,
    /// `{"engine": "claude"}`.
    Short,
    /// A config of the original module, whose commits are not verified.
    Module,
}

impl Config {
    pub const ALL: [Self; 4] = [Self::None, Self::Init, Self::Short, Self::Module];
    pub const VERIFIED: [Self; 3] = [Self::None, Self::Init, Self::Short];

    /// As `Project::new`, with this kind of config.
    pub fn project(self, backlog: &str, agent: &str) -> Project {
        self.apply_to(Project::new(backlog, agent, json!({})))
    }

    /// Puts this kind of config in place of the project's, as part of its first commit.
    ///
    /// The engine is a `claude` that runs the project's scripted agent. The test gate is `make test`, which fails while
    /// there is a file `red`, unless the project has a Makefile of its own. `run` makes one iteration.
    pub fn apply_to(self, project: Project) -> Project {
        // A failed assertion then says which config it was.
        eprintln!("config: {self:?}");
        fs::remove_file(project.root.join(CONFIG)).unwrap();
        project.program("claude", CLAUDE);
        if !project.exists("Makefile") {
            project.write("Makefile", "all:\ntest:\n\ttest ! -e red\n.PHONY: all test\n");
        }
        match self {
            Self::None => drop(project.run(&["trust"]).exits(0)),
            Self::Init => init(&project),
            Self::Short => project.write(CONFIG, r#"{"engine": "claude"}"#),
            Self::Module => {
                let build = json!({"linuxScript": "build.sh", "linuxTestCommand": "make test"});
                let config = json!({"engine": "claude", "buildMatrix": {"linux": ["debug"]}, "build": build});
                project.write(CONFIG, config.to_string());
                project.write("build.sh", "make\n");
            }
        }
        project.prepare("");
        project.with_env("MAX_ITERATIONS_OVERRIDE", "1")
    }
}

fn init(project: &Project) {
    project.run(&["init"]).exits(0);
    let mut config: Value = serde_json::from_str(&project.read(CONFIG)).unwrap();
    if config["sandbox"]["enabled"] == true {
        config["sandbox"]["write"] = json!(["../out"]);
        project.write(CONFIG, config.to_string());
    }
}
