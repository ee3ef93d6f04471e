//! What to use in a project that has no config: the installed agent, and the project's own commands.

use std::path::{Path, PathBuf};

use super::file::{ConfigFile, Gates};
use crate::formats::document::readable_lines;
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;
use crate::store::files;

const POETRY_PYTHON: &str = "poetry run python";
const VENV_PYTHON: &str = if cfg!(windows) { r".venv\Scripts\python.exe" } else { ".venv/bin/python" };

#[derive(Debug, Default)]
pub struct Detected {
    pub engine: Option<EngineKind>,
    pub gates: Gates,
    /// What a new private repository or gate checkout needs before the gates can run.
    pub setup: Option<String>,
    pub copy: Vec<String>,
}

/// Nobody has chosen the detected gates, so they get a limit. A config file has none unless it says so.
pub const GATE_TIMEOUT_SECONDS: u32 = 3600;

impl Detected {
    pub(super) fn into_config(self, chosen: Option<EngineKind>) -> Result<ConfigFile, Halt> {
        let engine = chosen.or(self.engine).ok_or_else(|| {
            Halt::bad_input(format!(
                "there is no {}, and none of claude, opencode, codex or pi is on PATH",
                super::FILE_NAME
            ))
            .hint("install one, as with `npm install -g @anthropic-ai/claude-code`, or pass --config")
        })?;
        let mut file = ConfigFile { engine: Some(engine), gates: self.gates, ..ConfigFile::default() };
        file.gates.timeout_seconds = Some(GATE_TIMEOUT_SECONDS);
        file.parallel.setup = self.setup;
        file.parallel.copy = self.copy;
        Ok(file)
    }
}

pub fn detect(root: &Path) -> Detected {
    let project = Project(root);
    let finders = [cargo, go, node, python, cmake, recipes];
    // A manifest may be there only for the documentation or a tool, so the first that has tests wins.
    let candidates = finders.iter().filter_map(|find| find(&project));
    let found = candidates
        .filter(|found| found.gates.build.is_some() || found.gates.test.is_some())
        .min_by_key(|found| found.gates.test.is_none());
    let engine = EngineKind::ALL.into_iter().find(|kind| *kind != EngineKind::Command && is_installed(kind.name()));
    Detected { engine, ..found.unwrap_or_default() }
}

/// The command that installs a Node project's dependencies, if it has any.
pub fn node_setup(root: &Path) -> Option<String> {
    node(&Project(root))?.setup
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: impl AsRef<Path>) -> Option<String> {
        files::read_document(&self.0.join(name), files::CONFIG_LIMIT).ok()?.map(|file| readable_lines(&file.text))
    }

    /// The Python test modules in `folder`, and in the folders directly below it unless it is the root.
    fn python_tests(&self, folder: &str) -> Vec<PathBuf> {
        let mut paths = files::children(&self.0.join(folder));
        if folder != "." {
            paths.extend(paths.clone().iter().flat_map(|path| files::children(path)));
        }
        paths.retain(|path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with(".py") && (name.starts_with("test") || name.ends_with("_test.py"))
        });
        paths
    }
}

/// Whether the project holds its Markdown files to a linter's rules for headings and blank lines.
pub(super) fn lints_markdown(root: &Path) -> bool {
    let names_linter = |text: &str| ["markdownlint", "pymarkdown", "mdlrc", "rumdl"].iter().any(|it| text.contains(it));
    let tool_lists = ["package.json", "pyproject.toml", ".pre-commit-config.yaml", "lefthook.yml", "Makefile"];
    files::children(root).iter().any(|file| names_linter(&file.file_name().unwrap_or_default().to_string_lossy()))
        || tool_lists.iter().filter_map(|name| Project(root).text(name)).any(|text| names_linter(&text))
}

fn is_installed(program: &str) -> bool {
    which::which(program).is_ok()
}

fn gates(build: Option<String>, test: Option<String>, quality: Option<String>) -> Detected {
    Detected { gates: Gates { build, test, quality, ..Gates::default() }, ..Detected::default() }
}

fn cargo(project: &Project<'_>) -> Option<Detected> {
    let scope = if project.text("Cargo.toml")?.contains("[workspace") { " --workspace" } else { "" };
    let lint = is_installed("cargo-clippy").then(|| format!("cargo clippy{scope} --all-targets -- -D warnings"));
    Some(gates(Some(format!("cargo build{scope}")), Some(format!("cargo test{scope}")), lint))
}

fn node(project: &Project<'_>) -> Option<Detected> {
    let package: serde_json::Value = serde_json::from_str(&project.text("package.json")?).ok()?;
    let uses = |tool: &str, lock: &str| {
        project.has(lock) || package["packageManager"].as_str().is_some_and(|it| it.starts_with(tool))
    };
    let (tool, install) = if uses("pnpm", "pnpm-lock.yaml") {
        ("pnpm", "pnpm install --frozen-lockfile")
    } else if project.has(".yarnrc.yml") {
        ("yarn", "yarn install --immutable")
    } else if uses("yarn", "yarn.lock") {
        ("yarn", "yarn install --frozen-lockfile")
    } else if project.has("package-lock.json") {
        ("npm", "npm ci")
    } else {
        ("npm", "npm install --no-package-lock")
    };
    // `npm init` writes a test script that only fails.
    let has = |script: &str| package["scripts"][script].as_str().is_some_and(|it| !it.contains("no test specified"));
    let run = |script: &str| has(script).then(|| format!("{tool} run {script}"));
    let needs_install =
        ["dependencies", "devDependencies"].iter().any(|key| package[key].as_object().is_some_and(|it| !it.is_empty()));
    let found = gates(run("build").or(run("typecheck")), has("test").then(|| format!("{tool} test")), run("lint"));
    Some(Detected { setup: needs_install.then(|| install.to_owned()), ..found })
}

