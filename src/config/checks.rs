//! The build matrix and the gate commands. A project with only `gates` has a matrix of one entry.

use std::time::Duration;

use super::Overrides;
use super::file::{self, ConfigFile};
use super::source::{Source, filled, limit, project_path};
use crate::model::halt::Halt;

const ASAN: (&str, &str) =
    ("ASAN_OPTIONS", "detect_leaks=1:halt_on_error=1:abort_on_error=1:allocator_may_return_null=1");
const TSAN: (&str, &str) = ("TSAN_OPTIONS", "halt_on_error=1:abort_on_error=1:second_deadlock_stack=1");

#[derive(Clone, Debug)]
pub enum GateCommand {
    Shell(String),
    /// The project's build script, relative to the tree that is judged.
    Script {
        path: String,
        preset: String,
        build_directory: String,
    },
}

#[derive(Clone, Debug, Default)]
pub struct MatrixEntry {
    pub name: Option<String>,
    pub build: Option<GateCommand>,
    pub test: Option<GateCommand>,
    pub test_variable: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Debug)]
pub struct Checks {
    /// Never empty.
    pub entries: Vec<MatrixEntry>,
    pub quality: Option<GateCommand>,
    /// A linter that we found, and the user did not choose, only advises if it starts red.
    pub quality_is_detected: bool,
    pub timeout: Option<Duration>,
}

impl Checks {
    pub(super) fn resolve(file: &ConfigFile, overrides: &Overrides, source: &mut Source<'_>) -> Result<Self, Halt> {
        let build = &file.build;
        let (platform, matrix, names, script, test, quality) = if cfg!(windows) {
            let script = filled(&build.windows_script).unwrap_or("scripts/windows/Build-Windows-Container.ps1".into());
            (
                "windows",
                &file.build_matrix.windows,
                &file.build_configurations.windows,
                script,
                &build.windows_test_command,
                &build.windows_quality_command,
            )
        } else {
            let script = filled(&build.linux_script).unwrap_or("scripts/linux/cmake-configure-build.sh".into());
            (
                "linux",
                &file.build_matrix.linux,
                &file.build_configurations.linux,
                script,
                &build.linux_test_command,
                &build.linux_quality_command,
            )
        };
        let named = |name: &String| file::MatrixEntry { name: Some(name.clone()), ..Default::default() };
        let (key, written) = match matrix.is_empty() {
            true => (format!("buildConfigurations.{platform}"), names.iter().map(named).collect()),
            false => (format!("buildMatrix.{platform}"), matrix.clone()),
        };
        refuse_placeholders(file, &key, &written, source)?;

        let shell = |text: Option<String>| text.map(GateCommand::Shell);
        let mut entries = Vec::new();
        for (at, entry) in written.iter().enumerate() {
            let name = filled(&entry.name)
                .ok_or_else(|| source.wrong(&format!("{key}[{at}].name"), "is missing", "name the preset"))?;
            let build_directory = project_path(&filled(&entry.build_dir).unwrap_or("build".into()));
            entries.push(MatrixEntry {
                build: Some(GateCommand::Script { path: project_path(&script), preset: name.clone(), build_directory }),
                test: shell(filled(&entry.test_command).or(filled(test)).or(filled(&file.gates.test))),
                test_variable: sanitizer_variable(entry, &name, source),
                name: Some(name),
            });
        }
        if !entries.is_empty() && filled(&file.gates.build).is_some() {
            source.warn(format!("`gates.build` is ignored, because `{key}` is set"));
        }
        let mut entries = select(entries, &overrides.build_configs, source)?;
        if entries.is_empty() {
            let (build, test) = (shell(filled(&file.gates.build)), shell(filled(&file.gates.test).or(filled(test))));
            entries.push(MatrixEntry { build, test, ..MatrixEntry::default() });
        }
        let skips_tests =
            overrides.skip_build || overrides.skip_tests || file.intervals.test_after_build == Some(false);
        for entry in &mut entries {
            entry.build.take_if(|_| overrides.skip_build);
            entry.test.take_if(|_| skips_tests);
        }
        Ok(Self {
            entries,
            quality: shell(filled(quality).or(filled(&file.gates.quality))).filter(|_| !overrides.skip_quality),
            quality_is_detected: !source.has_file(),
            timeout: limit(file.gates.timeout_seconds),
        })
    }

