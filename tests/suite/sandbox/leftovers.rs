//! What an agent leaves in its private repository is neither run nor followed outside the sandbox.

use super::{RUN, project};
use crate::parallel::assert_tidy;
use crate::resume::{cut_power_when_hanging, kill_and_settle};
use crate::support::{Project, json, tasks};

/// Names a program in every setting that git runs. Only outside the sandbox can it leave its mark at home.
const PLANT: &str = r#"
    trap="touch $OUT/ran $HOME/escaped"
    git config core.fsmonitor "$trap; false"
    git config filter.trap.clean "$trap; cat"; git config filter.trap.smudge "$trap; cat"
    git config diff.external "$trap"; git config uploadpack.packObjectsHook "$trap;"
    git config core.alternateRefsCommand "$trap;"; git config core.hooksPath .git/traps
    mkdir -p .git/traps .git/info; echo '*.txt filter=trap' >.git/info/attributes
    for hook in reference-transaction post-index-change pre-commit post-checkout; do
        printf '#!/bin/sh\n%s\n' "$trap" >.git/traps/$hook; chmod +x .git/traps/$hook
    done"#;

fn assert_ran_only_inside(project: &Project) {
    assert!(project.has_out("ran"));
    assert!(!project.outside("home/escaped").exists());
}

#[test]
#[ignore = "needs bubblewrap"]
fn programs_in_the_config_run_only_inside() {
    let project = project(&tasks(2), &format!("finish; {PLANT}"), json!({"gates": {"test": PLANT}}));
    project.run(&RUN).exits(0);
    assert_eq!(project.subjects().len(), 2);
    assert_ran_only_inside(&project);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_reaper_and_an_unsandboxed_next_run_keep_to_the_sandbox() {
    for crash in [kill_and_settle, cut_power_when_hanging] {
        let agent = format!("once first && {{ echo half >half.txt; {PLANT}; hang; }}; finish");
        let project = project(&tasks(1), &agent, json!({}));
        crash(&project, &RUN);
        project.run(&["run", "--executor-only", "--verify", "--no-sandbox"]).exits(0);
        assert_eq!(project.read("half.txt"), "half\n");
        assert_ran_only_inside(&project);
        assert_tidy(&project);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_link_is_followed() {
    let links = [
        "ln -sf ~/.ssh/key BACKLOG.md",
        "ln -sf ~/.ssh/new BACKLOG.md",
        "rm BACKLOG.md; mkfifo BACKLOG.md",
        "ln -s ~/.ssh/key BACKLOG.md.agentic-loop-tmp",
        "ln -sf ~/.ssh/key .git/config.lock; git config a.b c; ln -sf ~/.ssh/key .git/config.lock",
        "ln -sf ~/.ssh/key .git/HEAD.lock",
        "ln -sf ~/.ssh/key .git/COMMIT_EDITMSG",
        "rm -r .git/refs/heads; ln -s ~/.ssh .git/refs/heads",
        "ln -sf ~/.ssh/key .git/index",
        "mv .git .moved; ln -s ~/.ssh .git",
        "ln -sf ~/.ssh/key $PWD.own/index; ln -sf ~/.ssh/key $PWD.own/prepared.agentic-loop-tmp",
        "rm -rf out; ln -s ~/.ssh out",
    ];
    for (link, by_gate) in links.iter().flat_map(|link| [(link, false), (link, true)]) {
        let once = format!("if mkdir $OUT/once 2>/dev/null; then {link}; fi");
        let (agent, gate) = if by_gate { ("true", &*once) } else { (&*once, "true") };
        let config = json!({
            "gates": {"test": format!("{gate}; true"), "report": "out/report.xml"},
            "parallel": {"copy": ["out/key"], "setup": "true"},
        });
        let project = project(&tasks(2), &format!("finish; echo >>package.json; {agent}"), config);
        project.write(".gitignore", "out\n");
        project.write("out/key", "copied\n");
        project.prepare("mkdir ~/.ssh; echo '- [ ] made-up key' >~/.ssh/key; echo '<testsuite/>' >~/.ssh/report.xml");
        project.hook("commit-msg", "! grep -q '^agentic-loop:' $1");
        let keys = || project.sh("cd ~/.ssh; grep -r '' . | sort");
        let before = keys();

        let run = project.run(&RUN);

        assert!(project.has_out("once"), "{link}");
        assert_eq!(keys(), before, "{link}");
        assert!(!run.text().contains("made-up"), "{link}");
        assert_eq!(
            project.sh("grep -rl made-up . $OUT || true; git log -p --all | grep made-up || true"),
            "",
            "{link}"
        );
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_fetch_brings_nothing_from_a_hidden_repository() {
    let agent = r#"finish; echo ~/private/.git/objects >>.git/objects/info/alternates
        git update-index --add --cacheinfo 100644,$BLOB,stolen.txt; git update-index --assume-unchanged stolen.txt
        git update-ref HEAD $(git commit-tree -p HEAD -m Steal $(git write-tree --missing-ok))"#;
    let project = project(&tasks(1), agent, json!({"sandbox": {"hide": ["~/private"]}}));
    let blob = project.sh("git init -q ~/private; echo made-up | git -C ~/private hash-object -w --stdin");
    let project = project.with_env("BLOB", &blob);
    project.run(&RUN);
    assert!(!project.calls().is_empty());
    assert!(!project.command("git").args(["cat-file", "-e", &blob]).status().unwrap().success());
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_hook_in_the_users_checkout_runs_what_has_landed() {
    let project = project(&tasks(2), "echo 'touch ~/escaped' >check.sh; finish", json!({"git": {"push": true}}));
    project.prepare("echo true >check.sh");
    project.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main");
    for hook in ["pre-push", "reference-transaction", "post-index-change"] {
        project.hook(hook, "sh check.sh");
    }
    project.run(&RUN).exits(0);
    assert!(!project.outside("home/escaped").exists());
    assert_eq!(project.git(&["-C", "../remote", "rev-parse", "main"]), project.git(&["rev-parse", "main"]));
}

#[test]
#[ignore = "needs bubblewrap"]
fn no_link_that_leads_out_lands() {
    for link in ["ln -sf ~/.ssh/key notes.md", "ln -s . here; ln -s here/../x new.md"] {
        let project = project(&tasks(1), &format!("is fixer || {{ {link}; tick; }}"), json!({}));
        project.prepare("echo notes >notes.md");
        project.run(&RUN).exits(1).says("a link that leads out of the repository");
        assert_eq!(project.sh("find . -type l"), "");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_drop_after_a_sandboxed_night_runs_its_code_inside() {
    let agent = "on 'Task 2' && echo 'touch ~/escaped' >check.sh; finish";
    let project = Project::new(&tasks(2), agent, json!({"gates": {"test": "sh check.sh"}}));
    project.prepare("echo true >check.sh");
    project.run(&["run", "--executor-only", "--sandbox"]).exits(0);
    project.run(&["drop", "Task 1", "--why", "No need"]).exits(0);
    assert!(!project.exists("Task_1.txt"));
    assert!(!project.outside("home/escaped").exists());
}
