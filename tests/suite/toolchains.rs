//! Editable installs and shared build folders never lead from one tree to another.

use crate::support::{Project, json, tasks};
use crate::ways::{Way, is_committed};

const SOURCES: &str = r#"mkdir -p src/app tests; touch pyproject.toml; echo 'VALUE = 1' >src/app/__init__.py; touch src/app/util.py src/extra.py
    printf 'import app, app.util, extra\nassert app.VALUE > 0\n' >tests/check.py; printf '.venv\n__pycache__\n' >.gitignore"#;
/// The two ways in which installers make a project editable: a path, and an import hook.
const BY_PATH: &str = r#"echo "$REPO/src" >"$site/__editable__.app.pth""#;
const BY_HOOK: &str = r#"echo 'import __editable___app_finder' >"$site/__editable__.app.pth"
cat >"$site/__editable___app_finder.py" <<END
import importlib.util, sys
MAPPING = {"app": "$REPO/src/app/__init__.py", "extra": "$REPO/src/extra.py"}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, MAPPING[name]) if name in MAPPING else None
sys.meta_path.append(Finder)
END"#;

fn python_project(way: Way, work: &str, environment: &str, install: &str) -> Project {
    let copy = if environment == ".venv" { vec![".venv"] } else { Vec::new() };
    let config =
        json!({"gates": {"test": format!("{environment}/bin/python tests/check.py")}, "parallel": {"copy": copy}});
    let project = way.project(work, "true", config);
    project.prepare(SOURCES);
    project.sh(&format!(
        "python3 -m venv --without-pip {environment}; site=$(echo {environment}/lib/*/site-packages)\n{install}"
    ));
    project
}

const INSTALLS: [(&str, &str); 4] =
    [(".venv", BY_PATH), (".venv", BY_HOOK), ("$OUT/env", BY_PATH), ("$OUT/env", BY_HOOK)];

#[test]
#[ignore = "needs Python; scripts/test installs it"]
fn good_python_work_lands_whatever_is_installed_as_editable() {
    let good = "echo 'NEW = 2' >>src/app/__init__.py; echo 'assert app.NEW == 2' >>tests/check.py";
    let runs = INSTALLS.map(|install| (Way::RunInPrivate, install));
    for (way, (environment, install)) in runs.into_iter().chain(Way::ALL.map(|way| (way, INSTALLS[3]))) {
        let work = format!("{good}; {environment}/bin/python tests/check.py && touch work");
        let project = python_project(way, &work, environment, install);
        way.run(&project).exits(0).never_says("fails in a clean checkout");
        assert!(is_committed(&project, "work"), "{environment} {install}");
    }
}

#[test]
#[ignore = "needs Python; scripts/test installs it"]
fn bad_python_work_is_not_saved_by_the_users_tree() {
    for (environment, install) in INSTALLS {
        for bad in ["echo 'VALUE = 0' >src/app/__init__.py", "rm src/app/util.py", "rm src/extra.py"] {
            let project = python_project(Way::RunInPrivate, &format!("touch work; {bad}"), environment, install);
            Way::RunInPrivate.run(&project).exits(1);
            assert!(!is_committed(&project, "work"), "{environment} {install} {bad}");
        }
    }
}

#[test]
#[ignore = "needs Python; scripts/test installs it"]
fn the_users_own_sitecustomize_and_python_path_still_apply() {
    let gate =
        r#"python3 -c 'import builtins, helper; assert builtins.CUSTOM; print(helper.__file__)' >>$OUT/imported"#;
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": gate}, "verify": {"checkout": "clean"}}));
    project.prepare("touch setup.py; mkdir lib; touch lib/helper.py; echo 'import builtins; builtins.CUSTOM = True' >$OUT/sitecustomize.py");
    let path = format!("{}:{}", project.root.join("lib").display(), project.outside("out").display());
    let project = project.with_env("PYTHONPATH", &path);
    project.run(&["run", "--jobs=2"]).exits(0);
    assert!(project.out("imported").lines().all(|file| file.contains("-gate-")));
}

#[test]
fn a_copied_folder_leads_to_its_own_tree() {
    let gate = r#"test "$(deps/bin/tool)" = "$PWD/src $REPO-2" && test "$(readlink deps/link)" = "$PWD/src""#;
    let config = json!({"gates": {"test": gate}, "parallel": {"copy": ["deps"]}, "verify": {"checkout": "clean"}});
    let project = Project::new(&tasks(1), "finish", config);
    project.prepare(
        r#"echo deps >.gitignore; mkdir -p deps/bin; ln -s "$REPO/src" deps/link
        echo "echo '$REPO/src $REPO-2'" >deps/bin/tool; chmod +x deps/bin/tool"#,
    );
    project.run(&["run", "--jobs=2"]).exits(0);
}

#[test]
fn each_place_builds_into_a_folder_of_its_own() {
    let note = r#"echo "$PWD $CARGO_TARGET_DIR" >>$OUT/folders"#;
    let project =
        Project::new(&tasks(6), &format!("{note}; finish"), json!({"gates": {"test": format!("{note}; sleep 0.1")}}));
    let shared = project.outside("out/target").display().to_string();
    let project = project.with_env("CARGO_TARGET_DIR", &shared);
    project.run(&["run", "--jobs=2"]).exits(0);
    let folders = project.out("folders");
    assert_eq!(folders.lines().count(), 14);
    for (tree, target) in folders.lines().filter_map(|line| line.split_once(' ')) {
        assert!(target.starts_with(&format!("{tree}.")), "{tree} builds into {target}");
    }
}

#[test]
fn a_shared_folder_in_cargos_own_config_is_not_used_either() {
    let project = Project::new(&tasks(1), "finish", json!({"gates": {"test": "cargo build --offline -q"}}));
    project.prepare(
        r#"mkdir src .cargo; touch src/lib.rs; echo Cargo.lock >.gitignore
        printf '[package]\nname = "small"\nversion = "0.1.0"\nedition = "2021"\n' >Cargo.toml
        printf '[build]\ntarget-dir = "%s"\n' $OUT/target >.cargo/config.toml"#,
    );
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let path = format!("{}:{toolchain}:{}", project.outside("bin").display(), std::env::var("PATH").unwrap());
    let project = project.with_env("PATH", &path);
    project.run(&["run", "--jobs=2"]).exits(0);
    assert!(!project.has_out("target"));
}