fn python(project: &Project<'_>) -> Option<Detected> {
    let mut folders = ["tests", "test", "."].into_iter().map(|folder| (folder, project.python_tests(folder)));
    let tests = folders.find(|(_, modules)| !modules.is_empty());
    let manifests = [
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "requirements-dev.txt",
        "tox.ini",
        "pytest.ini",
    ];
    let manifests: Vec<String> = manifests.iter().filter_map(|name| project.text(name)).collect();
    if manifests.is_empty() && tests.is_none() {
        return None;
    }
    let mentions = |word: &str| manifests.iter().any(|text| text.contains(word));
    let python = python_command(project);
    let names_pytest = mentions("pytest") || project.has("pytest.ini") || project.has("conftest.py");
    // Python trusts a cached module whose source changed within the same second; -B keeps it from writing one.
    let test = match &tests {
        Some((folder, modules)) if !names_pytest && modules.iter().all(|it| suits_unittest(project, folder, it)) => {
            Some(format!("{python} -B -m unittest discover -s {folder}"))
        }
        None if !mentions("testpaths") => None,
        _ => Some(format!("{python} -B -m pytest")),
    };
    let build = test.is_none().then(|| format!("{python} -m compileall -q -f -x '[/\\\\][.]' ."));
    let uses_ruff = mentions("ruff") || project.has("ruff.toml") || project.has(".ruff.toml");
    let lint = if uses_ruff { ruff_command(python) } else { None };
    let setup = (python == POETRY_PYTHON).then(|| "poetry install".to_owned());
    let copy = if python == VENV_PYTHON { vec![".venv".to_owned()] } else { Vec::new() };
    Some(Detected { setup, copy, ..gates(build, test, lint) })
}

/// Returns the command that starts Python in the project's own environment, if it has one.
fn python_command(project: &Project<'_>) -> &'static str {
    if project.has("uv.lock") {
        "uv run python"
    } else if project.has("poetry.lock") {
        POETRY_PYTHON
    } else if project.has(VENV_PYTHON) {
        VENV_PYTHON
    } else if cfg!(windows) {
        "python"
    } else {
        "python3"
    }
}

/// unittest passes over the modules that it cannot find or that are written for pytest, and reports success.
fn suits_unittest(project: &Project<'_>, folder: &str, module: &Path) -> bool {
    let is_in_reach =
        module.parent().is_some_and(|parent| parent == project.0.join(folder) || parent.join("__init__.py").exists());
    let is_named_as_test = module.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"test"));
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

fn go(project: &Project<'_>) -> Option<Detected> {
    let command = |verb: &str| Some(format!("go {verb} ./..."));
    project.has("go.mod").then(|| gates(command("build"), command("test"), command("vet")))
}

fn cmake(project: &Project<'_>) -> Option<Detected> {
    let build = if cfg!(windows) {
        // Windows PowerShell has no `&&`.
        "cmake -S . -B build; if ($?) { cmake --build build } else { exit 1 }"
    } else {
        "cmake -S . -B build && cmake --build build"
    };
    let test = "ctest --test-dir build --output-on-failure -C Debug";
    project.has("CMakeLists.txt").then(|| gates(Some(build.into()), Some(test.into()), None))
}

fn recipes(project: &Project<'_>) -> Option<Detected> {
    let files = [
        ("just", "justfile"),
        ("just", "Justfile"),
        ("just", ".justfile"),
        ("make", "GNUmakefile"),
        ("make", "Makefile"),
        ("make", "makefile"),
    ];
    let (tool, text) = files.iter().find_map(|(tool, name)| Some((*tool, project.text(name)?)))?;
    let defines = |recipe: &str| text.lines().any(|line| defines_recipe(tool, line, recipe));
    let first = |recipes: &[&str]| recipes.iter().find(|it| defines(it)).map(|recipe| format!("{tool} {recipe}"));
    let build = first(&["build"]).or((tool == "make").then(|| tool.to_owned()));
    Some(gates(build, first(&["test", "check"]), first(&["lint"])))
}

fn defines_recipe(tool: &str, line: &str, recipe: &str) -> bool {
    let Some((head, _)) = line.split_once(':') else { return false };
    if line.contains(":=") || head.starts_with([' ', '\t', '#']) {
        return false;
    }
    // After the first word come more targets for make, and parameters for just.
    let most_names = if tool == "make" { usize::MAX } else { 1 };
    head.trim_start_matches('@').split(' ').take(most_names).any(|name| name == recipe)
}
