//! What to use where no config says: the installed agent, and the project's own commands.

use std::path::Path;

use crate::ecosystems;
use crate::ecosystems::description::{Commands, Finder};
use crate::ecosystems::project::{Detected, Project, both, is_installed};
use crate::formats::pattern;
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;
use crate::proof::test_changes::includes;
use crate::store::files;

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
    let at_the_root = best_of(|it| it.at_the_root, &Project(root)).unwrap_or_default();
    if at_the_root.test.is_some() { at_the_root } else { with_parts(root, at_the_root) }
}

/// A manifest may be there only for the documentation or a tool, so the first that has tests wins.
fn best_of(finder: fn(&Commands) -> Finder, project: &Project<'_>) -> Option<Detected> {
    let candidates = ecosystems::ALL.iter().filter_map(|it| finder(&it.commands)(project));
    let usable = candidates.filter(|found| found.build.is_some() || found.test.is_some());
    let mut best = usable.min_by_key(|found| found.test.is_none())?;
    // Many a test script begins with the linter.
    best.quality
        .take_if(|lint| best.test.as_ref().is_some_and(|test| includes(test, lint, &|path| project.text(path))));
    Some(best)
}

/// Adds the commands of the projects one folder down, such as `backend/` and `frontend/`.
fn with_parts(root: &Path, mut whole: Detected) -> Detected {
    let is_built_at_the_root = whole.build.is_some();
    for folder in files::children(root) {
        let Some(name) = folder.file_name().and_then(|name| name.to_str()) else { continue };
        // The name goes into a shell command.
        if !pattern!(r"^[A-Za-z0-9_][A-Za-z0-9_.-]*$").is_match(name) || NOT_PARTS.contains(&name) {
            continue;
        }
        let Some(part) = best_of(|it| it.in_a_part, &Project(&folder)) else { continue };
        if is_built_at_the_root && part.test.is_none() {
            continue;
        }
        add_in_folder(&mut whole.build, name, part.build);
        add_in_folder(&mut whole.test, name, part.test);
        add_in_folder(&mut whole.quality, name, part.quality);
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

/// Whether the project holds its Markdown files to a linter's rules for headings and blank lines.
pub(super) fn lints_markdown(root: &Path) -> bool {
    let names_linter = |text: &str| ["markdownlint", "pymarkdown", "mdlrc", "rumdl"].iter().any(|it| text.contains(it));
    let tool_lists = ["package.json", "pyproject.toml", ".pre-commit-config.yaml", "lefthook.yml", "Makefile"];
    files::children(root).iter().any(|file| names_linter(&file.file_name().unwrap_or_default().to_string_lossy()))
        || tool_lists.iter().filter_map(|name| Project(root).text(name)).any(|text| names_linter(&text))
}
