//! Gates run in a checkout that no agent enters, so what git would not commit cannot sway a verdict.

use crate::support::{Project, json, tasks};
use crate::ways::{Way, is_committed, parked_versions};

/// Passes until the task is begun, and from then on only if `condition` holds.
fn once_begun(condition: &str) -> String {
    format!("test ! -e begun || {{ {condition}; }}")
}

#[test]
fn work_that_needs_an_ignored_file_is_red_and_the_file_is_named_and_parked() {
    for way in Way::PRIVATE {
        let work = "touch begun; mkdir lib; echo helper >lib/helper.py";
        let project = way.project(work, "true", json!({"gates": {"test": once_begun("test -e lib/helper.py")}}));
        project.prepare("echo lib/ >.gitignore");
        way.run(&project).exits(way.gives_up());
        assert!(!is_committed(&project, "begun"));
        assert!(project.out("repair-prompt").contains("new files that git ignores: lib/helper.py"));
        assert!(parked_versions(&project, "lib/helper.py").starts_with("helper"));
    }
}

#[test]
fn a_repair_that_tells_git_about_the_ignored_file_lands_it() {
    for way in Way::PRIVATE {
        let gate = once_begun("test -e lib/helper.py");
        let work = "touch begun; mkdir lib; echo helper >lib/helper.py";
        let project = way.project(work, "git add -f lib/helper.py", json!({"gates": {"test": gate}}));
        project.prepare("echo lib/ >.gitignore");
        way.run(&project).exits(0);
        assert_eq!(project.git(&["show", "main:lib/helper.py"]), "helper");
        project.assert_every_commit_passes(&gate);
    }
}

#[test]
fn an_ignored_file_that_no_gate_needs_outlives_its_private_repository() {
    for way in Way::PRIVATE {
        let work = "touch begun; mkdir lib out __pycache__; echo helper >lib/helper.py; touch out/built __pycache__/{a.pyc,kept}";
        let project = way.project(work, "true", json!({"gates": {"test": "mkdir -p out; touch out/built"}}));
        project.prepare("printf 'lib/\\nout/\\n*.pyc\\n' >.gitignore");
        way.run(&project).exits(0).says("agents or hooks wrote lib/helper.py, which git ignores");
        assert_eq!(project.sh("cat .git/agentic-loop-tree/kept/*/lib/helper.py"), "helper");
    }
}

#[test]
fn a_tools_folder_that_ignores_itself_is_not_taken_for_work() {
    for way in Way::PRIVATE {
        let work = "touch begun; mkdir -p .ruff_cache/v1 env/bin drafts/old
            echo '*' | tee .ruff_cache/.gitignore env/.gitignore >drafts/.gitignore
            touch .ruff_cache/{CACHEDIR.TAG,v1/entry} env/{pyvenv.cfg,bin/activate} drafts/old/idea
            touch docs/CMakeCache.txt docs/idea.local";
        let project = way.project(work, "true", json!({}));
        project.prepare("printf '*.local\\nCMakeCache.txt\\n' >.gitignore");
        way.run(&project).exits(0);
        let kept = project.sh("cd .git/agentic-loop-tree/kept/* && find . -type f | cut -c3- | LC_ALL=C sort | xargs");
        assert_eq!(kept, "docs/CMakeCache.txt docs/idea.local drafts/.gitignore drafts/old/idea");
    }
}

#[test]
fn an_edit_that_git_overlooks_is_red_and_is_named_and_parked() {
    for way in Way::PRIVATE {
        for flag in ["--assume-unchanged", "--skip-worktree"] {
            let work = format!("touch begun; git update-index {flag} settings; echo new >settings");
            let project = way.project(&work, "true", json!({"gates": {"test": once_begun("grep -q new settings")}}));
            project.prepare("echo old >settings");
            way.run(&project).exits(way.gives_up());
            assert!(!is_committed(&project, "begun"));
            assert!(project.out("repair-prompt").contains("or skip-worktree: settings"));
            assert!(parked_versions(&project, "settings").starts_with("new"));
            assert_eq!(project.read("settings"), "old\n");
        }
    }
}

#[test]
fn a_file_that_the_user_told_git_to_overlook_is_put_back_as_they_had_it() {
    for way in Way::IN_PLACE {
        let work = "touch begun; echo new >>settings";
        let project = way.project(work, "true", json!({"gates": {"test": once_begun("false")}}));
        project.prepare("echo old >settings");
        project.sh("git update-index --assume-unchanged settings; echo mine >settings");
        way.run(&project).exits(way.gives_up());
        assert_eq!(project.read("settings"), "mine\n");
        assert_eq!(project.git(&["ls-files", "-v", "settings"]), "h settings");
        assert_eq!(project.sh("cat .git/agentic-loop-tree/kept/*/settings"), "mine\nnew");
    }
}

