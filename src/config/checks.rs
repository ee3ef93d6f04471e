//! Resolves the build matrix and the gate commands. A project with only `gates` has a matrix of one entry.

use std::time::Duration;

use super::file::{self, ConfigFile};
use super::overrides::Overrides;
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
        /// It is a PowerShell script, which takes other arguments.
        is_for_windows: bool,
    },
    /// One of the user's git hooks, which is tried before the night relies on it.
    Hook(std::path::PathBuf),
}

#[derive(Clone, Debug, Default)]
pub struct MatrixEntry {
    pub name: Option<String>,
    pub build: Option<GateCommand>,
    pub test: Option<GateCommand>,
    /// The name and the value of the environment variable that configures a sanitizer for the tests.
    pub test_variable: Option<(&'static str, &'static str)>,
}

#[derive(Clone, Debug)]
pub struct Checks {
    /// There is always at least one entry.
    pub entries: Vec<MatrixEntry>,
    pub before_commit: Option<GateCommand>,
    pub quality: Option<GateCommand>,
    /// A linter that we found, here or in `init`, and the user did not choose, only advises if it starts red.
    pub quality_is_detected: bool,
    pub timeout: Option<Duration>,
}

/// The parts of the config file that differ between Windows and other systems, as they apply to this one.
struct Platform {
    is_windows: bool,
    /// The key that the matrix was read from, for messages.
    matrix_key: String,
    matrix: Vec<file::MatrixEntry>,
    build_script: String,
    test_command: Option<String>,
    quality_command: Option<String>,
}

impl Platform {
    /// The `linux` keys serve every system other than Windows.
    fn of(file: &ConfigFile, is_windows: bool) -> Self {
        let build = file.build.clone().unwrap_or_default();
        let presets = file.build_matrix.clone().unwrap_or_default();
        let names = file.build_configurations.clone().unwrap_or_default();
        let name = if is_windows { "windows" } else { "linux" };
        let mut matrix_key = format!("buildMatrix.{name}");
        let mut matrix = if is_windows { presets.windows } else { presets.linux };
        // `buildConfigurations` is a matrix that has only names.
        if matrix.is_empty() {
            matrix_key = format!("buildConfigurations.{name}");
            for name in if is_windows { names.windows } else { names.linux } {
                matrix.push(file::MatrixEntry { name: Some(name), ..Default::default() });
            }
        }
        let stated_script = filled(if is_windows { &build.windows_script } else { &build.linux_script });
        let default_script = if is_windows {
            "scripts/windows/Build-Windows-Container.ps1"
        } else {
            "scripts/linux/cmake-configure-build.sh"
        };
        Self {
            is_windows,
            matrix_key,
            matrix,
            build_script: project_path(stated_script.as_deref().unwrap_or(default_script)),
            test_command: filled(if is_windows { &build.windows_test_command } else { &build.linux_test_command }),
            quality_command: filled(if is_windows {
                &build.windows_quality_command
            } else {
                &build.linux_quality_command
            }),
        }
    }

    /// The build script may know presets that the matrix lacks. Without a script there are no presets at all.
    fn add_presets(&mut self, wanted: &[String], source: &mut Source<'_>) {
        if !source.root.join(&self.build_script).is_file() {
            return;
        }
        for name in wanted {
            if !self.matrix.iter().any(|entry| filled(&entry.name).is_some_and(|own| own.eq_ignore_ascii_case(name))) {
                source.warn(format!(
                    "`{}` has no entry `{name}`, so that preset is built with the defaults",
                    self.matrix_key
                ));
                self.matrix.push(file::MatrixEntry { name: Some(name.clone()), ..Default::default() });
            }
        }
    }
}

impl Checks {
    pub(super) fn resolve(file: &ConfigFile, overrides: &Overrides, source: &mut Source<'_>) -> Result<Self, Halt> {
        let mut platform = Platform::of(file, overrides.on_windows.unwrap_or(cfg!(windows)));
        platform.add_presets(&overrides.build_configs, source);
        refuse_placeholders(file, &platform, source)?;
        let matrix = matrix_entries(file, &platform, source)?;
        if !matrix.is_empty() && filled(&file.gates.build).is_some() {
            source.warn(format!("`gates.build` is ignored, because `{}` is set", platform.matrix_key));
        }
        let mut entries = select(matrix, &overrides.build_configs, source)?;
        if entries.is_empty() {
            entries.push(MatrixEntry {
                build: filled(&file.gates.build).map(GateCommand::Shell),
                test: filled(&file.gates.test).or(platform.test_command).map(GateCommand::Shell),
                ..MatrixEntry::default()
            });
        }
        let skips_tests =
            overrides.skip_build || overrides.skip_tests || file.intervals.test_after_build == Some(false);
        for entry in &mut entries {
            if overrides.skip_build {
                entry.build = None;
            }
            if skips_tests {
                entry.test = None;
            }
        }
        let quality = platform.quality_command.or(filled(&file.gates.quality)).map(GateCommand::Shell);
        Ok(Self {
            entries,
            before_commit: filled(&file.git.commit_gate).map(GateCommand::Shell),
            quality: if overrides.skip_quality { None } else { quality },
            quality_is_detected: file.gates.quality_advises_if_red.unwrap_or(false),
            timeout: limit(file.gates.timeout_seconds),
        })
    }

