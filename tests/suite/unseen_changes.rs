//! Seeded: agents make changes that git does not see, while a scripted user commits, stashes and edits.
#![cfg(target_os = "linux")]

use crate::support::{Project, json, setting, tasks};

/// Each task leaves a check that holds where it was done. Most hold only through something that git leaves out.
const AGENT: &str = r#"name=${file%.txt}; roll=$(( $(echo "$SEED $name $AGENTIC_ROLE" | cksum | cut -d' ' -f1) % 8 ))
    check() { mkdir -p checks; echo "$1" >checks/$name; }
    if is fixer; then [ $roll -lt 4 ] && check true; exit 0; fi
    case $roll in
        0) mkdir -p ignored; touch ignored/$name; check "test -e ignored/$name" ;;
        1) chmod +x slots/$name; check "test -x slots/$name" ;;
        2) printf 'line\r\n' >$name.text; check "grep -q \$'\r' $name.text" ;;
        3) git update-index --assume-unchanged slots/$name; echo new >slots/$name; check "grep -q new slots/$name" ;;
        4) git update-index --skip-worktree slots/$name; echo new >slots/$name; check "grep -q new slots/$name" ;;
        5) mkdir $name.folder; check "test -d $name.folder" ;;
        *) echo new >slots/$name; check "grep -q new slots/$name" ;;
    esac; tick"#;
const GATE: &str = "for check in checks/*; do [ ! -e $check ] || bash $check || exit 1; done";
const TASKS: usize = 24;

/// Does one thing that users do, with a line of its own, and tries again while the loop holds a lock.
fn act(project: &Project, random: &mut fastrand::Rng, line: &str) {
    let edit = format!("echo {line} >user/{line}");
    let script = match random.u8(..4) {
        0 => format!("{edit}; again git add user/{line}; again git commit -qm {line} user/{line}"),
        1 => format!("{edit}; again git add user/{line}; again git stash -q -- user/{line}"),
        2 => format!("echo {line} >>user/notes"),
        _ => edit,
    };
    let again = r#"again() { for try in $(seq 40); do "$@" && return; sleep 0.05; done; true; }"#;
    project.sh(&format!("{again}; mkdir -p user; {script}"));
}

fn survive(jobs: &str, begins_dirty: bool) {
    let seed = setting("CHAOS_SEED", 1);
    let config = json!({"gates": {"test": GATE}, "verify": {"enabled": true, "maxRepairs": 1}});
    let project = Project::new(&tasks(TASKS), AGENT, config).with_env("SEED", &seed.to_string());
    project.prepare(&format!(
        "mkdir slots user; touch user/notes; for number in $(seq {TASKS}); do echo old >slots/Task_$number; done
        echo ignored/ >.gitignore; echo '*.text text' >.gitattributes; git config core.fileMode false"
    ));
    if begins_dirty {
        project.write("user/notes", "first\n");
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let mut run = project.start(&["run", "--executor-only", "--jobs", jobs]);
    crate::support::until("it has begun", || !project.calls().is_empty());
    let mut lines = Vec::new();
    while !run.has_ended() && lines.len() < 40 {
        lines.push(format!("line-{}-of-mine", lines.len()));
        act(&project, &mut random, &lines[lines.len() - 1]);
        std::thread::sleep(std::time::Duration::from_millis(random.u64(..300)));
    }
    run.finish().exits(1).says("gave up on");

    project.assert_every_commit_passes(GATE);
    let landed = project.subjects().iter().filter(|subject| subject.contains("task #")).count();
    assert_eq!(landed + project.read("BACKLOG.md").matches("[b]").count(), TASKS);
    assert!(landed > 0);
    // In place, an edit during an agent's call counts as its work, and so may be committed or parked with that.
    let refs = if jobs == "1" && !begins_dirty { "--all" } else { "" };
    let kept = project.sh(&format!("cat user/*; git log -p -m {refs} $(git stash list --format=%H) main -- user"));
    for line in &lines {
        assert!(kept.lines().any(|kept| kept.trim_start_matches('+') == line), "{line} is lost");
    }
    assert_eq!(project.git(&["fsck", "--no-dangling", "--no-progress"]), "");
}

#[test]
fn in_place() {
    survive("1", false);
}

#[test]
fn with_one_private_job() {
    survive("1", true);
}

#[test]
fn with_eight_jobs() {
    survive("8", false);
}
