//! What to use where no config says: the installed agent, and the project's own commands.

mod compiled;
mod node;
mod project;
mod python;
mod recipes;

use std::path::Path;

pub use self::project::Detected;
pub(super) use self::project::is_installed;
use self::project::{Project, both};
use crate::formats::pattern;
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;
use crate::store::files;

type Finder = fn(&Project<'_>) -> Option<Detected>;

/// These go by a manifest, so they can be trusted in a folder below the root too.
const BY_MANIFEST: [Finder; 7] = [
    compiled::cargo,
    compiled::go,
    node::find,
    python::with_manifest,
    compiled::maven,
    compiled::gradle,
    compiled::dotnet,
];
const AT_THE_ROOT: [Finder; 9] = [
    compiled::cargo,
    compiled::go,
    node::find,
    python::find,
    compiled::cmake,
    recipes::find,
    compiled::maven,
    compiled::gradle,
    compiled::dotnet,
];
/// A manifest in one of these folders is not that of a part of the project.
const NOT_PARTS: [&str; 14] = [
    "node_modules",
    "vendor",
    "third_party",
    "external",
    "target",
    "build",
    "dist",
    "venv",
    "doc",
    "docs",
    "example",
    "examples",
    "fixtures",
    "fuzz",
];

/// The engine for a project without a config: the `chosen` one, or else the first that is installed.
pub fn engine(chosen: Option<EngineKind>) -> Result<EngineKind, Halt> {
    match chosen.or_else(|| EngineKind::DETECTED.into_iter().find(|kind| is_installed(kind.name()))) {
        None => Err(Halt::bad_input("none of claude, opencode, codex, pi, gemini or qwen is on PATH").hint(
            "install one, as with `npm install -g @anthropic-ai/claude-code`, or name yours with --engine or --config",
        )),
        Some(EngineKind::Named(name)) => {
            let message =
                format!("`{name}` is not an engine, and there is no {} to define it", super::reader::FILE_NAME);
            let built_in = EngineKind::BUILT_IN.map(EngineKind::name).join(", ");
            Err(Halt::bad_input(message).hint(format!("use one of {built_in}")))
        }
        Some(engine) => Ok(engine),
    }
}

pub fn detect(root: &Path) -> Detected {
    let at_the_root = best_of(&AT_THE_ROOT, &Project(root)).unwrap_or_default();
    if at_the_root.gates.test.is_some() { at_the_root } else { with_parts(root, at_the_root) }
}

/// A manifest may be there only for the documentation or a tool, so the first that has tests wins.
fn best_of(finders: &[Finder], project: &Project<'_>) -> Option<Detected> {
    let candidates = finders.iter().filter_map(|find| find(project));
    candidates
        .filter(|found| found.gates.build.is_some() || found.gates.test.is_some())
        .min_by_key(|found| found.gates.test.is_none())
}

/// Adds the commands of the projects one folder down, such as `backend/` and `frontend/`.
fn with_parts(root: &Path, mut whole: Detected) -> Detected {
    let is_built_at_the_root = whole.gates.build.is_some();
    for folder in files::children(root) {
        let Some(name) = folder.file_name().and_then(|name| name.to_str()) else { continue };
        // The name goes into a shell command.
        if !pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$").is_match(name) || NOT_PARTS.contains(&name) {
            continue;
        }
        let Some(part) = best_of(&BY_MANIFEST, &Project(&folder)) else { continue };
        if is_built_at_the_root && part.gates.test.is_none() {
            continue;
        }
        add_in_folder(&mut whole.gates.build, name, part.gates.build);
        add_in_folder(&mut whole.gates.test, name, part.gates.test);
        add_in_folder(&mut whole.gates.quality, name, part.gates.quality);
        add_in_folder(&mut whole.setup, name, part.setup);
        whole.copy.extend(part.copy.iter().map(|path| format!("{name}/{path}")));
    }
    whole
}

fn add_in_folder(commands: &mut Option<String>, folder: &str, command: Option<String>) {
    let Some(command) = command else { return };
    let in_folder = if cfg!(windows) {
        format!("Push-Location {folder}; {}", both(&command, "Pop-Location"))
    } else {
        format!("(cd {folder} && {command})")
    };
    *commands = Some(match commands.take() {
        Some(earlier) => both(&earlier, &in_folder),
        None => in_folder,
    });
}

/// The command that installs a Node project's dependencies, if it has any.
pub fn node_setup(root: &Path) -> Option<String> {
    node::find(&Project(root))?.setup
}

/// Whether the project holds its Markdown files to a linter's rules for headings and blank lines.
pub(super) fn lints_markdown(root: &Path) -> bool {
    let names_linter = |text: &str| ["markdownlint", "pymarkdown", "mdlrc", "rumdl"].iter().any(|it| text.contains(it));
    let tool_lists = ["package.json", "pyproject.toml", ".pre-commit-config.yaml", "lefthook.yml", "Makefile"];
    files::children(root).iter().any(|file| names_linter(&file.file_name().unwrap_or_default().to_string_lossy()))
        || tool_lists.iter().filter_map(|name| Project(root).text(name)).any(|text| names_linter(&text))
}