    /// Returns the position of every entry.
    pub fn whole_matrix(&self) -> Vec<usize> {
        (0..self.entries.len()).collect()
    }

    /// Returns the positions of the entries that judge this turn: one in rotation, or all of them in a sweep.
    pub fn in_turn(&self, turn: usize, is_sweep: bool) -> Vec<usize> {
        if is_sweep { self.whole_matrix() } else { vec![turn % self.entries.len()] }
    }

    pub fn is_empty(&self) -> bool {
        let builds_nothing = self.entries.iter().all(|entry| entry.build.is_none() && entry.test.is_none());
        builds_nothing && self.quality.is_none() && self.before_commit.is_none()
    }
}

fn matrix_entries(file: &ConfigFile, platform: &Platform, source: &mut Source<'_>) -> Result<Vec<MatrixEntry>, Halt> {
    let mut entries = Vec::new();
    for (index, entry) in platform.matrix.iter().enumerate() {
        let Some(name) = filled(&entry.name) else {
            let key = format!("{}[{index}].name", platform.matrix_key);
            return Err(source.wrong(&key, "is missing", "name the preset"));
        };
        let build = GateCommand::Script {
            path: platform.build_script.clone(),
            preset: name.clone(),
            is_for_windows: platform.is_windows,
            build_directory: project_path(&filled(&entry.build_dir).unwrap_or("build".into())),
        };
        let test = filled(&entry.test_command).or(platform.test_command.clone()).or(filled(&file.gates.test));
        entries.push(MatrixEntry {
            build: Some(build),
            test: test.map(GateCommand::Shell),
            test_variable: sanitizer_variable(entry, &name, source),
            name: Some(name),
        });
    }
    Ok(entries)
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

/// Keeps the entries that `--build-config` names, in its order. Without the flag, all are kept.
fn select(entries: Vec<MatrixEntry>, wanted: &[String], source: &Source<'_>) -> Result<Vec<MatrixEntry>, Halt> {
    if wanted.is_empty() {
        return Ok(entries);
    }
    let mut selected = Vec::new();
    for name in wanted {
        let found = entries.iter().find(|entry| entry.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name)));
        selected.push(found.ok_or_else(|| no_such_entry(name, &entries, source))?.clone());
    }
    Ok(selected)
}

fn no_such_entry(name: &str, entries: &[MatrixEntry], source: &Source<'_>) -> Halt {
    let names: Vec<&str> = entries.iter().filter_map(|entry| entry.name.as_deref()).collect();
    let fix =
        if names.is_empty() { "leave out --build-config".into() } else { format!("use one of {}", names.join(", ")) };
    source.wrong("buildMatrix", &format!("has no entry `{name}`, which --build-config names"), &fix)
}

fn holds_placeholder(key: &str, value: &str) -> bool {
    // A gate such as `! grep -r TODO src` only mentions the word, so just the program of a gate is looked at.
    let text = if key.starts_with("gates") { value.split_whitespace().next().unwrap_or_default() } else { value };
    text.split(|character: char| !character.is_ascii_alphabetic()).any(|word| word == "TODO")
}

/// Refuses a config in which a `TODO` of the template is still there.
fn refuse_placeholders(file: &ConfigFile, platform: &Platform, source: &Source<'_>) -> Result<(), Halt> {
    let build = file.build.clone().unwrap_or_default();
    let mut values = Vec::new();
    for (index, entry) in platform.matrix.iter().enumerate() {
        values.push((format!("{}[{index}].name", platform.matrix_key), &entry.name));
        values.push((format!("{}[{index}].testCommand", platform.matrix_key), &entry.test_command));
    }
    let commands = [
        ("build.windowsTestCommand", &build.windows_test_command),
        ("build.linuxTestCommand", &build.linux_test_command),
        ("build.windowsQualityCommand", &build.windows_quality_command),
        ("build.linuxQualityCommand", &build.linux_quality_command),
        ("gates.build", &file.gates.build),
        ("gates.test", &file.gates.test),
        ("gates.quality", &file.gates.quality),
    ];
    values.extend(commands.map(|(key, value)| (key.to_owned(), value)));

    let mut unfilled = Vec::new();
    for (key, value) in values {
        if let Some(value) = value
            && holds_placeholder(&key, value)
        {
            unfilled.push(format!("`{key}` is \"{value}\""));
        }
    }
    if unfilled.is_empty() {
        return Ok(());
    }
    let message = format!("{}: the template is not filled in: {}", source.name(), unfilled.join(", "));
    Err(Halt::bad_input(message).hint("replace each TODO with this project's value, or remove the key"))
}
