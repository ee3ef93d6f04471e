//! What works without the sandbox works in it.

use super::{RUN, project};
use crate::parallel::assert_tidy;
use crate::support::{Project, json, tasks, until};

const HIDE: &str =
    "(setsid env -i bash -c 'trap \"\" TERM; while :; do echo >>'$OUT'/alive; sleep 0.02; done' &); await alive";

#[test]
#[ignore = "needs bubblewrap"]
fn a_process_dies_with_its_call_however_it_hides() {
    let gate = "rm -f $OUT/alive; sleep 0.3; test ! -e $OUT/alive";
    let project = project(&tasks(1), &format!("{HIDE}; finish"), json!({"gates": {"test": gate}}));
    project.run(&RUN).exits(0);
    assert_eq!(project.calls(), ["executor Task 1"]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_that_is_stopped_has_time_to_end_and_its_work_is_resumed() {
    let agent = "once first && { echo half >half.txt; trap 'sleep 0.2; echo saved >saved.txt; exit' TERM; hang & wait; }; finish";
    let project = project(&tasks(1), agent, json!({}));
    let run = project.start_until_hanging(&RUN);
    project.run(&["stop"]).exits(0);
    run.finish();
    until("all has ended", || project.processes().is_empty());

    project.run(&RUN).exits(0);

    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_1.txt", "half.txt", "saved.txt"]);
    assert_tidy(&project);
}

#[test]
#[ignore = "needs bubblewrap"]
fn commits_are_signed_and_pushed_with_a_key_that_no_agent_or_hook_can_read() {
    let project = project(
        &tasks(3),
        "cat ~/.ssh/key >>$OUT/seen; finish",
        json!({"git": {"push": true}, "parallel": {"jobs": 2}}),
    );
    project.sh(r#"mkdir ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
        echo "test@example.com $(cat ~/.ssh/key.pub)" >~/signers
        git config gpg.format ssh; git config user.signingKey ~/.ssh/key; git config commit.gpgSign true
        git config gpg.ssh.allowedSignersFile ~/signers
        git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main"#);
    project.hook("commit-msg", "cat ~/.ssh/key >>$OUT/seen; echo 'Checked: yes' >>$1");

    project.run(&RUN).exits(0);

    assert_eq!(
        project.git(&["log", "-3", "--format=%G? %an %(trailers:key=Checked,separator=)", "origin/main"]),
        ["G Test Checked: yes"; 3].join("\n")
    );
    assert_eq!(project.git(&["rev-parse", "main"]), project.git(&["rev-parse", "origin/main"]));
    assert_eq!(project.out("seen"), "");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_signer_that_fails_loses_no_work() {
    let project = project(&tasks(1), "finish", json!({}));
    project.sh("git config commit.gpgSign true; git config gpg.program false");
    project.run(&RUN).exits(1).says("git cannot sign");
    project.sh("git config commit.gpgSign false");
    project.run(&RUN).exits(0);
    assert_eq!(project.calls(), ["executor Task 1"]);
    assert_eq!(project.files_of("HEAD"), ["BACKLOG.md", "Task_1.txt"]);
}

#[test]
#[ignore = "needs git-lfs"]
fn large_files_are_read_stored_and_pushed() {
    let config = json!({"git": {"push": true}, "gates": {"test": "grep -q old old.bin && ! grep -s oid new.bin"}});
    let project = project(&tasks(1), "sed s/old/new/ old.bin >new.bin; tick", config);
    project.prepare("git lfs install >/dev/null; git lfs track '*.bin' >/dev/null; echo old >old.bin");
    project.sh(r#"git init -q --bare -b main ../remote; git remote add origin "file://$(dirname "$PWD")/remote"; git push -q origin main"#);

    project.run(&RUN).exits(0);

    assert_eq!(project.read("new.bin"), "new\n");
    assert_eq!(project.sh("git clone -q $(git remote get-url origin) ../clone; cat ../clone/new.bin"), "new");
}

#[test]
#[ignore = "needs bubblewrap"]
fn submodules_are_there() {
    let project = project(
        &tasks(1),
        "cp library/data.txt copy.txt; tick",
        json!({"gates": {"test": "test -e library/data.txt"}}),
    );
    project.prepare(
        "git init -q ../library; (cd ../library; echo data >data.txt; git add .; git commit -qm Data)
         git -c protocol.file.allow=always submodule --quiet add ../library library",
    );
    project.run(&RUN).exits(0);
    assert_eq!(project.read("copy.txt"), "data\n");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_planner_alone_writes_the_users_backlog_from_a_private_repository() {
    let project = project("", "echo '- [ ] Planned' >>BACKLOG.md; echo $PWD >$OUT/place", json!({}));
    project.run(&["run", "--planner-only"]).exits(0);
    assert_eq!(project.read("BACKLOG.md"), "- [ ] Planned\n");
    assert_eq!(project.subjects().len(), 0);
    assert!(project.out("place").contains("worktrees"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn gates_that_need_the_users_ignored_files_get_a_copy() {
    let config = json!({"gates": {"test": "test -e installed && echo changed >installed"}});
    let project = project(&tasks(1), "finish", config);
    project.prepare("echo installed >.gitignore; echo mine >installed");
    project.run(&RUN).exits(0).says("needs your ignored installed");
    assert_eq!(project.read("installed"), "mine\n");
    assert_tidy(&project);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_silent_agent_is_ended_although_the_sandbox_lives() {
    let config = json!({"intervals": {"idleTimeoutSeconds": 2}});
    let project = project(&tasks(1), "once first && while :; do :; done; finish", config);
    project.run(&RUN).exits(0).says("silent and idle");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_summary_names_the_branch_and_an_answer_names_the_same_way_of_running() {
    let project = Project::new(&tasks(1), "echo 'QUESTION: Which?'", json!({}));
    project.run(&["run", "--executor-only", "--branch=night", "--sandbox"]).exits(0).says("Branch  night");
    project
        .run(&["answer", "Task 1", "This"])
        .exits(0)
        .says("`agentic-loop run --branch night --sandbox --executor-only` takes it up");
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_gate_that_needs_a_hidden_file_gets_the_cure_and_no_fixer() {
    // The second gate names the file nowhere, but a rehearsal outside the sandbox has found that it needs it.
    for (gate, is_known) in [("test -e .env", false), ("test -e .en?", true)] {
        let project = project(&tasks(1), "finish", json!({"gates": {"test": gate}, "verify": {"enabled": true}}));
        project.prepare("echo .env >.gitignore; echo MADE_UP_TOKEN=a1b2c3d4e5f6 >.env");
        if is_known {
            project.run(&["doctor", "--gates", "--no-sandbox", "--yes"]).says("your ignored .env");
        }
        project.run(&RUN).exits(3).says("the sandbox hides your .env");
        assert_eq!(project.calls(), [""; 0]);
    }
}
