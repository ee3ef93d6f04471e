//! A command that the loop prints, typed as it stands, acts where the run did and is as confined.

use crate::support::{BINARY, CONFIG, Config, Finished, Project, Running, json, tasks};
use crate::walk::{plain_tasks, roles, task, with_plan};
use crate::ways::is_committed;

const FOCUS: &str = "Keep `main` as it's  $(touch $OUT/expanded)";
/// Asks once, and then does the work. `$JAIL` is set only in the sandbox.
const ASKER: &str = r#"if is executor; then
    echo "${JAIL:-free}" >>$OUT/places
    if once asked; then echo 'QUESTION: Which one?'; else touch made; [ -f BACKLOG.md ] && tick; fi
    exit 0
fi"#;

/// The commands that `text` has between backticks, or at the end of a line.
fn printed(text: &str) -> Vec<String> {
    let command_at = |start: usize| {
        let line = text[start..].lines().next().unwrap();
        let ends = line.match_indices('`').map(|(end, _)| end).chain([line.len()]);
        ends.map(|end| &line[..end]).find(|command| shlex::split(command).is_some()).unwrap().to_owned()
    };
    let is_command = |start: &usize| text[..*start].ends_with(['`', '\n']) || text[..*start].ends_with("  ");
    text.match_indices("agentic-loop ").map(|(start, _)| start).filter(is_command).map(command_at).collect()
}

#[track_caller]
fn the_one(text: &str, verb: &str) -> String {
    let found = printed(text).into_iter().find(|command| command.split(' ').nth(1) == Some(verb));
    found.unwrap_or_else(|| panic!("no `{verb}` in:\n{text}"))
}

/// Types a command into a shell, in this folder beside the repository.
fn type_in(project: &Project, folder: &str, command: &str) -> Finished {
    project.program("agentic-loop", &format!("exec {} \"$@\"", shlex::try_quote(BINARY).unwrap()));
    Running::start(project.command("bash").current_dir(project.outside(folder)).args(["-c", command])).finish()
}

