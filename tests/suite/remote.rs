//! Landing through a remote that other clones push to.

use crate::agent_calls::{EVENING, wait_minutes};
use crate::support::{BINARY, CLOCK, Project, Running, json, tasks};

/// Pushes to `../remote.git`, as does the clone in `../other`.
fn pushing(backlog: &str, agent: &str) -> Project {
    let project = Project::new(backlog, agent, json!({"git": {"push": true}})).with_env(CLOCK, EVENING);
    project.git(&["clone", "-q", "--bare", ".", "../remote.git"]);
    project.git(&["clone", "-q", "../remote.git", "../other"]);
    project.git(&["remote", "add", "origin", project.outside("remote.git").to_str().unwrap()]);
    project
}

fn push_from_elsewhere(project: &Project, path: &str, text: &str) {
    project.write(&format!("../other/{path}"), text);
    for args in [&["add", "-A"][..], &["commit", "-qm", "Elsewhere"], &["push", "-q"]] {
        project.git(&[&["-C", "../other"], args].concat());
    }
}

fn is_in_step(project: &Project) -> bool {
    project.git(&["-C", "../remote.git", "rev-parse", "main"]) == project.git(&["rev-parse", "HEAD"])
}

#[test]
fn four_clones_split_one_backlog_and_land_on_one_remote() {
    let backlog = format!("{}- [ ] Last\n  Depends on: Task 1, Task 2, Task 3, Task 4\n", tasks(16));
    let gate = "git add -A -- . ':!BACKLOG.md'; ls *.txt 2>/dev/null | sort | md5sum >>$OUT/gated";
    let project = Project::new(
        &backlog,
        "is planner && exit; on Last && ls >$OUT/last; finish",
        json!({"gates": {"test": gate}}),
    );
    project.git(&["clone", "-q", "--bare", ".", "../remote.git"]);
    project.git(&["-C", "../remote.git", "config", "receive.denyNonFastForwards", "true"]);
    let start = |shard: usize| {
        project.git(&["clone", "-q", "../remote.git", &format!("../clone{shard}")]);
        Running::start(project.command(BINARY).args([
            "run",
            "--repo-root",
            &format!("../clone{shard}"),
            "--shard",
            &format!("{shard}/4"),
            "--jobs",
            "2",
        ]))
    };
    (1..=4).map(start).collect::<Vec<_>>().into_iter().for_each(|shard| drop(shard.finish().exits(0)));
    project.git(&["pull", "-q", "--ff-only", "../remote.git", "main"]);
    assert_eq!((project.calls().len(), project.subjects().len(), project.read("BACKLOG.md")), (17, 17, String::new()));
    assert!((1..=4).all(|number| project.out("last").contains(&format!("Task_{number}.txt"))));
    for commit in project.git(&["rev-list", "HEAD"]).lines() {
        let digest = project
            .command("sh")
            .args(["-c", "git ls-tree --name-only $0 | grep txt | sort | md5sum", commit])
            .output()
            .unwrap();
        assert!(project.out("gated").contains(&*String::from_utf8_lossy(&digest.stdout)), "{commit} was not gated");
    }
}

#[test]
fn only_the_first_shard_plans_and_a_refused_push_needs_a_person() {
    let project = Project::new("", "echo '- [ ] New' >BACKLOG.md", json!({}));
    project.run(&["run", "--shard", "2/2"]).exits(2).says("no git remote named origin");
    project.git(&["clone", "-q", "--bare", ".", "../remote.git"]);
    project.git(&["remote", "add", "origin", "../remote.git"]);
    project.run(&["run", "--shard", "2/2"]).exits(0);
    assert!(project.calls().is_empty());
    project.hook("pre-push", "echo push >>$OUT/pushes; echo 'not tonight'; exit 1");
    project.run(&["run", "--shard", "1/2"]).exits(3).says("not tonight");
    assert_eq!((project.subjects().len(), project.out("pushes").lines().count()), (0, 4));
}

#[test]
fn a_remote_that_goes_away_is_waited_for_and_one_that_never_answered_is_not() {
    let project = pushing(&tasks(1), "mv \"$REPO/../remote.git\" $OUT; finish");
    let minutes = wait_minutes(&project.run(&["run", "--json"]).exits(1).says("cannot fetch"));
    assert_eq!((minutes.len(), &minutes[4..]), (17, &[1, 3, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5][..]));
    assert!(wait_minutes(&project.run(&["run", "--json"]).exits(1)).is_empty());
    std::fs::rename(project.outside("out/remote.git"), project.outside("remote.git")).unwrap();
    project.run(&["run"]).exits(0);
    assert_eq!((project.calls().len(), project.subjects().len(), is_in_step(&project)), (1, 1, true));
}

#[test]
fn a_branch_is_new_to_a_remote_that_has_its_name_only_in_a_folder() {
    let project = pushing(&tasks(1), "finish");
    project.git(&["-C", "../remote.git", "branch", "-m", "main", "team/main"]);
    project.run(&["run"]).exits(0);
    assert!(is_in_step(&project));
}

