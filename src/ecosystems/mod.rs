//! What the loop knows of each language and its tools. Nothing here writes a file or starts a process.
//!
//! An ecosystem is one file or folder that fills in an `Ecosystem`, and one entry in `ALL`.

mod cargo;
mod cmake;
mod common;
pub mod description;
mod dotnet;
mod go;
mod jvm;
mod make;
mod node;
mod others;
mod php;
pub mod project;
mod python;
pub mod results;
mod ruby;
pub mod tally;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use regex::Regex;

use self::description::{Contents, Ecosystem, List, Report, Selection, Sign, WarmFolder};
use self::project::{Project, entries, is_one_command, name_of};
use crate::formats::pattern;

/// Of two that find tests in a project, the earlier one gives its gates.
pub const ALL: &[Ecosystem] = &[
    cargo::CARGO,
    go::GO,
    node::NODE,
    python::PYTHON,
    cmake::CMAKE,
    make::MAKE,
    jvm::MAVEN,
    jvm::GRADLE,
    dotnet::DOTNET,
    ruby::RUBY,
    php::PHP,
    others::SWIFT,
    others::ELIXIR,
    others::DART,
    others::LUA,
    others::PERL,
    common::COMMON,
];

/// The entries of one list, from all ecosystems.
pub fn each<T: 'static>(list: fn(&'static Ecosystem) -> &'static [T]) -> impl Iterator<Item = &'static T> + Clone {
    ALL.iter().flat_map(list)
}

/// A group of a regular expression that matches any pattern of one list.
pub fn any_of(list: fn(&'static Ecosystem) -> List) -> String {
    format!("(?:{})", each(list).copied().collect::<Vec<_>>().join("|"))
}

/// What this folder holds, if it is a tool's.
pub fn tool_folder(folder: &Path) -> Option<Contents> {
    let shows = |sign: &Sign| match sign {
        Sign::Named(name) => folder.ends_with(name),
        Sign::Marked(marker) => folder.join(marker).exists(),
    };
    each(|it| it.builds.folders).filter(|kind| shows(&kind.sign)).map(|kind| kind.contents).min()
}

pub fn names_a_tool_folder(name: &str) -> bool {
    each(|it| it.builds.folders).any(|kind| matches!(kind.sign, Sign::Named(known) if known == name))
}

pub fn warm_folder(folder: &Path) -> Option<&'static WarmFolder> {
    each(|it| it.warmth.folders).find(|kind| (kind.recognises)(folder))
}

/// Whether the file at this path says what the project depends on.
pub fn is_a_manifest(path: &str) -> bool {
    static MANIFESTS: LazyLock<GlobSet> = LazyLock::new(|| {
        let glob = |name: &&str| GlobBuilder::new(&format!("**/{name}")).literal_separator(true).build().ok();
        GlobSet::new(each(|it| it.builds.manifests).filter_map(glob)).unwrap_or_default()
    });
    MANIFESTS.is_match(path)
}

pub fn is_a_product(path: &str) -> bool {
    pattern!(&any_of(|it| it.builds.products)).is_match(path)
}

/// Whether a line of shell runs only tools that never use the product of a file that is gone.
pub fn notices_deletions(line: &str) -> bool {
    let known = pattern!(&format!("^{}(?: |$)", any_of(|it| it.builds.notice_deletions)));
    commands_in(line).all(|command| known.is_match(command))
}

/// Whether a line of shell does nothing but install what the manifests name.
pub fn only_installs(line: &str) -> bool {
    let known = pattern!(&format!("^{}(?: |$)", any_of(|it| it.warmth.installers)));
    let reaches_further = pattern!(r"[$`<>]| (?:-g|--global|--user|--system)\b").is_match(line);
    !reaches_further && commands_in(line).all(|command| known.is_match(command))
}

fn commands_in(line: &str) -> impl Iterator<Item = &str> {
    let commands = line.split(['&', '|', ';', '\n']).map(|it| it.trim_matches([' ', '\t', '\r', '(', ')']));
    commands.filter(|command| !command.is_empty())
}

/// The variables that keep a command from leaving a cache which the next tree could take for its own.
pub fn careless_caches_off() -> impl Iterator<Item = (String, OsString)> {
    each(|it| it.builds.careless_cache.as_slice()).map(|cache| (cache.turned_off_by.into(), "1".into()))
}

/// The shell command, made to say which tests it runs.
pub fn naming_its_tests(command: &str) -> String {
    each(|it| it.tests.naming.as_slice()).fold(command.to_owned(), |command, naming| (naming.ask)(&command))
}