/// Moves the config to where only `--config` finds it, and gives it a wrapper that only `--sandbox` turns on.
fn far_away(project: Project) -> Project {
    let sandbox = json!({"enabled": false, "wrapper": ["jail"]});
    project.configure(json!({"sandbox": sandbox, "gates": {"test": "echo ${JAIL:-free} >>$OUT/places"}}));
    project.program("jail", r#"JAIL=confined exec "$@""#);
    project.prepare(&format!("mv {CONFIG} \"../out/it's mine.json\""));
    project
}

/// Starts a night with every flag that says where it acts. The paths are relative to a folder outside the repository.
fn start_night(project: &Project, args: &[&str]) -> Running {
    let paths = ["--repo-root", "../my repo", "--config", "it's mine.json", "--state-dir", "my state"];
    let mut command = project.command(BINARY);
    command.current_dir(project.outside("out")).args(args).args(paths);
    Running::start(command.args(["--branch", "night", "--sandbox", "--focus", FOCUS]))
}

#[track_caller]
fn assert_like_the_night(project: &Project) {
    assert_eq!(project.git(&["ls-tree", "--name-only", "night", "made"]), "made");
    assert!(!is_committed(project, "made") && !project.exists("made"));
    assert!(project.out("places").lines().all(|place| place == "confined"), "{}", project.out("places"));
    assert!(project.out("prompt-executor").contains(FOCUS) && !project.has_out("expanded"));
    assert!(!project.exists(".git/agentic-loop/runs"));
}

#[test]
fn a_goal_carries_on_after_a_question() {
    let project = far_away(with_plan("", ASKER, json!({})));
    let night = start_night(&project, &["goal", "Export"]).finish().exits(3).text();
    let answered = type_in(&project, "home", &format!("{} This", the_one(&night, "answer"))).exits(0).text();
    assert_eq!(the_one(&answered, "goal"), the_one(&night, "goal"));
    type_in(&project, "home", &the_one(&night, "goal")).exits(0);
    assert_like_the_night(&project);
}

#[test]
fn a_goal_stays_on_its_branch_under_every_config() {
    for config in Config::ALL {
        let project = config.apply_to(with_plan("", ASKER, json!({})));
        let night = project.run(&["goal", "Export", "--branch", "night"]).exits(3).text();
        type_in(&project, "my repo", &the_one(&night, "goal")).exits(0);
        assert_eq!(project.git(&["ls-tree", "--name-only", "night", "made"]), "made");
        assert!(!is_committed(&project, "made"));
    }
}

#[test]
fn a_walk_goes_on_past_a_gate_and_a_question_with_its_own_plan() {
    let project = with_plan(&plain_tasks(2), ASKER, json!({}));
    project.write("my plan.md", task(7, "- **Human gate:** Approve the design"));
    let project = far_away(project);
    let gated = start_night(&project, &["walk", "--plan", "my plan.md"]).finish().exits(3).text();
    let asked = type_in(&project, "home", &the_one(&gated, "walk")).exits(3).text();
    type_in(&project, "home", &the_one(&asked, "logs")).exits(0).says("Which one?");
    let answered = type_in(&project, "home", &format!("{} This", the_one(&asked, "answer"))).exits(0).text();
    type_in(&project, "home", &the_one(&answered, "walk")).exits(0).says("1 of 1 in all");
    assert_like_the_night(&project);
}

#[test]
fn the_mornings_commands_find_the_night_and_keep_its_flags() {
    let agent = roles(&ASKER.replace("echo 'QUESTION: Which one?'", "echo 'QUESTION: Which one?'; mark b"));
    let project = far_away(Project::new(&tasks(1), &agent, json!({})));
    let night = start_night(&project, &["run", "--executor-only", "--max-cost", "5"]).finish().exits(0).text();
    type_in(&project, "home", &the_one(&night, "review")).exits(2).says("needs a terminal");
    let logs = the_one(&night, "review").replacen("review", "logs", 1);
    assert_eq!(the_one(&type_in(&project, "home", &logs).exits(0).text(), "answer"), the_one(&night, "answer"));

    let report = format!("{} --output ../out/report.md", the_one(&night, "report"));
    type_in(&project, "home", &report).exits(0);
    assert!(project.out("report.md").contains("Which one?"));

    let answered = type_in(&project, "home", &format!("{} This", the_one(&night, "answer"))).exits(0).text();
    let again = the_one(&answered, "run");
    type_in(&project, "home", &again).exits(0).says("budget $5.00");
    assert_like_the_night(&project);

    let drop = the_one(&night, "answer").replacen("answer", "drop --redo", 1);
    assert_eq!(the_one(&type_in(&project, "home", &drop).exits(0).text(), "run"), again);
    type_in(&project, "home", &again).exits(0);
    assert_like_the_night(&project);
}

#[test]
fn a_second_run_is_told_how_to_stop_the_first_and_the_report_how_to_carry_it_on() {
    let agent = "echo ${JAIL:-free} >>$OUT/places; once first && hang; touch made; tick";
    let project = far_away(Project::new(&tasks(1), agent, json!({})));
    let night = start_night(&project, &["run", "--executor-only"]);
    crate::support::until("it hangs", || project.has_out("hanging"));
    let busy = project.run(&["run", "--config", "../out/it's mine.json"]).exits(5).text();
    type_in(&project, "my repo", &the_one(&busy, "status")).exits(0).says("running");
    type_in(&project, "my repo", &the_one(&busy, "stop")).exits(0);
    let night = night.finish().exits(130).text();

    type_in(&project, "home", &format!("{} --output ../out/report.md", the_one(&night, "report"))).exits(0);
    type_in(&project, "home", &the_one(project.out("report.md").split_once("```").unwrap().1, "run"))
        .exits(0)
        .says("Resuming");
    assert_like_the_night(&project);
}

#[test]
fn the_commands_still_work_once_the_branch_is_merged() {
    for merge in ["git merge -q night", "git merge -q night; git branch -d night"] {
        let project = Project::new(&tasks(1), "if once asked; then mark b; else finish; fi", json!({}));
        let night = project.run(&["run", "--executor-only", "--branch", "night"]).exits(0).text();
        project.sh(merge);
        let answered = type_in(&project, "my repo", &format!("{} This", the_one(&night, "answer"))).exits(0).text();
        type_in(&project, "my repo", &the_one(&answered, "run")).exits(0);
        assert_eq!(project.git(&["ls-tree", "--name-only", "night", "Task_1.txt"]), "Task_1.txt", "{merge}");
        assert!(!is_committed(&project, "Task_1.txt"));
    }
}

#[test]
fn drop_is_confined_after_a_sandboxed_night_whatever_has_run_since() {
    for (flags, place) in [(&[][..], "confined"), (&["--no-sandbox"], "free")] {
        let config = json!({
            "sandbox": {"enabled": false, "wrapper": ["jail"]},
            "gates": {"test": "echo ${JAIL:-free} >>$OUT/places"},
            "logging": {"keepRuns": 1},
        });
        let project = Project::new(&tasks(2), "is executor && finish; true", config);
        project.program("jail", r#"JAIL=confined exec "$@""#);
        project.run(&["run", "--sandbox", "--branch", "night"]).exits(0);
        project.run(&["run", "--planner-only"]).exits(0);
        project.sh("rm $OUT/places");
        project.run(&[&["drop", "--branch", "night", "Task 1"], flags].concat()).exits(0);
        let places = project.out("places");
        assert!(!places.is_empty() && places.lines().all(|seen| seen == place), "{places}");
    }
}