#[test]
fn a_push_whose_answer_is_lost_counts() {
    let project = pushing(&tasks(1), "finish");
    project.hook("pre-push", "read -r _ commit _; git push -q --no-verify origin $commit:refs/heads/main; exit 1");
    assert_eq!(project.run(&["run", "--json"]).exits(0).events("committed").len(), 1);
    assert_eq!((project.subjects().len(), is_in_step(&project)), (1, true));
}

#[test]
fn what_was_pushed_meanwhile_is_taken_with_the_users_own_new_tasks() {
    let project = pushing(&tasks(1), "finish");
    push_from_elsewhere(&project, "BACKLOG.md", &tasks(2));
    project.write("BACKLOG.md", tasks(1) + "- [ ] Mine\n");
    project.run(&["run"]).exits(0);
    assert_eq!(project.calls(), ["executor Task 1", "executor Task 2", "executor Mine"]);
    assert!(is_in_step(&project));
}

#[test]
fn a_remote_that_cannot_be_followed_needs_a_person() {
    let project = pushing(&tasks(1), "finish");
    push_from_elsewhere(&project, "shared", "theirs");
    project.write("shared", "mine");
    project.run(&["run"]).exits(3).says("the remote has changed shared");
    project.commit("Mine");
    project.run(&["run"]).exits(3).says("git pull --rebase");
    project.git(&["switch", "-q", "--detach"]);
    project.run(&["run"]).exits(2).says("HEAD is detached");
    assert_eq!((project.read("shared"), project.calls().len()), ("mine".into(), 0));
}

fn on_the_remote(project: &Project, script: &str) {
    project.program("pre-receive", &format!("read -r old new _\n{script}"));
    project.sh("cp ../bin/pre-receive ../remote.git/hooks/");
}

#[test]
fn a_task_whose_file_the_remote_refuses_is_blocked_and_the_others_land() {
    for complaint in ["Task_2.txt is too large", "a secret was found"] {
        let project = pushing(&tasks(4), "finish");
        on_the_remote(
            &project,
            &format!("! git cat-file -e $new:Task_2.txt 2>/dev/null || {{ echo '{complaint}'; exit 1; }}"),
        );
        let run = project.run(&["run", "--jobs=2", "--json"]).exits(1);
        assert_eq!(run.events("waiting").is_empty(), complaint.contains("Task_2"));
        assert_eq!(run.events("task-blocked")[0]["reason"], format!("the remote refuses it: {complaint}"));
        assert_eq!(project.sh("ls *.txt | xargs"), "Task_1.txt Task_3.txt Task_4.txt");
        assert_eq!(project.files_of(&project.parked()[0]), ["Task_2.txt"]);
        assert_eq!((project.subjects().len(), project.calls().len(), is_in_step(&project)), (4, 4, true));
    }
}

#[test]
fn a_remote_that_refuses_every_push_for_a_while_blocks_no_task() {
    for refusals in [6, 20] {
        let project = pushing(&tasks(2), "finish");
        on_the_remote(&project, &format!("echo >>$OUT/pushes; [ $(wc -l <$OUT/pushes) -gt {refusals} ]"));
        project.run(&["run"]).exits(0).says("origin refuses the push");
        assert_eq!((project.subjects().len(), project.calls().len(), is_in_step(&project)), (2, 2, true));
    }
}

#[test]
fn a_remote_that_never_takes_a_push_needs_a_person_and_the_work_is_kept() {
    let project = pushing(&tasks(3), "finish");
    on_the_remote(&project, "[ -e $OUT/open ] || { echo 'read-only tonight'; exit 1; }");
    project.run(&["run", "--jobs=2"]).exits(3).says("read-only tonight");
    assert_eq!(project.read("BACKLOG.md"), tasks(3));
    project.touch_out("open");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert_eq!((project.subjects().len(), project.calls().len()), (3, 3));
}

#[test]
fn shards_that_meet_a_red_base_take_the_first_fix() {
    let agent = "is fixer || { finish; exit; }; echo $$ >mended
        until [ $(grep -c fixer $OUT/calls) -ge 4 ]; do sleep 0.02; done";
    let project = Project::new(&tasks(16), agent, json!({"gates": {"test": "test -e mended"}}));
    project.git(&["clone", "-q", "--bare", ".", "../remote.git"]);
    let start = |shard: usize| {
        let clone = format!("../clone{shard}");
        project.git(&["clone", "-q", "../remote.git", &clone]);
        project.start(&["run", "--repo-root", &clone, "--shard", &format!("{shard}/4")])
    };
    (1..=4).map(start).collect::<Vec<_>>().into_iter().for_each(|shard| drop(shard.finish().exits(0)));
    project.git(&["pull", "-q", "--ff-only", "../remote.git", "main"]);
    assert_eq!((project.read("mended").lines().count(), project.subjects().len()), (1, 17));
}