#[test]
fn an_empty_folder_a_mode_and_a_submodules_hidden_changes_are_red_and_named() {
    let submodule = r#"git init -q $OUT/lib; git -C $OUT/lib commit -q --allow-empty -m Start
        git -c protocol.file.allow=always submodule add -q $OUT/lib lib; git config -f .gitmodules submodule.lib.ignore dirty"#;
    for (before, work, condition, named) in [
        ("", "mkdir spool", "test -d spool", "empty folders: spool/"),
        ("touch tool; git config core.fileMode false", "chmod +x tool", "test -x tool", "--chmod`: tool"),
        (submodule, "touch lib/new", "test -e lib/new", "inside submodules: lib"),
    ] {
        for way in Way::PRIVATE {
            let config = json!({"gates": {"test": once_begun(condition)}});
            let project = way.project(&format!("touch begun; {work}"), "true", config);
            project.prepare(before);
            way.run(&project).exits(way.gives_up());
            assert!(!is_committed(&project, "begun"));
            assert!(project.out("repair-prompt").contains(named), "{}", project.out("repair-prompt"));
        }
    }
}

#[test]
fn a_gate_that_commits_runs_a_bounded_number_of_times_and_lands_nothing() {
    let gate = "echo ran >>$OUT/gates; date +%N | tee -a stamp >new; git add -A; git commit -qm Gate";
    for way in Way::ALL {
        let project = way.project("touch work", "true", json!({"gates": {"test": gate}}));
        project.prepare("touch stamp");
        way.run(&project).exits(0);
        assert!(project.out("gates").lines().count() <= 3);
        assert_eq!(project.subjects().len(), 1);
        assert_eq!(project.git(&["show", "main:stamp"]), "");
        assert!(!is_committed(&project, "new"));
    }
}

#[test]
fn what_a_hook_adds_to_a_commit_of_the_backlog_is_gated() {
    let amend = |file: &str| {
        format!(
            "git log -1 --format=%s | grep -q blocked && mkdir $OUT/amended || exit 0; touch {file}; git add {file}; git commit -q --amend --no-edit"
        )
    };
    for mode in ["--verify", "--jobs=2"] {
        for (file, code) in [("harmless", 0), ("broken", 1)] {
            let project =
                Project::new(&tasks(1), "mark b", json!({"gates": {"test": "ls >>$OUT/gated; test ! -e broken"}}));
            project.hook("post-commit", &amend(file));
            project.run(&["run", mode]).exits(code);
            assert!(project.out("gated").contains(file), "{mode} {file}");
            assert_eq!(is_committed(&project, file), code == 0, "{mode} {file}");
        }
    }
}

#[test]
fn a_link_out_of_the_repository_is_left_out_and_named() {
    for way in Way::ALL {
        let work = r#"touch work; ln -s "$OUT" node_modules; ln -s work inside; git add -A"#;
        let project = way.project(work, "true", json!({"gates": {"test": "true"}}));
        project.prepare("echo node_modules/ >.gitignore");
        way.run(&project).exits(0).says("left node_modules out of the work");
        assert!(!is_committed(&project, "node_modules"));
        assert!(is_committed(&project, "inside"));
    }
}

#[test]
fn the_gates_see_the_tree_the_copies_and_the_set_up_and_no_agent_goes_there() {
    for way in Way::PRIVATE {
        let config = json!({
            "gates": {"test": "echo $AGENTIC_SLOT $PWD >>$OUT/slots; cat .env deps >/dev/null && test ! -e scratch && test ! -e mine"},
            "parallel": {"setup": "touch deps", "copy": [".env"]},
        });
        let project = way.project("echo $AGENTIC_WORKER $PWD >$OUT/worker; touch work scratch", "true", config);
        project.prepare("printf '%s\\n' .env deps scratch mine >.gitignore");
        project.sh("touch .env mine");
        way.run(&project).exits(0).never_says("fails in a clean checkout");
        let worker = project.out("worker");
        assert!(worker.starts_with("1 "));
        assert!(project.out("slots").lines().all(|line| line.starts_with("1 /") && line != worker.trim_end()));
    }
}

#[test]
fn the_set_up_runs_again_when_a_manifest_changes_and_not_otherwise() {
    for mode in ["--verify", "--jobs=2"] {
        let config = json!({
            "gates": {"test": "cmp package.json installed", "slots": 1},
            "parallel": {"setup": "cp package.json installed; echo ${AGENTIC_SLOT:-workspace} >>$OUT/setups"},
        });
        let backlog = "- [ ] Task 1\n- [ ] Task 2\n  Depends on: Task 1\n- [ ] Task 3\n  Depends on: Task 2\n";
        let agent = "on 'Task 2' && echo left-pad >>package.json; on 'Task 3' && cp installed $OUT/seen; finish";
        let project = Project::new(backlog, agent, config);
        project.prepare("echo installed >.gitignore; echo '{}' >package.json");
        project.run(&["run", mode]).exits(0);
        // At first, for Task 2, and in the closing check.
        assert_eq!(project.out("setups").matches('1').count(), 3, "{mode}");
        assert!(project.out("seen").contains("left-pad"), "{mode}");
    }
}

