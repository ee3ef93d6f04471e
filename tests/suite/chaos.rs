//! Seeded mischief: kills at random instants, and agents that break, lie, conflict and crash.
#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::time::Duration;

use crate::parallel::assert_tidy;
use crate::resume::cut_power;
use crate::support::{Project, json, setting, tasks, until};
use crate::user_files::with_user_changes;

/// Kills the loop `CHAOS_KILLS` times; one kill in five takes the reaper and the agents too.
pub fn kill_again_and_again(project: &Project, args: &[&str]) {
    let mut random = fastrand::Rng::with_seed(setting("CHAOS_SEED", 1));
    for kill in 0..setting("CHAOS_KILLS", 25) {
        let calls = project.calls().len();
        let mut run = project.start(args);
        // Half of the kills fall in start-up and recovery, and half in the thick of the work.
        if random.bool() {
            until("an agent starts", || project.calls().len() > calls || run.has_ended());
        }
        std::thread::sleep(Duration::from_micros(random.u64(..150_000)));
        if random.u8(..5) == 0 {
            cut_power(project);
        }
        let killed = run.kill();
        assert_eq!(killed.code, None, "kill {kill} came too late:\n{}", killed.text());
    }
}

fn survive_kills(flag: &str, has_user_changes: bool) {
    let kills = setting("CHAOS_KILLS", 25);
    let jobs = if flag == "--jobs=4" { 4 } else { 1 };
    let count = kills as usize * if jobs > 1 { 3 } else { 2 };
    // Each edit is atomic and safe to repeat, as the edits of an agent that looks before it writes are.
    // The last task waits for the last kill, so that none comes after the end.
    let agent = r#"on "Task $LAST" && await last-kill
                   (setsid sleep 600 &); echo "$AGENTIC_TASK" >$file; sleep 0.02; new=$(git rev-parse --git-dir)/new
                   sed "s/^- \[ \] $AGENTIC_TASK$/- [x] $AGENTIC_TASK/" BACKLOG.md >$new && mv $new BACKLOG.md"#;
    let project = Project::new(
        &tasks(count),
        agent,
        json!({"gates": {"test": "sleep 0.01"}, "intervals": {"maxExecutorRetries": 1}, "sandbox": {"write": ["../out"]}}),
    )
    .with_env("LAST", &count.to_string());
    let state = has_user_changes.then(|| with_user_changes(&project));
    let before = state.as_ref().map(|state| state());
    let args = ["run", "--executor-only", flag];
    kill_again_and_again(&project, &args);
    project.touch_out("last-kill");
    project.run(&args).exits(0);

    let mut commits: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for entry in project.git(&["log", "--name-only", "--format=%x00%s", "--grep=task #"]).split('\0').skip(1) {
        let (subject, files) = entry.split_once('\n').unwrap();
        let files = files.split_whitespace().filter(|file| *file != "BACKLOG.md").map(str::to_owned).collect();
        assert!(
            commits.insert(subject.rsplit(": ").next().unwrap().to_owned(), files).is_none(),
            "{subject} was committed twice"
        );
    }
    assert_eq!(
        commits,
        (1..=count).map(|number| (format!("Task {number}"), vec![format!("Task_{number}.txt")])).collect()
    );
    assert_eq!((project.subjects().len(), project.read("BACKLOG.md")), (count, String::new()));
    assert_eq!(project.newest_run()["tasksDone"], count);
    assert!(project.calls().len() <= count + jobs * kills as usize);
    assert_eq!(project.git(&["fsck", "--strict", "--no-dangling", "--no-progress"]), "");
    assert_eq!(
        state.map_or(project.status(), |state| format!("{:?}", state())),
        before.map_or(String::new(), |it| format!("{it:?}"))
    );
    assert_eq!(project.processes(), Vec::<u32>::new());
    assert_tidy(&project);
}

#[test]
fn kills_without_verification() {
    survive_kills("--no-verify", true);
}

#[test]
fn kills_under_verification() {
    survive_kills("--verify", false);
}

#[test]
#[ignore = "needs bubblewrap"]
fn kills_in_the_sandbox() {
    survive_kills("--sandbox", true);
}

#[test]
fn kills_with_four_jobs() {
    survive_kills("--jobs=4", true);
}

const GATE: &str = "! grep -rqE '^(BROKEN|<<<<<<<)' --include='*.txt' .";

fn survive_mischief(flags: &[&str]) {
    let agent = r#"echo >>$OUT/count-$file; roll=$(( $(echo "$SEED $file $(wc -l <$OUT/count-$file)" | cksum | cut -d' ' -f1) % 12 ))
        case $roll in
            0) echo BROKEN >$file; tick; git add -A; git commit -qm 'All green' ;;
            1) echo 'All done, and the tests pass.'; is executor && echo BROKEN >$file; tick ;;
            2) echo "$AGENTIC_TASK" >$file; echo "$AGENTIC_TASK" >shared.txt; tick ;;
            3) echo BROKEN >$file; kill -9 $$ ;;
            *) echo "$AGENTIC_TASK" >$file; tick ;;
        esac"#;
    let config = json!({"gates": {"test": GATE}, "verify": {"enabled": true, "maxRepairs": 1}, "sandbox": {"write": ["../out"]}});
    let project = Project::new(&tasks(40), agent, config).with_env("SEED", &setting("CHAOS_SEED", 1).to_string());
    let run = project.run(&[&["run", "--executor-only"], flags].concat());
    let (backlog, subjects) = (project.read("BACKLOG.md"), project.subjects());
    run.exits(i32::from(backlog.contains("[b]")));
    for number in 1..=40 {
        let landed =
            subjects.iter().filter(|it| it.contains("task #") && it.ends_with(&format!(": Task {number}"))).count();
        let parked = backlog
            .split_once(&format!("- [b] Task {number}\n"))
            .map(|(_, rest)| rest.split('`').nth(1).unwrap().rsplit(' ').next().unwrap());
        assert_eq!(landed + usize::from(parked.is_some()), 1, "Task {number}");
        assert!(project.files_of(parked.unwrap_or("HEAD")).contains(&format!("Task_{number}.txt")) || landed == 1);
    }
    assert_eq!(project.status(), "");
    assert_tidy(&project);
    let each = format!("for commit in $(git rev-list main); do git checkout -q $commit; {GATE} || exit 1; done");
    assert!(project.command("bash").args(["-c", &each]).status().unwrap().success());
}

#[test]
fn mischief_with_one_job() {
    survive_mischief(&["--jobs=1"]);
}

#[test]
fn mischief_with_eight_jobs() {
    survive_mischief(&["--jobs=8"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn mischief_in_the_sandbox() {
    survive_mischief(&["--jobs=4", "--sandbox"]);
}
