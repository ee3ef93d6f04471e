//! The form in which an ecosystem is described. Each leaves out what it does not have.
//!
//! A *pattern* is a regular expression, and a path in one is spelt as git spells it. A *location* starts at the home
//! folder, or with `$NAME` at the path in that variable.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tree_sitter::{Language, Node};

use super::project::{Detected, Project};
use super::tally::RunnerReader;

pub type List = &'static [&'static str];
pub type Finder = fn(&Project<'_>) -> Option<Detected>;

pub struct Ecosystem {
    pub commands: Commands,
    pub builds: Builds,
    pub warmth: Warmth,
    pub tests: Tests,
    pub linters: Linters,
    pub registries: Registries,
    pub home: Home,
}

impl Ecosystem {
    pub const NONE: Self = Self {
        commands: Commands::NONE,
        builds: Builds::NONE,
        warmth: Warmth::NONE,
        tests: Tests::NONE,
        linters: Linters::NONE,
        registries: Registries::NONE,
        home: Home::NONE,
    };
}

/// Finding a project's gates and set-up, and what they need of the machine.
pub struct Commands {
    pub at_the_root: Finder,
    /// Looks in a folder below the root, where only a manifest can be trusted.
    pub in_a_part: Finder,
    /// Says what a command with these words needs beside its program. An untrusted project's code must not be run for it.
    pub requirement: fn(&Project<'_>, words: &[&str], is_trusted: bool) -> Option<Requirement>,
}

impl Commands {
    pub const NONE: Self = Self { at_the_root: |_| None, in_a_part: |_| None, requirement: |_, _, _| None };

    pub const fn by_manifest(find: Finder) -> Self {
        Self { at_the_root: find, in_a_part: find, ..Self::NONE }
    }
}

pub enum Requirement {
    /// It is met if this shell command succeeds.
    Probed { probe: String, otherwise: Missing },
    /// The packages are not installed, so later commands cannot be judged. Nothing is missing if this one installs them.
    Packages(Option<Missing>),
}

/// Something that a gate needs and does not have.
pub struct Missing {
    pub problem: String,
    pub fix: String,
}

impl Missing {
    pub fn program(program: &str) -> Self {
        Self {
            problem: format!("`{program}` was not found"),
            fix: format!("install {program} and put it on PATH, or correct the gate"),
        }
    }
}

/// What installs and builds leave in a tree, and how they could lead to another tree.
pub struct Builds {
    /// Globs of the files that say what a project depends on, in any folder.
    pub manifests: List,
    pub folders: &'static [ToolFolder],
    /// Patterns of the paths of what a build makes.
    pub products: List,
    /// Patterns of the commands that never use the product of a file that is gone.
    pub notice_deletions: List,
    /// Patterns of the paths of installed text files that may hold their tree's absolute path.
    pub name_their_tree: List,
    /// Variables that list folders in which code is looked for.
    pub search_paths: List,
    /// Variables that say how many cores a tool takes, and that cannot change what a test finds.
    pub core_limits: List,
    pub folder_query: Option<FolderQuery>,
    pub redirection: Option<Redirection>,
    pub careless_cache: Option<CarelessCache>,
}

impl Builds {
    pub const NONE: Self = Self {
        manifests: &[],
        folders: &[],
        products: &[],
        notice_deletions: &[],
        name_their_tree: &[],
        search_paths: &[],
        core_limits: &[],
        folder_query: None,
        redirection: None,
        careless_cache: None,
    };
}

/// A folder that a tool fills, and in which nobody writes by hand.
pub struct ToolFolder {
    pub sign: Sign,
    pub contents: Contents,
}

pub enum Sign {
    Named(&'static str),
    /// It holds a file of this name.
    Marked(&'static str),
}

/// A folder with the signs of two kinds is of the earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contents {
    /// It holds dependencies, which only a set-up brings back.
    Installed,
    /// The tool makes it again when it is missing.
    Cache,
    /// It holds a build that may have been configured by hand.
    Configured,
}

/// Asks a tool where it would build, since its config files can name a shared folder too.
pub struct FolderQuery {
    /// The command runs beside the topmost file of this name, and prints one line of JSON.
    pub manifest: &'static str,
    pub program: &'static str,
    pub arguments: List,
    /// Each field that holds a folder, with the variable that moves it.
    pub fields: &'static [(&'static str, &'static str)],
}

/// A module that turns imports from the project's other trees to this one. It finds them in `trees.json` beside it.
pub struct Redirection {
    /// It is needed only in a tree with a file of one of these names.
    pub manifests: List,
    /// The search path at whose front it goes.
    pub variable: &'static str,
    pub file_name: &'static str,
    pub source: &'static str,
}

/// A cache that is trusted for a source with the same size and second, as two trees in a row can have.
pub struct CarelessCache {
    /// The variable that keeps it from being written.
    pub turned_off_by: &'static str,
    /// The variable that names another folder for it.
    pub moved_by: &'static str,
}

/// What may be used again on another night, or in another place.
pub struct Warmth {
    pub folders: &'static [WarmFolder],
    /// Patterns of the set-up commands that only install what the manifests name, into such folders or the downloads.
    pub installers: List,
    /// The ends of the paths that an installer may also make, and that no gate needs.
    pub by_products: List,
    /// The locations of what the tools download.
    pub downloads: List,
    /// What the folders were made with, and may not notice a change of: programs, `$VARIABLES` and `~/files`.
    pub toolchain: List,
}

impl Warmth {
    pub const NONE: Self = Self { folders: &[], installers: &[], by_products: &[], downloads: &[], toolchain: &[] };
}

/// A kind of folder that outlives the run.
pub struct WarmFolder {
    pub recognises: fn(&Path) -> bool,
    /// Variables that move it out of the tree. Two trees must not share it.
    pub variables: List,
    pub maker: Maker,
    /// The files in it that remember settings which the tree may no longer give. They do not outlive the run.
    pub remembered_settings: List,
    /// With none, it is kept and never copied.
    pub seeding: Option<Seeding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maker {
    /// An installer fills it, and does not notice edits there. So the user's own is never copied.
    Installer,
    /// A build tool fills it, and uses nothing there that it has no record of.
    StrictBuild,
    /// A build tool fills it, and tests run there.
    Build,
}

pub struct Seeding {
    /// A project can have such a folder if it has a file of this name.
    pub manifest: &'static str,
    /// Lists the parts of a folder that survive a move, in the order in which to copy them.
    pub parts: fn(folder: &Path, project: &Project<'_>) -> Vec<PathBuf>,
}

/// How tests are written, set up and reported. Every pattern is tried on the files of all ecosystems.
pub struct Tests {
    pub readers: &'static [fn() -> Box<dyn RunnerReader>],
    pub naming: Option<Naming>,
    pub report: Option<Report>,
    /// Returns the command made to run only the selected tests, if it is one that this ecosystem knows.
    pub narrowed: fn(command: &str, &Selection<'_>) -> Option<String>,
    /// Patterns of what is printed when the tests do not compile, so that no runner starts.
    pub compile_errors: List,
    pub grammars: &'static [Grammar],
    /// Patterns of the extensions of source files.
    pub extensions: List,
    /// Patterns of the names of the folders, and of the files, that hold tests beside the usual ones.
    pub folders: List,
    pub files: List,
    /// Patterns of the paths of tests that run in a process of their own, where they cannot sway the others.
    pub run_apart: List,
    /// Patterns of the paths of files that serve only to set up a runner.
    pub runner_configs: List,
    /// Patterns of the names of files that describe the build, with some lines about tests.
    pub build_files: List,
    /// The names of TOML and INI files with some sections about tests, and patterns of those sections' names.
    pub sectioned_files: List,
    pub sections: List,
    /// Patterns of the names of files that only say what the project depends on.
    pub dependency_files: List,
    /// Patterns of the paths of lock files.
    pub lock_files: List,
    /// Patterns of what opens an assertion, at the start of a word.
    pub assertions: List,
    /// Patterns of what skips a test: at the start of a line above it, on the line that defines it, and inside it.
    pub skips_above: List,
    pub skips_on_its_line: List,
    pub skips_inside: List,
    /// Patterns of code that can tell that it is being tested.
    pub senses_a_test_run: List,
    /// Patterns of code that replaces an assertion.
    pub replaces_an_assertion: List,
}

impl Tests {
    pub const NONE: Self = Self {
        readers: &[],
        naming: None,
        report: None,
        narrowed: |_, _| None,
        compile_errors: &[],
        grammars: &[],
        extensions: &[],
        folders: &[],
        files: &[],
        run_apart: &[],
        runner_configs: &[],
        build_files: &[],
        sectioned_files: &[],
        sections: &[],
        dependency_files: &[],
        lock_files: &[],
        assertions: &[],
        skips_above: &[],
        skips_on_its_line: &[],
        skips_inside: &[],
        senses_a_test_run: &[],
        replaces_an_assertion: &[],
    };
}

/// How linters, type checkers and formatters are run, set up and silenced.
pub struct Linters {
    /// Patterns of the commands that check the code, the test runners among them.
    pub commands: List,
    /// Patterns of the paths of files that serve only to set one up.
    pub configs: List,
    /// Patterns of the names of their sections in `Tests::sectioned_files`.
    pub sections: List,
    /// Their keys in `package.json`.
    pub package_keys: List,
    pub suppressions: Option<Suppressions>,
}

impl Linters {
    pub const NONE: Self = Self { commands: &[], configs: &[], sections: &[], package_keys: &[], suppressions: None };
}

/// The comments and attributes that silence a linter.
pub struct Suppressions {
    /// The extensions of the files, as they are spelt.
    pub extensions: List,
    /// The code must mean the same without the text that one of these matches.
    pub patterns: List,
}

/// Some of a project's tests. A runner picks them by their files or by their names, and may run more.
pub struct Selection<'a> {
    pub files: Vec<&'a str>,
    pub names: Vec<&'a str>,
    /// The lines of the project's scripts that the test gates run.
    pub scripts: &'a [String],
}

/// How a language's functions are found and emptied, to learn whether a test notices what they do.
pub struct Grammar {
    /// The extensions of its files, as they are spelt.
    pub extensions: List,
    pub language: fn() -> Language,
    /// The kinds of the nodes that are functions.
    pub functions: List,
    /// Returns what makes the function return at once, unless that is unlikely to compile.
    pub early_return: fn(function: Node<'_>, body: Node<'_>, text: &str) -> Option<Insertion>,
}

#[derive(Debug)]
pub struct Insertion {
    pub offset: usize,
    pub text: String,
}

impl Insertion {
    /// Puts a statement after the brace that opens a block.
    pub fn first_in(block: Node<'_>, statement: &str) -> Self {
        Self { offset: block.start_byte() + 1, text: format!(" {statement}") }
    }
}

/// For a runner that names its tests only when it is asked to.
pub struct Naming {
    /// Returns the shell command with that request in it.
    pub ask: fn(&str) -> String,
    /// Whether a line of output is there only for that reason.
    pub is_added: fn(&str) -> bool,
}

/// How to learn where its packages come from, which a sandbox with a closed network must let it reach.
pub struct Registries {
    /// Shell commands that print the addresses in the tools' settings and caches. They run offline, in an empty folder.
    pub questions: List,
    /// A pattern for the whole name of a project's file, and one for the parts of its text that hold such addresses.
    pub in_files: &'static [(&'static str, &'static str)],
    /// For tools that ignore `HTTPS_PROXY`.
    pub proxy_variables: &'static [ProxyVariable],
}

impl Registries {
    pub const NONE: Self = Self { questions: &[], in_files: &[], proxy_variables: &[] };
}

pub struct ProxyVariable {
    pub name: &'static str,
    /// `{host}` and `{port}` stand for the proxy's.
    pub value: &'static str,
    /// Whether it is a list of options, of which the user's own must stay.
    pub is_appended: bool,
}

/// For a runner whose output does not name its tests, and that can write them to files of JUnit XML or TRX.
pub struct Report {
    /// A pattern of the commands and the names of files which show that a gate may start the runner.
    pub sign: &'static str,
    pub source: ReportSource,
}

pub enum ReportSource {
    /// The runner writes it unasked.
    Build {
        /// The name of the folder that each module builds in, and the folders in that which hold reports.
        build_folder: &'static str,
        folders: List,
        /// The name of a folder beside the reports. While it is there, the tool may keep them and run no test.
        memory: Option<&'static str>,
    },
    /// Returns how to make the runner write it into an empty folder, if that can be done without changing what it runs.
    /// A report's name starts with `TEST-`. The folder's path needs no escapes between single quotes.
    Request(fn(folder: &str) -> Option<Request>),
}

/// A variable reaches the runner through any script, and leaves the command as the user wrote it.
pub struct Request {
    pub variable: &'static str,
    pub value: OsString,
    /// The name and the text of each file that must be in the folder.
    pub files: Vec<(&'static str, String)>,
}

/// What the tools keep outside the project, which the sandbox must let them write or must hide.
pub struct Home {
    /// The folders in the home folder to which they write.
    pub caches: List,
    /// The locations of files that hold only credentials.
    pub credentials: List,
    /// The variables that hold credentials. `*` is any text.
    pub credential_variables: List,
    /// The locations of config files that the work needs, and that may hold credentials too.
    pub mixed_files: List,
    /// The ends of the paths of both kinds of file in a project. Those of mixed files are in lower case.
    pub credentials_in_tree: List,
    pub mixed_files_in_tree: List,
}

impl Home {
    pub const NONE: Self = Self {
        caches: &[],
        credentials: &[],
        credential_variables: &[],
        mixed_files: &[],
        credentials_in_tree: &[],
        mixed_files_in_tree: &[],
    };
}
