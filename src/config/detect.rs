//! What to use in a project that has no config: the installed agent, and the project's own commands.

use std::path::Path;

use super::file::{ConfigFile, Gates};
use crate::formats::document::readable_lines;
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;
use crate::store::files;

#[derive(Debug, Default)]
pub struct Detected {
    pub engine: Option<EngineKind>,
    pub gates: Gates,
    /// What a fresh worktree needs before the gates can run.
    pub setup: Option<String>,
}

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
        file.parallel.setup = self.setup;
        Ok(file)
    }
}

pub fn detect(root: &Path) -> Detected {
    let project = Project(root);
    let finders = [cargo, node, python, go, cmake, recipes];
    let found = finders
        .iter()
        .find_map(|find| find(&project).filter(|found| found.gates.build.is_some() || found.gates.test.is_some()));
    let engine = EngineKind::ALL.into_iter().find(|kind| *kind != EngineKind::Command && is_installed(kind.name()));
    Detected { engine, ..found.unwrap_or_default() }
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: &str) -> Option<String> {
        files::read_document(&self.0.join(name), files::CONFIG_LIMIT).ok()?.map(|file| readable_lines(&file.text))
    }

    fn has_file(&self, folder: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
        files::children(&self.0.join(folder)).iter().filter_map(|path| path.file_name()?.to_str()).any(is_wanted)
    }
}

fn is_installed(program: &str) -> bool {
    which::which(program).is_ok()
}

fn gates(build: Option<String>, test: Option<String>, quality: Option<String>) -> Detected {
    Detected { gates: Gates { build, test, quality, timeout_seconds: None }, ..Detected::default() }
}

fn cargo(project: &Project<'_>) -> Option<Detected> {
    let scope = if project.text("Cargo.toml")?.contains("[workspace]") { " --workspace" } else { "" };
    let lint = is_installed("cargo-clippy").then(|| format!("cargo clippy{scope} --all-targets -- -D warnings"));
    Some(gates(Some(format!("cargo build{scope}")), Some(format!("cargo test{scope}")), lint))
}

fn node(project: &Project<'_>) -> Option<Detected> {
    let package: serde_json::Value = serde_json::from_str(&project.text("package.json")?).ok()?;
    let uses = |tool: &str, lock: &str| {
        project.has(lock) || package["packageManager"].as_str().is_some_and(|it| it.starts_with(tool))
    };
    let (tool, install) = match () {
        () if uses("pnpm", "pnpm-lock.yaml") => ("pnpm", "pnpm install --frozen-lockfile"),
        () if uses("yarn", "yarn.lock") => ("yarn", "yarn install --frozen-lockfile"),
        () if project.has("package-lock.json") => ("npm", "npm ci"),
        () => ("npm", "npm install --no-package-lock"),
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
    let is_test = |name: &str| name.ends_with(".py") && (name.starts_with("test") || name.ends_with("_test.py"));
    let test_folder = ["tests", "test", "."].into_iter().find(|folder| project.has_file(folder, is_test));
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
    if manifests.is_empty() && test_folder.is_none() {
        return None;
    }
    let mentions = |word: &str| manifests.iter().any(|text| text.contains(word));
    let local = if cfg!(windows) { ".venv/Scripts/python.exe" } else { ".venv/bin/python" };
    let python = match () {
        () if project.has("uv.lock") => "uv run python",
        () if project.has("poetry.lock") => "poetry run python",
        () if project.has(local) => local,
        () if cfg!(windows) => "python",
        () => "python3",
    };
    // Python trusts a cached module whose source changed within the same second; -B keeps it from writing one.
    let test = match test_folder {
        _ if mentions("pytest") && (test_folder.is_some() || project.has("tests")) => {
            Some(format!("{python} -B -m pytest"))
        }
        Some(_) if is_installed("pytest") => Some(format!("{python} -B -m pytest")),
        Some(folder) => Some(format!("{python} -B -m unittest discover -s {folder}")),
        None => None,
    };
    let build = test.is_none().then(|| format!("{python} -m compileall -q -x '[/\\\\][.]' ."));
    let lint =
        ((mentions("ruff") || project.has("ruff.toml")) && is_installed("ruff")).then(|| "ruff check .".to_owned());
    Some(gates(build, test, lint))
}

fn go(project: &Project<'_>) -> Option<Detected> {
    let command = |verb: &str| Some(format!("go {verb} ./..."));
    project.has("go.mod").then(|| gates(command("build"), command("test"), command("vet")))
}

fn cmake(project: &Project<'_>) -> Option<Detected> {
    let (build, test) =
        ("cmake -S . -B build && cmake --build build", "ctest --test-dir build --output-on-failure -C Debug");
    project.has("CMakeLists.txt").then(|| gates(Some(build.into()), Some(test.into()), None))
}

fn recipes(project: &Project<'_>) -> Option<Detected> {
    let files = [
        ("just", "justfile"),
        ("just", "Justfile"),
        ("make", "GNUmakefile"),
        ("make", "Makefile"),
        ("make", "makefile"),
    ];
    let (tool, text) = files.iter().find_map(|(tool, name)| Some((*tool, project.text(name)?)))?;
    let defines = |recipe: &str| {
        let mut heads =
            text.lines().filter(|line| !line.contains(":=")).filter_map(|line| Some(line.split_once(':')?.0));
        heads.any(|head| !head.starts_with([' ', '\t']) && head.split(' ').next() == Some(recipe))
    };
    let first = |recipes: &[&str]| recipes.iter().find(|it| defines(it)).map(|recipe| format!("{tool} {recipe}"));
    let build = first(&["build"]).or((tool == "make").then(|| tool.to_owned()));
    Some(gates(build, first(&["test", "check"]), first(&["lint"])))
}
