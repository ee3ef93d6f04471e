//! A private repository works like the user's own, and shares no git state with it.

use crate::parallel::assert_tidy;
#[cfg(target_os = "linux")]
use crate::support::{BINARY, Running};
use crate::support::{Project, json, tasks};
use crate::ways::{Way, is_committed};

#[test]
fn a_hook_that_makes_a_repository_and_an_agent_that_changes_settings_leave_the_users_alone() {
    for way in Way::PRIVATE {
        let work = "touch work; git config user.name Agent; git config core.hooksPath /dev/null; git tag v9; git branch theirs";
        let project = way.project(work, "true", json!({}));
        project.hook(
            "pre-commit",
            "echo ran >$OUT/hook; cd $(mktemp -d $OUT/XXXX) && git init -q && git commit -q --allow-empty -m Test",
        );
        let config = project.read(".git/config");
        way.run(&project).exits(0);
        assert_eq!(project.read(".git/config"), config);
        assert_eq!(project.out("hook"), "ran\n");
        assert_eq!(project.git(&["log", "-1", "--format=%an"]), "Test");
        assert_eq!(project.git(&["tag"]), "");
        assert_tidy(&project);
    }
}

#[test]
fn settings_that_depend_on_the_users_folder_apply_and_commits_are_signed() {
    for way in Way::PRIVATE {
        let project = way.project("touch work", "true", json!({}));
        project.program("signer", r#"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----\n'"#);
        project.sh(r#"git config -f ~/work user.email 'me@work.example'; git config -f ~/work commit.gpgSign true
            git config --global "includeIf.gitdir:$REPO/.path" ~/work; git config gpg.program signer"#);
        way.run(&project).exits(0);
        assert_eq!(project.git(&["log", "-1", "--format=%ae"]), "me@work.example");
        assert!(project.git(&["cat-file", "commit", "main"]).contains("gpgsig"));
    }
}

#[test]
fn gates_find_the_users_tags_and_branches_and_agents_their_excludes() {
    let config = json!({"gates": {"test": "git describe --tags && git merge-base --is-ancestor main HEAD"}, "verify": {"checkout": "clean"}});
    let project = Project::new(&tasks(3), "touch scratch; finish", config);
    project.sh("git tag -a v1 -m One; echo scratch >>.git/info/exclude");
    project.run(&["run", "--jobs=2"]).exits(0);
    assert!(!is_committed(&project, "scratch"));
}

#[test]
fn a_set_up_that_installs_hooks_does_not_install_them_for_the_user() {
    let setup = r#"test -z "$(git config core.hooksPath)" && mkdir -p .git/hooks && touch "$(git rev-parse --git-path hooks)/new""#;
    let project = Project::new(&tasks(1), "finish", json!({"parallel": {"setup": setup}}));
    project.run(&["run", "--jobs=2"]).exits(0);
    assert!(!project.exists(".git/hooks/new"));
}

#[test]
fn the_agents_uncommitted_rule_files_come_along_and_are_not_committed() {
    for way in Way::PRIVATE {
        let work = "cat CLAUDE.local.md docs/AGENTS.md .claude/settings.local.json | xargs >$OUT/rules; ls .claude >$OUT/folder; touch work";
        let project = way.project(work, "true", json!({}));
        project.prepare("printf 'CLAUDE.local.md\\n.claude/\\n' >.gitignore");
        project.sh("echo one >CLAUDE.local.md; echo two >docs/AGENTS.md; mkdir -p .claude/worktrees/x; touch .claude/worktrees/x/big
            echo three >.claude/settings.local.json");
        way.run(&project).exits(0).never_says("agents or hooks wrote");
        assert_eq!(project.out("rules"), "one two three\n");
        assert_eq!(project.out("folder"), "settings.local.json\n");
        assert_eq!(project.status(), "?? docs/AGENTS.md");
    }
}

#[test]
fn what_an_agent_leaves_in_its_stash_is_parked_and_reaches_no_other_task() {
    let backlog = "- [ ] Task 1\n- [ ] Task 2\n  Depends on: Task 1\n";
    let agent = "if on 'Task 1'; then echo idea >idea; git stash -qu -- idea; else git stash pop; fi; finish";
    let project = Project::new(backlog, agent, json!({}));
    project.run(&["run", "--jobs=2"]).exits(0).says("left changes in its stash");
    assert!(!is_committed(&project, "idea"));
    assert_eq!(project.git(&["show", &format!("{}^3:idea", project.parked()[0])]), "idea");
}

#[test]
fn shallow_sparse_partial_linked_and_sha256_checkouts_work() {
    let clone = "git config uploadpack.allowFilter true; git commit -q --allow-empty -m Second; git clone -q";
    for (make, sees) in [
        (format!(r#"{clone} --depth=1 "file://$REPO" ../copy"#), "kept other"),
        (format!(r#"{clone} --filter=blob:none --sparse "file://$REPO" ../copy; git -C ../copy sparse-checkout set kept"#), "kept"),
        ("git worktree add -q -b copy ../copy; git -C ../copy sparse-checkout set kept".to_owned(), "kept"),
        ("git init -q --object-format=sha256 ../copy; git archive HEAD | tar -xC ../copy; cd ../copy; git add -A; git commit -qm Start".to_owned(), "kept other"),
    ] {
        let agent = r#"ls -d kept other 2>/dev/null | xargs >$OUT/seen; echo "$AGENTIC_TASK" >kept/$file; tick"#;
        let project = Project::new(&tasks(4), agent, json!({"gates": {"test": "test -e kept/a"}, "verify": {"checkout": "clean"}}));
        project.prepare("mkdir kept other; echo a >kept/a; echo b >other/b");
        project.sh(&make);
        project.run(&["run", "--jobs=2", "--repo-root", "../copy"]).exits(0);
        assert_eq!(project.out("seen").trim_end(), sees, "{make}");
        assert_eq!(project.sh("cd ../copy; git ls-tree -r --name-only HEAD kept other | wc -l"), "6", "{make}");
        assert_eq!(project.sh("cd ../copy; git status --porcelain; git fsck --no-dangling --no-progress"), "", "{make}");
    }
}

#[test]
#[ignore = "needs git-lfs and git-crypt; scripts/test installs them"]
fn files_in_lfs_and_git_crypt_are_plain_for_agents_and_gates_and_filtered_in_commits() {
    for (install, filtered) in [
        ("git lfs install --local >/dev/null; git lfs track '*.dat' >/dev/null", "git-lfs"),
        ("git-crypt init 2>/dev/null; echo '*.dat filter=git-crypt diff=git-crypt' >.gitattributes", "GITCRYPT"),
    ] {
        for way in Way::ALL {
            let gate = "grep -q plain old.dat && { test ! -e new.dat || grep -q plain new.dat; }";
            let config = json!({"gates": {"test": gate}, "verify": {"checkout": "clean"}});
            let project = way.project("{ cat old.dat; echo more; } >new.dat", "true", config);
            project.prepare(&format!("{install}; echo plain >old.dat"));
            way.run(&project).exits(0);
            assert_eq!(project.read("new.dat"), "plain\nmore\n");
            assert!(project.git(&["cat-file", "blob", "main:new.dat"]).contains(filtered));
            assert_eq!(project.status(), "");
        }
    }
}

/// Root may change any folder, so a test that runs as root gives up that power for the loop.
#[cfg(target_os = "linux")]
fn start_without_privilege(project: &Project, args: &[&str]) -> Running {
    if project.sh("id -u") != "0" {
        return project.start(args);
    }
    let dropped = "--bounding-set=-dac_override,-dac_read_search,-fowner";
    Running::start(project.command("setpriv").args([dropped, "--inh-caps=-all", BINARY]).args(args))
}

#[test]
#[cfg(target_os = "linux")]
fn a_read_only_folder_that_a_gate_or_an_agent_leaves_stops_neither_this_run_nor_the_next() {
    let close = "mkdir -p cache/mod; touch cache/mod/file; chmod 555 cache/mod cache src; ! touch src/x 2>/dev/null";
    let project = Project::new(
        &tasks(4),
        &format!("chmod 755 src; echo >src/$file; tick; {close}"),
        json!({"gates": {"test": close}}),
    );
    project.prepare("echo cache/ >.gitignore; mkdir src; touch src/main");
    for cap in ["--max-tasks=3", "--max-tasks=0"] {
        start_without_privilege(&project, &["run", "--jobs=2", cap]).finish().exits(0);
        assert_tidy(&project);
    }
    assert_eq!(project.subjects().len(), 4);
}

#[cfg(target_os = "linux")]
#[test]
fn work_survives_a_power_cut_just_after_it_was_committed_in_private() {
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": "true"}}));
    project.hook("post-commit", "if mkdir $OUT/cut; then touch $OUT/hanging; sleep 600; fi");
    crate::resume::cut_power_when_hanging(&project, &["run", "--executor-only", "--jobs=2"]);
    project.run(&["run", "--executor-only", "--jobs=2"]).exits(0);
    assert_eq!(project.subjects(), ["agentic-loop: task #1: Task 1"]);
    assert!(project.files_of("HEAD").contains(&"Task_1.txt".to_owned()));
    assert_tidy(&project);
}
