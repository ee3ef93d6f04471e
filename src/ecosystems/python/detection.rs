//! Finds a Python project's environment, its test runner and its linter.

use std::path::{Path, PathBuf};

use crate::ecosystems::project::{Detected, Project, gates, is_installed, name_of};

const MANIFESTS: [&str; 8] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "requirements-dev.txt",
    "tox.ini",
    "pytest.ini",
    "manage.py",
];
const VENV_FOLDERS: [&str; 3] = [".venv", "venv", "env"];

/// How Python is started for the project, and what a new checkout needs for that.
#[derive(Default)]
struct Environment {
    python: String,
    setup: Option<String>,
    copy: Vec<String>,
}

pub(super) fn with_manifest(project: &Project<'_>) -> Option<Detected> {
    if MANIFESTS.iter().any(|name| project.has(name)) { find(project) } else { None }
}

pub(super) fn find(project: &Project<'_>) -> Option<Detected> {
    let mut folders = ["tests", "test", "."].into_iter().map(|folder| (folder, test_modules(project, folder)));
    let tests = folders.find(|(_, modules)| !modules.is_empty());
    let manifests: Vec<String> = MANIFESTS.iter().filter_map(|name| project.text(name)).collect();
    if manifests.is_empty() && tests.is_none() {
        return None;
    }
    let mentions = |word: &str| manifests.iter().any(|text| text.contains(word));
    let Environment { python, setup, copy } = environment(project);
    let names_pytest = mentions("pytest") || project.has("pytest.ini") || project.has("conftest.py");
    let is_django = project.text("manage.py").is_some_and(|text| text.contains("django"));
    let has_pytest_django = mentions("pytest-django") || (names_pytest && mentions("DJANGO_SETTINGS_MODULE ="));
    // Python trusts a cached module whose source changed within the same second; -B keeps it from writing one.
    let test = match &tests {
        _ if is_django && has_pytest_django => Some(format!("{python} -B -m pytest")),
        _ if is_django => Some(format!("{python} -B manage.py test --noinput")),
        Some((folder, modules)) if !names_pytest && modules.iter().all(|it| suits_unittest(project, folder, it)) => {
            Some(format!("{python} -B -m unittest discover -s {folder}"))
        }
        None if !mentions("testpaths") => None,
        _ => Some(format!("{python} -B -m pytest")),
    };
    let build = test.is_none().then(|| format!("{python} -m compileall -q -f -x '[/\\\\]([.]|v?env[/\\\\])' ."));
    let uses_ruff = mentions("ruff") || project.has("ruff.toml") || project.has(".ruff.toml");
    let lint = if uses_ruff { ruff_command(&python) } else { None };
    Some(Detected { setup, copy, ..gates(build, test, lint) })
}

/// The test modules in `folder`, and in the folders directly below it unless it is the root.
fn test_modules(project: &Project<'_>, folder: &str) -> Vec<PathBuf> {
    let mut paths = project.below(folder, if folder == "." { 1 } else { 2 });
    paths.retain(|path| {
        let name = name_of(path);
        name.ends_with(".py") && (name.starts_with("test") || name.ends_with("_test.py"))
    });
    paths
}

fn environment(project: &Project<'_>) -> Environment {
    if project.has("uv.lock") {
        return Environment { python: format!("uv run{} python", uv_options(project)), ..Environment::default() };
    }
    if project.has("poetry.lock") {
        let setup = Some("poetry install".into());
        return Environment { python: "poetry run python".into(), setup, ..Environment::default() };
    }
    for folder in VENV_FOLDERS {
        let python =
            if cfg!(windows) { format!(r"{folder}\Scripts\python.exe") } else { format!("{folder}/bin/python") };
        if project.has(&python) {
            return Environment { python, setup: None, copy: vec![folder.to_owned()] };
        }
    }
    Environment { python: if cfg!(windows) { "python" } else { "python3" }.into(), ..Environment::default() }
}

/// By itself `uv run` installs only the group `dev`. Returns the options that add the test runner and the linter.
fn uv_options(project: &Project<'_>) -> String {
    let manifest: toml::Table = project.text("pyproject.toml").and_then(|text| text.parse().ok()).unwrap_or_default();
    let groups = manifest.get("dependency-groups");
    let extras = manifest.get("project").and_then(|project| project.get("optional-dependencies"));
    let mut options: Vec<String> = Vec::new();
    for tool in ["pytest", "ruff"] {
        let its_groups = lists_with(groups, tool);
        let option = match (its_groups.first(), lists_with(extras, tool).first()) {
            _ if its_groups.contains(&"dev") => continue,
            (Some(group), _) => format!(" --group {group}"),
            (None, Some(extra)) => format!(" --extra {extra}"),
            (None, None) => continue,
        };
        if !options.contains(&option) {
            options.push(option);
        }
    }
    options.concat()
}

/// Returns the names of the lists of requirements in `table` that ask for `tool` or for a plug-in of it.
fn lists_with<'a>(table: Option<&'a toml::Value>, tool: &str) -> Vec<&'a str> {
    let asks_for_it = |requirement: &toml::Value| requirement.as_str().is_some_and(|text| text.starts_with(tool));
    // The name goes into a shell command.
    let is_plain =
        |name: &str| name.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character));
    let lists = table.and_then(toml::Value::as_table).into_iter().flatten();
    let wanted =
        lists.filter(|(name, list)| is_plain(name) && list.as_array().is_some_and(|it| it.iter().any(asks_for_it)));
    wanted.map(|(name, _)| name.as_str()).collect()
}

/// unittest passes over the modules that it cannot find or that are written for pytest, and reports success.
fn suits_unittest(project: &Project<'_>, folder: &str, module: &Path) -> bool {
    let is_in_reach =
        module.parent().is_some_and(|parent| parent == project.0.join(folder) || parent.join("__init__.py").exists());
    let is_named_as_test = name_of(module).starts_with("test");
    is_in_reach
        && is_named_as_test
        && project.text(module).is_some_and(|text| text.contains("TestCase") && !text.contains("\ndef test"))
}

/// When ruff is not on PATH, only an environment of the project's own is likely to have it.
fn ruff_command(python: &str) -> Option<String> {
    if is_installed("ruff") {
        return Some("ruff check .".to_owned());
    }
    let is_system_python = python.starts_with("python");
    if is_system_python { None } else { Some(format!("{python} -m ruff check .")) }
}
