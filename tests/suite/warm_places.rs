//! Places outlive the run and seed one another, within a bound on disk, and no verdict depends on that.

use crate::parallel::assert_tidy;
use crate::support::{Project, Value, json, tasks};
use crate::ways::{Way, is_committed};

const PLACES: &str = "~/.local/state/agentic-loop/places";

/// Like most installers, it leaves a package alone that the manifest no longer names.
const NPM: &str = r#"echo "${AGENTIC_SLOT:+gate}${AGENTIC_WORKER:+worker}" >>$OUT/installs
    mkdir -p node_modules/.bin; echo "echo $PWD/src" >node_modules/.bin/tool
    for name in $(cat package.json); do touch node_modules/$name; done"#;

/// Stands for CMake. It notes each cold build, and each time that it builds `source` again.
const BUILD: &str = r#"test -e build/tree || { mkdir -p build; echo "$PWD" >build/tree; echo >>$OUT/cold; }
    touch build/CMakeCache.txt; test "$(cat build/tree)" = "$PWD" || exit 1
    test -e build/object -a ! source -nt build/object || { cp source build/object; echo >>$OUT/compiled; }
    grep -q good build/object"#;

fn node_project(agent: &str, mut config: Value) -> Project {
    config["verify"]["enabled"] = json!(true);
    if config["parallel"]["setup"].is_null() {
        config["parallel"]["setup"] = json!("npm install");
    }
    if config["gates"]["test"].is_null() {
        config["gates"]["test"] =
            json!(r#"test -e node_modules/left && test "$(sh node_modules/.bin/tool)" = $PWD/src"#);
    }
    let project = Project::new("", agent, config);
    project.program("npm", NPM);
    project.prepare("echo node_modules/ >.gitignore; echo left >package.json");
    project
}

fn built_project(agent: &str, mut config: Value) -> Project {
    config["verify"]["enabled"] = json!(true);
    config["gates"]["test"] = json!("build");
    let project = Project::new("", agent, config);
    project.program("build", BUILD);
    project.prepare("echo build/ >.gitignore; echo good >source");
    project
}

/// Runs a night of so many new tasks, with the counts of the last one forgotten.
#[track_caller]
fn night(project: &Project, count: usize, flags: &[&str]) -> crate::support::Finished {
    let number = project.subjects().len();
    project.write("BACKLOG.md", tasks(count).replace("Task ", &format!("Task {number}.")));
    project.sh("git commit -q --allow-empty -m Plan BACKLOG.md; rm -f $OUT/{installs,cold,compiled}");
    project.run(&[&["run", "--executor-only"], flags].concat())
}

fn count(project: &Project, name: &str) -> usize {
    project.out(name).lines().count()
}

fn cache_bytes(project: &Project) -> u64 {
    project.run(&["status", "--json"]).exits(0).json()["cacheBytes"].as_u64().unwrap()
}

#[test]
fn the_first_night_installs_twice_and_later_ones_only_for_the_closing_check() {
    for jobs in ["--jobs=1", "--jobs=4"] {
        let project = node_project("test -e node_modules/left && finish", json!({}));
        for installs in ["gate\ngate\n", "gate\n"] {
            night(&project, 6, &[jobs]).exits(0).never_says("gate failed");
            assert_eq!(project.out("installs"), installs, "{jobs}");
            assert_tidy(&project);
        }
    }
}

#[test]
#[ignore = "takes many nights"]
fn places_are_seeded_for_more_jobs_for_other_dependencies_and_after_clean() {
    let project = node_project("finish", json!({}));
    night(&project, 1, &[]).exits(0);
    night(&project, 4, &["--jobs=4"]).exits(0);
    assert_eq!(count(&project, "installs"), 1);
    project.sh("echo right >>package.json; git commit -qam Depend");
    night(&project, 4, &["--jobs=4"]).exits(0);
    assert_eq!(count(&project, "installs"), 2);
    project.run(&["clean"]).exits(0);
    night(&project, 4, &["--jobs=4"]).exits(0);
    assert_eq!(count(&project, "installs"), 2);
}

#[test]
#[ignore = "takes many nights"]
fn every_workflow_keeps_its_worker_and_its_gate_checkout() {
    for way in Way::PRIVATE {
        let project = way.project("touch work", "true", json!({"gates": {"test": "true"}}));
        way.run(&project).exits(0);
        assert_eq!(project.sh(&format!("ls -d {PLACES}/*/open-{{1,gate-1}}/place")).lines().count(), 2);
    }
}

#[test]
fn a_kept_place_is_as_sparse_as_the_users_tree_and_has_its_submodules() {
    let look = "test -e lib/code -a -e kept/a -a ! -e other && test -z \"$(git diff --name-only -- lib kept other)\"";
    let config = json!({"gates": {"test": look}, "verify": {"enabled": true}});
    let project = Project::new("", &format!("{look} && finish"), config);
    project.prepare(
        "git init -q $OUT/lib; (cd $OUT/lib; touch code; git add code; git commit -qm Start)
        git -c protocol.file.allow=always submodule add -q $OUT/lib lib; mkdir kept other; touch kept/a other/b",
    );
    project.sh("git sparse-checkout set kept");
    for _ in 0..2 {
        night(&project, 1, &[]).exits(0).never_says("gate failed");
        assert_eq!(project.files_of("HEAD").len(), 2);
    }
}

#[test]
#[ignore = "takes many nights"]
fn another_manifest_set_up_or_toolchain_is_installed_anew() {
    for change in [
        "echo right >>package.json",
        "sed -i 's/npm install/npm ci/' AgenticLoop.config.json",
        "echo '# 2.0' >>../bin/npm",
        &format!("rm -r {PLACES}/*/*/place/node_modules"),
    ] {
        let project = node_project("test -e node_modules/left && finish", json!({}));
        night(&project, 1, &[]).exits(0);
        project.sh(&format!("{change}; git commit -qam Change --allow-empty"));
        night(&project, 1, &[]).exits(0).never_says("gate failed");
        assert!(count(&project, "installs") >= 2, "{change}");
    }
}

#[test]
fn a_linter_that_starts_red_does_not_cost_the_seed() {
    let project = node_project("finish", json!({"gates": {"quality": "false", "qualityAdvisesIfRed": true}}));
    night(&project, 2, &["--jobs=2"]).exits(0).says("only advises");
    assert!(!project.out("installs").contains("worker"));
}

#[test]
fn a_set_up_that_does_more_than_install_runs_in_each_place_each_night() {
    for (setup, script) in [("npm install && true", ""), ("npm install", "date >generated")] {
        let project = node_project("finish", json!({"parallel": {"setup": setup}}));
        project.program("npm", &format!("{NPM}\n{script}"));
        night(&project, 1, &[]).exits(0);
        night(&project, 1, &[]).exits(0);
        let installs = project.out("installs");
        assert_eq!((installs.matches("worker").count(), installs.matches("gate").count()), (1, 2), "{setup}");
    }
}

#[test]
fn a_dependency_that_is_no_longer_declared_does_not_pass() {
    let project = node_project("is fixer && exit; test -e $OUT/drop && echo right >package.json; finish", json!({}));
    night(&project, 1, &[]).exits(0);
    project.touch_out("drop");
    night(&project, 1, &[]).exits(1).never_says("brand-new");
    assert_eq!(project.read("package.json"), "left\n");
}

#[test]
fn neither_the_users_packages_nor_an_agents_reach_a_gate() {
    let gate = "test ! -e node_modules/users -a ! -e node_modules/agents";
    let project = node_project("touch node_modules/agents; finish", json!({"gates": {"test": gate}}));
    project.sh("mkdir node_modules; touch node_modules/users");
    for jobs in ["--jobs=1", "--jobs=3"] {
        night(&project, 3, &[jobs]).exits(0).never_says("gate failed");
    }
}

#[test]
fn a_build_that_names_its_tree_is_kept_and_never_copied() {
    let project = built_project("build && finish", json!({"cache": {"paths": ["build"]}}));
    project.sh("build");
    night(&project, 2, &[]).exits(0).never_says("gate failed");
    assert_eq!(count(&project, "cold"), 3);
    night(&project, 2, &[]).exits(0);
    assert_eq!((count(&project, "cold"), count(&project, "compiled")), (1, 1));
}

#[test]
#[ignore = "needs CMake; scripts/test installs it"]
fn cmake_keeps_its_objects_and_forgets_the_options_of_last_night() {
    let gate = "cmake -S . -B build && cmake --build build | tee /dev/stderr | sed -n /Building/p >>$OUT/compiled";
    let project = Project::new("", "finish", json!({"gates": {"test": gate}, "verify": {"enabled": true}}));
    project.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\noption(NEW \"\" OFF)\nadd_library(app app.c)\n",
    );
    project.prepare("echo build/ >.gitignore; echo 'int app;' >app.c");
    night(&project, 1, &[]).exits(0);
    project.sh(
        r"sed -i s/OFF/ON/ CMakeLists.txt; printf 'if(NOT NEW)\nmessage(FATAL_ERROR old)\nendif()\n' >>CMakeLists.txt",
    );
    project.commit("Turn it on");
    night(&project, 1, &[]).exits(0).never_says("gate failed");
    assert_eq!(count(&project, "compiled"), 1);
}

#[test]
fn a_kept_build_never_hides_what_the_user_changed_by_day() {
    for skew in [
        "",
        &format!(
            "touch -d tomorrow {PLACES}/*/*/place/build/object; sed -i 's/\"secs_since_epoch\":/&1/' {PLACES}/*/*/record.json"
        ),
    ] {
        let project = built_project("is fixer && echo good again >source && exit; finish", json!({}));
        night(&project, 1, &[]).exits(0);
        project.sh(&format!("echo evil >source; touch -d yesterday source; git commit -qam Break\n{skew}"));
        night(&project, 1, &[]).exits(0).never_says("brand-new");
        assert_eq!(project.calls()[1], "fixer", "{skew}");
    }
}

#[test]
fn a_named_folder_is_seeded_from_the_users_tree_older_than_the_sources_and_leading_to_its_own() {
    let gate = r#"test -e out/made || { mkdir out; echo >>$OUT/cold; touch out/made; exit; }
        test source -nt out/made -a "$(readlink out/link)" = $PWD/source"#;
    let config = json!({"gates": {"test": gate}, "cache": {"paths": ["out"]}, "verify": {"enabled": true}});
    let project = Project::new("", "test -e out/made && finish", config);
    project.prepare(
        r#"echo out/ >.gitignore; touch source; mkdir out; touch -d tomorrow out/made; ln -s "$REPO/source" out/link"#,
    );
    night(&project, 2, &["--jobs=2"]).exits(0).never_says("gate failed");
    assert_eq!(count(&project, "cold"), 1);
}

#[test]
fn only_tracked_files_and_known_caches_outlive_the_run() {
    let look = "{ find . -name '*planted*'; git config planted.key; cat .env source; } >>$OUT/seen";
    let plant = "mkdir -p .git/hooks .claude docs/.git; git config planted.key planted
        touch .git/hooks/planted .claude/{CACHEDIR.TAG,planted} docs/.git/planted planted";
    let script = format!("if test -e $OUT/second; then {look}; else {plant}; fi");
    let config = json!({"gates": {"test": script}, "parallel": {"copy": [".env"]}});
    let project = node_project(&format!("{script}; finish"), config);
    project
        .prepare("printf '%s\\n' .env planted .claude >>.gitignore; echo tracked >source; mkdir docs; touch docs/page");
    project.write(".env", "old\n");
    night(&project, 1, &[]).exits(0);
    assert_eq!(project.sh(&format!("find {PLACES} -name .env -o -name hooks")), "");
    project.sh(&format!(
        "echo new >.env; touch $OUT/second; for file in {PLACES}/*/*/place/source; do echo planted >$file; done"
    ));
    night(&project, 1, &[]).exits(0);
    assert!(project.out("seen").lines().all(|line| line == "new" || line == "tracked"), "{}", project.out("seen"));
}

#[test]
fn what_red_work_leaves_in_a_gate_checkout_does_not_pass_the_next() {
    for leftover in ["made", "node_modules/made", "build/made"] {
        let gate = format!(
            "mkdir -p build; if test -e red; then touch {leftover}; exit 1; fi; test ! -e needy || test -e {leftover}"
        );
        let agent = "is fixer && exit; on 'Task 0.1' && touch red || touch needy; tick";
        let project = node_project(agent, json!({"gates": {"test": gate}}));
        night(&project, 2, &[]).exits(1).never_says("brand-new");
        assert!(!is_committed(&project, "needy"), "{leftover}");
    }
}

#[test]
fn a_red_closing_check_ends_the_trust_in_every_warm_checkout() {
    // This build keeps its object when the source is empty.
    let project = built_project("is fixer && exit; : >source; tick", json!({}));
    project.program(
        "build",
        "mkdir -p build; touch build/CMakeCache.txt; test -s source && cp source build/object; test -e build/object",
    );
    night(&project, 1, &[]).exits(1).says("the first bad commit");
    assert_eq!(project.sh(&format!("find {PLACES} -name object")), "");
}

#[test]
#[ignore = "takes many nights"]
fn a_damaged_place_is_replaced() {
    for damage in ["echo junk >$place/record.json", "rm -r $place/place", "rm -r $place/place; touch $place/place"] {
        let project = node_project("test -e node_modules/left && finish", json!({}));
        night(&project, 1, &[]).exits(0);
        project.sh(&format!("for place in {PLACES}/*/*/; do {damage}; done"));
        night(&project, 2, &["--jobs=2"]).exits(0).never_says("gate failed");
        assert_tidy(&project);
    }
}

#[test]
fn no_more_is_kept_than_the_cap_allows() {
    let big = "head -c 1000000 /dev/zero >node_modules/big";
    for (gigabytes, places) in [(0.0, 0), (0.0005, 0), (0.0025, 2), (1.0, 3)] {
        let project = node_project("finish", json!({"cache": {"maxGigabytes": gigabytes}}));
        project.program("npm", &format!("{NPM}\n{big}"));
        night(&project, 1, &[]).exits(0);
        assert_eq!(project.sh(&format!("find {PLACES} -name big")).lines().count(), places, "{gigabytes}");
        assert_eq!(cache_bytes(&project) / 1_000_000, places as u64);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare"]
fn neither_a_seed_nor_a_kept_place_takes_the_last_tenth_of_the_disk() {
    let project = node_project("finish", json!({}));
    project.program("npm", &format!("{NPM}\nhead -c 6400000 /dev/zero >node_modules/big"));
    project.write("BACKLOG.md", tasks(1));
    let night = format!(
        "mount -t tmpfs -o size=20m small $XDG_STATE_HOME; {} run >&2; find $XDG_STATE_HOME -name big",
        crate::support::BINARY
    );
    let kept = project.sh(&format!("mkdir $OUT/small; XDG_STATE_HOME=$OUT/small unshare -rm sh -ec '{night}'"));
    assert_eq!(kept.lines().count(), 2);
    assert_eq!(project.out("installs"), "gate\nworker\ngate\n");
}

#[test]
fn the_cache_keys_are_checked() {
    for (cache, key) in
        [(json!({"maxGigabytes": -1}), "cache.maxGigabytes"), (json!({"paths": ["../x"]}), "cache.paths")]
    {
        Project::new("", "finish", json!({"cache": cache})).run(&["run"]).exits(2).says(key);
    }
}

#[test]
fn clean_frees_the_places_leaves_all_work_and_waits_for_no_run() {
    let agent = "test -e $OUT/second && once hang && echo half >half && hang; finish";
    let project = node_project(agent, json!({}));
    project.program("npm", &format!("{NPM}\nhead -c 1000000 /dev/zero >node_modules/big"));
    night(&project, 1, &[]).exits(0);
    project.run(&["status"]).exits(0).says("Warm checkouts take 3.");
    project.sh("touch $OUT/second; echo '- [ ] Task 2' >BACKLOG.md");

    let run = project.start_until_hanging(&["run", "--executor-only"]);
    project.run(&["clean"]).exits(5);
    run.signal("TERM");
    run.finish();

    let bytes = cache_bytes(&project);
    assert!(bytes > 0);
    assert_eq!(project.run(&["clean", "--json"]).exits(0).json(), json!({"freedBytes": bytes}));
    assert_eq!(project.sh(&format!("find {PLACES} -name big")), "");
    project.run(&["clean"]).exits(0).says("Freed 0.0 MB");
    project.run(&["run", "--executor-only"]).exits(0);
    assert!(is_committed(&project, "half"));
}

#[test]
#[ignore = "takes many nights"]
fn the_places_of_a_repository_that_is_gone_or_long_unused_are_removed() {
    let age = format!("touch -d '15 days ago' {PLACES}/*/owner.json");
    for (event, command, projects) in [("", "clean", 1), ("rm -rf ../copy", "clean", 0), (&age, "run", 1)] {
        let project = node_project("finish", json!({}));
        project.sh("echo '- [ ] Task 1' >BACKLOG.md; git commit -qam Plan; git clone -q . ../copy");
        project.run(&["run", "--repo-root", "../copy"]).exits(0);
        project.sh(event);
        project.run(&[command]).exits(0);
        assert_eq!(project.sh(&format!("ls {PLACES}")).lines().count(), projects, "{event}");
    }
}

#[test]
fn gates_that_run_together_share_the_cores() {
    let gate = r#"test -e Task_1.txt -o -e Task_2.txt || { echo "alone $CARGO_BUILD_JOBS" >>$OUT/shares; exit; }
        echo "$AGENTIC_SLOT $CARGO_BUILD_JOBS" >>$OUT/shares; touch $OUT/in-$AGENTIC_SLOT
        until test -e $OUT/in-1 -a -e $OUT/in-2; do sleep 0.02; done"#;
    let project = Project::new(&tasks(2), "finish", json!({"gates": {"test": gate}}));
    project.run(&["run", "--jobs=2"]).exits(0);
    let half = std::thread::available_parallelism().unwrap().get().div_ceil(2);
    assert!(project.out("shares").starts_with("alone \n"));
    assert!(project.out("shares").contains(&format!(" {half}\n")));
}

/// A Cargo project with a dependency from git, whose build script notes each cold build.
fn cargo_project(agent: &str, mut config: Value) -> Project {
    config["verify"]["enabled"] = json!(true);
    if config["gates"]["test"].is_null() {
        config["gates"]["test"] = json!("cargo test -q --lib");
    }
    let project = Project::new("", agent, config);
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let path = format!("{}:{toolchain}:{}", project.outside("bin").display(), std::env::var("PATH").unwrap());
    let project = project.with_env("PATH", &path);
    project.prepare(
        r#"package() { mkdir -p src; printf '[package]\nname = "%s"\nversion = "0.1.0"\nedition = "2021"\n' $1 >Cargo.toml; }
        (git init -q $OUT/some-dep; cd $OUT/some-dep; package some-dep; echo 'pub const ONE: u8 = 1;' >src/lib.rs
            echo 'fn main() { std::process::Command::new("sh").args(["-c", "echo >>$OUT/cold"]).status().unwrap(); }' >build.rs
            git add -A; git commit -qm Start)
        package app; printf '[dependencies]\nsome-dep = { git = "file://%s" }\n' $OUT/some-dep >>Cargo.toml
        echo '#[test] fn one() { assert_eq!(some_dep::ONE, 1); }' >src/lib.rs
        echo /target >.gitignore; cargo generate-lockfile -q; rm -r ~/.cargo"#,
    );
    project
}

const CARGO_AGENT: &str = "cargo test -q --lib >&2 && finish";

#[test]
#[ignore = "builds with Cargo"]
fn cargo_builds_its_dependencies_twice_on_the_first_night_and_once_on_later_ones() {
    let project = cargo_project(CARGO_AGENT, json!({}));
    for cold in [2, 1] {
        night(&project, 4, &["--jobs=4"]).exits(0).never_says("gate failed");
        assert_eq!(count(&project, "cold"), cold);
    }
}

#[test]
#[ignore = "builds with Cargo"]
fn the_users_cargo_build_lends_its_dependencies_and_none_of_their_uncommitted_code() {
    for is_moved in [false, true] {
        let mut project =
            cargo_project(&format!("is fixer && git checkout -q HEAD~2 src && exit; {CARGO_AGENT}"), json!({}));
        if is_moved {
            let shared = project.outside("out/target").display().to_string();
            project = project.with_env("CARGO_TARGET_DIR", &shared);
        }
        project.sh("echo broken >>src/lib.rs; git commit -qam Break; git show HEAD~:src/lib.rs >src/lib.rs
            cargo test -q --lib; git checkout -q src; find ${CARGO_TARGET_DIR:-target} -path '*app-*' | xargs touch -d tomorrow");
        night(&project, 1, &[]).exits(0).never_says("brand-new");
        assert_eq!(project.calls()[0], "fixer");
    }
}

#[test]
#[ignore = "builds with Cargo"]
fn a_first_night_after_the_users_cargo_build_is_cold_only_in_the_closing_check() {
    for is_moved in [false, true] {
        let mut project = cargo_project(CARGO_AGENT, json!({}));
        if is_moved {
            let shared = project.outside("out/target").display().to_string();
            project = project.with_env("CARGO_TARGET_DIR", &shared);
        }
        project.sh("cargo test -q --lib");
        for _ in 0..2 {
            night(&project, 2, &["--jobs=2"]).exits(0).never_says("gate failed");
            assert_eq!(count(&project, "cold"), 1, "{is_moved}");
            project.sh("rm -rf target $OUT/target");
        }
    }
}

#[test]
#[ignore = "builds with Cargo"]
fn a_deletion_costs_a_script_the_projects_own_builds_and_not_those_of_its_dependencies() {
    let gate = "cargo build -q && target/debug/tool";
    let project = cargo_project(
        "is fixer && git checkout HEAD src && finish && exit; rm -r src/bin; tick",
        json!({"gates": {"test": gate}}),
    );
    project.prepare("mkdir src/bin; echo 'fn main() {}' >src/bin/tool.rs");
    night(&project, 1, &[]).exits(0).never_says("brand-new");
    assert_eq!(project.calls().len(), 2);
    assert_eq!(count(&project, "cold"), 2);
}

#[cfg(target_os = "linux")]
mod in_the_sandbox {
    use super::{CARGO_AGENT, PLACES, cargo_project, count, night, node_project};
    use crate::sandbox::sandboxed;
    use crate::support::json;

    #[test]
    #[ignore = "needs bubblewrap"]
    fn cargo_stays_warm_and_needs_no_download_after_the_first() {
        let agent = format!("CARGO_NET_OFFLINE=true {CARGO_AGENT}");
        let project = cargo_project(&agent, sandboxed(json!({})));
        for cold in [2, 1] {
            night(&project, 2, &["--jobs=2"]).exits(0).never_says("gate failed");
            assert_eq!(count(&project, "cold"), cold);
        }
        assert!(!project.outside("home/.cargo").exists());
    }

    #[test]
    #[ignore = "needs bubblewrap"]
    fn only_downloads_are_kept_of_the_layer_over_the_home_folder() {
        let agent = "ls -A ~/.npm/_cacache ~/.npmrc >$OUT/seen 2>/dev/null
            mkdir -p ~/.npm/_cacache; touch ~/.npm/_cacache/package ~/.npmrc; finish";
        let project = node_project(agent, sandboxed(json!({})));
        night(&project, 1, &[]).exits(0);
        night(&project, 1, &[]).exits(0);
        assert_eq!(count(&project, "installs"), 1);
        assert!(project.out("seen").contains("package") && !project.out("seen").contains(".npmrc"));
    }

    #[test]
    #[ignore = "needs bubblewrap"]
    fn nothing_passes_between_a_night_inside_and_a_night_outside() {
        let script = "ls node_modules >>$OUT/seen-$SIDE; touch node_modules/left-$SIDE";
        let mut project = node_project(&format!("{script}; finish"), sandboxed(json!({"gates": {"test": script}})));
        for (side, flag) in [("inside", "--sandbox"), ("outside", "--no-sandbox"), ("inside", "--sandbox")] {
            project = project.with_env("SIDE", side);
            night(&project, 2, &[flag, "--jobs=2"]).exits(0);
        }
        assert!(!project.out("seen-outside").contains("inside"));
        assert!(!project.out("seen-inside").contains("outside"));
    }

    #[test]
    #[ignore = "needs bubblewrap"]
    fn a_link_in_the_place_of_a_cache_or_a_copy_leads_the_loop_nowhere() {
        let script = "test -L node_modules && exit; rm -rf node_modules settings; mkdir -p ~/.npm
            ln -s ~/.ssh node_modules; ln -s ~/.ssh settings; ln -s ~/.ssh ~/.npm/_cacache";
        let config = json!({"gates": {"test": script}, "parallel": {"copy": ["settings/key"]}});
        let project = node_project("finish", sandboxed(config));
        project.prepare("printf 'node_modules\\nsettings\\n' >.gitignore; mkdir settings ~/.ssh; touch settings/key");
        project.sh("echo made-up-key >~/.ssh/key");
        for _ in 0..2 {
            night(&project, 1, &[]).exits(0);
            assert_eq!(project.sh(&format!("cat ~/.ssh/key; grep -rl made-up-key {PLACES} || true")), "made-up-key");
        }
    }
}

#[test]
fn a_package_that_is_no_longer_declared_does_not_pass_in_a_copied_environment() {
    let setup = "for name in $(cat requirements.txt); do touch .venv/$name; done";
    let config = json!({"gates": {"test": "test -e .venv/library"}, "parallel": {"setup": setup, "copy": [".venv"]}});
    let project = Project::new(&tasks(1), "is fixer && exit; : >requirements.txt; tick", config);
    project.prepare("echo library >requirements.txt; echo .venv >>.gitignore; mkdir .venv; touch .venv/pyvenv.cfg");
    project.run(&["run", "--executor-only", "--verify"]).exits(1).never_says("brand-new");
    assert_eq!(project.read("requirements.txt"), "library\n");
}