#[test]
fn no_more_trees_are_gated_at_once_than_there_are_slots() {
    let gate = "mkdir $OUT/busy-$AGENTIC_SLOT || exit 1; echo $AGENTIC_SLOT >>$OUT/slots; sleep 0.1; rmdir $OUT/busy-$AGENTIC_SLOT";
    let project = Project::new(&tasks(8), "finish", json!({"gates": {"test": gate, "slots": 2}}));
    project.run(&["run", "--jobs=4"]).exits(0).never_says("failed");
    assert!(project.out("slots").lines().all(|slot| slot == "1" || slot == "2"));
    project.configure(json!({"gates": {"slots": 0}}));
    project.run(&["run"]).exits(2).says("gates.slots");
}

#[test]
fn a_project_that_needs_an_installed_folder_gets_the_cure_before_any_agent() {
    for way in Way::PRIVATE {
        let project = way.project("touch work", "true", json!({"gates": {"test": "cat node_modules/lib"}}));
        project.prepare("echo node_modules/ >.gitignore; mkdir node_modules; touch node_modules/lib");
        way.run(&project).exits(3).says("it passes with your node_modules").says("parallel.setup");
        assert!(project.calls().is_empty());
    }
}

#[test]
fn work_that_was_begun_in_place_is_not_blamed_for_what_a_clean_checkout_lacks() {
    for way in Way::IN_PLACE {
        let config = |checkout: Option<&str>| json!({"gates": {"test": "cat deps"}, "verify": {"checkout": checkout}});
        let project = way.project("touch work; hang", "true", config(Some("in-place")));
        project.prepare("echo deps >.gitignore; touch deps");
        crate::resume::kill_and_settle(&project, way.args());
        project.configure(config(None));
        way.run(&project).exits(0).says("needs your ignored deps");
        assert!(is_committed(&project, "work"));
        assert_eq!(crate::walk::count(&project, "fixer"), 0);
    }
}

#[test]
fn a_plans_own_command_may_use_the_users_ignored_files_but_none_of_the_works() {
    for (needed, code) in [("deps", 0), ("tool", 3)] {
        let way = Way::WalkInPrivate;
        let project = way.project("touch work tool", "true", json!({}));
        let verification = format!("- **Verification:**\n  - `test -e {needed}`");
        project.write(crate::walk::PLAN, crate::walk::task(1, &verification));
        project.prepare("printf 'deps\\ntool\\n' >.gitignore; touch deps");
        assert_eq!(way.run(&project).exits(code).text().contains("needs your ignored deps"), code == 0);
    }
}

#[test]
fn a_blocking_finding_stops_the_commit_whatever_the_verdict() {
    for way in Way::ALL {
        let project = way.project("touch work", "true", json!({"verify": {"review": true}}));
        let agent = std::fs::read_to_string(project.outside("bin/agent")).unwrap();
        project.program("agent", &agent.replace("review approved ;;", "review approved blocking 'It leaks' ;;"));
        way.run(&project).exits(way.gives_up());
        assert!(!is_committed(&project, "work"));
        assert!(project.out("repair-prompt").contains("blocking: It leaks"));
    }
}

#[test]
fn a_gate_is_told_the_commit_that_the_work_builds_on() {
    for way in Way::ALL {
        let gate = r#"git diff --name-only "${AGENTIC_BASE:?}" -- old work | xargs -r >>$OUT/affected"#;
        let project = way.project("touch work", "true", json!({"gates": {"test": gate}}));
        project.prepare("touch old");
        way.run(&project).exits(0);
        // The second is the closing check.
        let expected = if Way::IN_PLACE.contains(&way) { "work\n" } else { "work\nwork\n" };
        assert_eq!(project.out("affected"), expected);
    }
}

#[test]
fn a_gate_that_runs_only_the_affected_tests_is_not_taken_for_a_loss_of_tests() {
    let gate = "git diff --name-only $AGENTIC_BASE -- 'test_*.py' | xargs -r python3 -B -m unittest -v";
    let agent = r"printf 'import unittest\nclass T(unittest.TestCase):\n    def test_%s(self): pass\n' ${file%.txt} >test_${file%.txt}.py; finish";
    for jobs in ["--jobs=1", "--jobs=3"] {
        let config = json!({"gates": {"test": gate}, "verify": {"enabled": true, "proof": "enforce"}});
        let project = Project::new(&tasks(4), agent, config);
        project.run(&["run", jobs]).exits(0).never_says("flagged");
        assert_eq!(project.calls().len(), 4);
    }
}
