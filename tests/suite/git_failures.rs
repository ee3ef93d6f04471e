//! Seeded: one git command fails at a random place in a night.

use crate::support::{Project, json, setting, tasks};

const TASKS: usize = 3;

/// The `git` on PATH counts the loop's commands, and fails the one whose number is in `$OUT/failing`.
fn project() -> Project {
    let project = Project::new(&tasks(TASKS), "echo done >$file; tick", json!({"gates": {"test": "true"}}));
    project.touch_out("failing");
    let real = project.sh("command -v git");
    project.program(
        "git",
        &format!(
            r#"[ "$2" = maintenance.auto=false ] || exec {real} "$@"
            echo "$$ $*" >>$OUT/commands
            mapfile -O 1 commands <$OUT/commands; read -r failing <$OUT/failing
            [[ ${{commands[failing]}} = "$$ "* ]] || exec {real} "$@"
            echo "$*" >$OUT/failed; echo 'fatal: out of memory' >&2; exit 128"#
        ),
    );
    project
}

fn survive(flags: &[&str], branch: &str) {
    let args = [&["run", "--executor-only"], flags].concat();
    let calm = project();
    calm.run(&args).exits(0);
    let commands = calm.out("commands").lines().count();
    let mut random = fastrand::Rng::with_seed(setting("CHAOS_SEED", 1));
    let mut places: Vec<usize> = (1..=commands).collect();
    random.shuffle(&mut places);
    for place in places.into_iter().take(setting("CHAOS_FAILURES", 6) as usize) {
        let project = project();
        project.write("../out/failing", place.to_string());
        let first = project.run(&args);
        let failed = format!("command {place}: {}{}", project.out("failed"), first.text());
        if first.code != Some(0) {
            project.write("../out/failing", "");
            let second = project.run(&args);
            assert_eq!(second.code, Some(0), "{failed}\n{}", second.text());
        }
        let landed = project.sh(&format!("git log --format=%s {branch} | sed -n 's/.*Task //p' | sort | xargs"));
        assert_eq!(landed, "1 2 3", "{failed}");
        let files = project.git(&["ls-tree", "--name-only", branch]);
        assert_eq!(files.matches(".txt").count(), TASKS, "{failed}");
        assert_eq!(project.git(&["show", &format!("{branch}:BACKLOG.md")]), "", "{failed}");
        assert_eq!(project.status(), "", "{failed}");
    }
}

#[test]
fn without_verification() {
    survive(&["--no-verify"], "main");
}

#[test]
fn under_verification() {
    survive(&["--verify"], "main");
}

#[test]
fn with_jobs() {
    survive(&["--jobs=3"], "main");
}

#[test]
fn on_a_branch() {
    survive(&["--branch=night"], "night");
}