    /// The position of every entry.
    pub fn whole_matrix(&self) -> Vec<usize> {
        (0..self.entries.len()).collect()
    }

    /// The entries that judge this turn: each in rotation, or all of them in a sweep.
    pub fn in_turn(&self, turn: usize, is_sweep: bool) -> Vec<usize> {
        if is_sweep { self.whole_matrix() } else { vec![turn % self.entries.len()] }
    }

    pub fn is_empty(&self) -> bool {
        self.quality.is_none() && self.entries.iter().all(|entry| entry.build.is_none() && entry.test.is_none())
    }
}

fn sanitizer_variable(
    entry: &file::MatrixEntry,
    name: &str,
    source: &mut Source<'_>,
) -> Option<(&'static str, &'static str)> {
    match filled(&entry.sanitizer)?.to_lowercase().as_str() {
        "asan" => Some(ASAN),
        "tsan" => Some(TSAN),
        "none" => None,
        other => {
            source.warn(format!(
                "the sanitizer `{other}` of `{name}` is not none, asan or tsan; no options are set for it"
            ));
            None
        }
    }
}

fn select(entries: Vec<MatrixEntry>, wanted: &[String], source: &Source<'_>) -> Result<Vec<MatrixEntry>, Halt> {
    let find = |name: &String| {
        let found = entries.iter().find(|entry| entry.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name)));
        found.cloned().ok_or_else(|| {
            let names: Vec<&str> = entries.iter().filter_map(|entry| entry.name.as_deref()).collect();
            let fix = if names.is_empty() {
                "leave out --build-config".into()
            } else {
                format!("use one of {}", names.join(", "))
            };
            source.wrong("buildMatrix", &format!("has no entry `{name}`, which --build-config names"), &fix)
        })
    };
    if wanted.is_empty() { Ok(entries) } else { wanted.iter().map(find).collect() }
}

fn refuse_placeholders(
    file: &ConfigFile,
    key: &str,
    entries: &[file::MatrixEntry],
    source: &Source<'_>,
) -> Result<(), Halt> {
    let commands = [
        ("build.windowsTestCommand", &file.build.windows_test_command),
        ("build.linuxTestCommand", &file.build.linux_test_command),
        ("build.windowsQualityCommand", &file.build.windows_quality_command),
        ("build.linuxQualityCommand", &file.build.linux_quality_command),
        ("gates.build", &file.gates.build),
        ("gates.test", &file.gates.test),
        ("gates.quality", &file.gates.quality),
    ];
    let of_entries = entries.iter().enumerate().flat_map(|(at, entry)| {
        [(format!("{key}[{at}].name"), &entry.name), (format!("{key}[{at}].testCommand"), &entry.test_command)]
    });
    let unfilled: Vec<String> = of_entries
        .chain(commands.map(|(key, value)| (key.to_owned(), value)))
        .filter_map(|(key, value)| {
            let value = value.as_ref()?;
            // A gate such as `! grep -r TODO src` only mentions the word.
            let mut words = value.split_whitespace().take(if key.starts_with("gates") { 1 } else { usize::MAX });
            let is_placeholder = |word: &str| word.split(|c: char| !c.is_ascii_alphabetic()).any(|part| part == "TODO");
            words.any(is_placeholder).then(|| format!("`{key}` is \"{value}\""))
        })
        .collect();
    if unfilled.is_empty() {
        return Ok(());
    }
    let message = format!("{}: the template is not filled in: {}", source.name(), unfilled.join(", "));
    Err(Halt::bad_input(message).hint("replace each TODO with this project's value, or remove the key"))
}
