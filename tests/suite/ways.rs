//! One piece of work, done in each of the ways that verify it. A promise about commits holds in all of them.

use crate::support::{Finished, Project, Running, Value, tasks};
use crate::walk::{plain_tasks, with_plan};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    RunInPlace,
    /// In private with one job, as by default.
    RunAlone,
    RunInPrivate,
    WalkInPlace,
    WalkInPrivate,
    Goal,
}

impl Way {
    pub const ALL: [Self; 5] =
        [Self::RunInPlace, Self::RunInPrivate, Self::WalkInPlace, Self::WalkInPrivate, Self::Goal];
    pub const IN_PLACE: [Self; 2] = [Self::RunInPlace, Self::WalkInPlace];
    /// Only these have a clean checkout, and so a closing check.
    pub const PRIVATE: [Self; 4] = [Self::RunAlone, Self::RunInPrivate, Self::WalkInPrivate, Self::Goal];

    pub fn args(self) -> &'static [&'static str] {
        match self {
            Self::RunInPlace | Self::RunAlone => &["run", "--executor-only", "--verify"],
            Self::RunInPrivate => &["run", "--executor-only", "--jobs=2"],
            Self::WalkInPlace => &["walk", "--verbose"],
            Self::WalkInPrivate => &["walk", "--verbose", "--parallel-implementers"],
            Self::Goal => &["goal", "Task 1"],
        }
    }

    pub fn is_run(self) -> bool {
        matches!(self, Self::RunInPlace | Self::RunAlone | Self::RunInPrivate)
    }

    /// The exit code when the work is given up.
    pub fn gives_up(self) -> i32 {
        if self.is_run() { 1 } else { 3 }
    }

    /// A project with one task. Its first attempt runs `work`, every repair runs `repair`, and the judges approve.
    pub fn project(self, work: &str, repair: &str, config: Value) -> Project {
        let script = format!(
            r#"if is executor || is fixer || is repairer; then
                if once work; then {work}
                else cat $OUT/prompt-$AGENTIC_ROLE >>$OUT/repair-prompt; {repair}
                fi
                {tick}; exit 0
            fi"#,
            tick = if self.is_run() { "tick" } else { "true" }
        );
        let project = with_plan(&plain_tasks(1), &script, config);
        project.write("BACKLOG.md", tasks(1));
        project.prepare("");
        if Self::IN_PLACE.contains(&self) { project.in_place() } else { project }
    }

    pub fn start(self, project: &Project) -> Running {
        project.start(self.args())
    }

    #[track_caller]
    pub fn run(self, project: &Project) -> Finished {
        // A failed assertion then says which way it was.
        eprintln!("{self:?}");
        self.start(project).finish()
    }
}

/// Whether any commit of `main` touches this path.
pub fn is_committed(project: &Project, path: &str) -> bool {
    !project.git(&["log", "--format=%s", "main", "--", path]).is_empty()
}

/// What the parked refs have at this path.
pub fn parked_versions(project: &Project, path: &str) -> String {
    project.sh(&format!("for ref in $(git for-each-ref --format='%(refname)' refs/agentic-loop/parked); do git show $ref:{path} 2>/dev/null || true; done"))
}