/// The reports of the runners that a command may start, by its words and by the files at the root and where it goes.
pub fn reports_of(command: &str, project: &Project<'_>) -> Vec<&'static Report> {
    static SIGNS: LazyLock<Vec<(Regex, &Report)>> = LazyLock::new(|| {
        let reports = each(|it| it.tests.report.as_slice());
        reports.filter_map(|report| Some((Regex::new(report.sign).ok()?, report))).collect()
    });
    let visited = pattern!(r"(?:\bcd|Push-Location| -C) +(\w[\w./-]*)").captures_iter(command);
    let folders = visited.map(|found| project.0.join(&found[1])).chain([project.0.to_owned()]);
    let mut words = command.to_owned();
    for path in folders.flat_map(|folder| entries(&folder)) {
        words.extend([" ", name_of(&path)]);
    }
    SIGNS.iter().filter(|(sign, _)| sign.is_match(&words)).map(|(_, report)| *report).collect()
}

/// The shell command, made to run only the selected tests. There is none unless it is one call of a known runner.
pub fn narrowed(command: &str, selection: &Selection<'_>) -> Option<String> {
    const MOST_SELECTED: usize = 64;
    // These go into a shell command, which has a limited length.
    let plain = |words: &[&'_ str]| {
        words.len() <= MOST_SELECTED && words.iter().all(|it| pattern!(r"^\w[\w./-]*$").is_match(it))
    };
    let selection = Selection {
        files: if plain(&selection.files) { selection.files.clone() } else { Vec::new() },
        names: if plain(&selection.names) { selection.names.clone() } else { Vec::new() },
        scripts: selection.scripts,
    };
    ALL.iter().filter(|_| is_one_command(command)).find_map(|it| (it.tests.narrowed)(command, &selection))
}

/// Whether this is a line of output that only `naming_its_tests` adds.
pub fn is_added_progress(line: &str) -> bool {
    each(|it| it.tests.naming.as_slice()).any(|naming| (naming.is_added)(line))
}

/// The paths that a location stands for on this machine.
pub fn paths_at(location: &str) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if let Some(named) = location.strip_prefix('$') {
        let (variable, rest) = named.split_once('/').unwrap_or((named, ""));
        let value = std::env::var(variable).unwrap_or_default();
        let folders = std::env::split_paths(value.trim_start_matches("unix://")).filter(|path| path.is_absolute());
        paths.extend(folders.map(|path| path.join(rest).components().collect::<PathBuf>()));
    } else {
        paths.extend(std::env::home_dir().map(|home| home.join(location)));
        if let Some((rest, folder)) = location.strip_prefix(".config/").zip(std::env::var_os("XDG_CONFIG_HOME")) {
            paths.push(PathBuf::from(folder).join(rest));
        }
    }
    // People point such variables at /dev/null to turn a file off.
    paths.retain(|path| !path.starts_with("/dev"));
    paths
}

#[cfg(test)]
mod tests {
    use super::{Selection, narrowed, notices_deletions, only_installs};

    #[test]
    fn only_one_call_of_a_known_runner_is_narrowed() {
        for (command, script, added) in [
            ("uv run python -B -m pytest tests", "", Some(" -k 'test_a.py'")),
            ("python3 -m unittest discover -s tests", "", Some(" -k '*test_a.*'")),
            ("go test ./...", "", Some(" -run '^(TestA|TestB)$'")),
            ("cargo test --workspace", "", Some(" -- TestA TestB")),
            ("cargo test -- --test-threads=1", "", Some(" TestA TestB")),
            ("npx vitest run", "", Some(" a.test.js")),
            ("CI=true npm test", "jest --ci", Some(" -- a.test.js")),
            ("pnpm test", "node --test", Some(" a.test.js")),
            ("bun run test", "bun test", Some(" a.test.js")),
            ("bundle exec rspec", "", Some(" spec/a_spec.rb")),
            ("php vendor/bin/phpunit", "", Some(r" --filter '/::(TestA|TestB)\b/'")),
            ("rspec spec/unit", "", None),
            ("bun test src", "", None),
            ("npm test", "jest && rm -r coverage", None),
            ("npm test", "./check", None),
            ("pytest -k fast", "", None),
            ("go test -run A ./...", "", None),
            ("pytest | tee log", "", None),
            ("make test", "jest", None),
        ] {
            let files = vec!["tests/test_a.py", "a.test.js", "spec/a_spec.rb", "tests/data.txt"];
            let selection = Selection { files, names: vec!["TestA", "TestB"], scripts: &[script.into()] };
            assert_eq!(narrowed(command, &selection), added.map(|added| format!("{command}{added}")));
        }
        let selection = Selection { files: vec!["a'; b.py"], names: vec![], scripts: &[] };
        assert_eq!(narrowed("pytest", &selection), None);
    }

    #[test]
    fn a_set_up_only_installs_if_all_its_commands_are_known_installers() {
        for (command, expected) in [
            ("(cd frontend && npm ci) && cargo fetch", true),
            ("python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt", true),
            ("pip install -r requirements.txt", false),
            (".venv/bin/pip install .", false),
            ("npm install -g pnpm", false),
            ("npm ci && createdb test", false),
            ("npm ci --tag=$(./prepare)", false),
        ] {
            assert_eq!(only_installs(command), expected, "{command}");
        }
    }

    #[test]
    fn a_gate_is_trusted_only_if_all_its_commands_are_known_to_notice() {
        for (command, expected) in [
            ("cargo test --locked", true),
            ("cd api && uv run --frozen pytest -q", true),
            (".venv/bin/python -m pytest", true),
            ("(cd api && python3 -B -m pytest)", true),
            ("make && cargo test", false),
            ("npm test", false),
            ("./go.sh", false),
        ] {
            assert_eq!(notices_deletions(command), expected, "{command}");
        }
    }
}
