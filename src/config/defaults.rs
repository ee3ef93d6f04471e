//! Fills in what a config leaves out. A file changes only what it names, unless it is a module's config.

use std::path::Path;

use super::detect;
use super::file::ConfigFile;
use super::source::filled;
use crate::ecosystems::project::{Detected, is_installed};
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;

const GATE_TIMEOUT_SECONDS: u32 = 3600;

/// Where the values come from that the config leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Defaults {
    /// The config names no gate, or there is no config, so the gates are the project's own commands.
    Detected,
    /// The config names a gate, and so has only those that it names.
    BesideNamedGates,
    /// The config is one of the original module: nothing is detected, and commits are not verified.
    Module,
}

/// The whole config of a project that has no file. `chosen` is the engine from the command line or the environment.
pub(super) fn without_file(root: &Path, chosen: Option<EngineKind>) -> Result<(ConfigFile, Defaults), Halt> {
    let mut config = ConfigFile { engine: Some(detect::engine(chosen)?), ..ConfigFile::default() };
    config.intervals.max_iterations = Some(1);
    Ok(complete(root, config))
}

pub(super) fn complete(root: &Path, mut config: ConfigFile) -> (ConfigFile, Defaults) {
    if is_a_modules(&config) {
        config.verify.enabled.get_or_insert(false);
        return (config, Defaults::Module);
    }
    // As in the original, a file that names no engine means opencode, as long as that is installed.
    if config.engine.is_none() && !is_installed(EngineKind::Opencode.name()) {
        config.engine = detect::engine(None).ok();
    }
    let Detected { build, test, quality, setup, copy } = detect::detect(root);
    let parallel = &mut config.parallel;
    parallel.setup = filled(&parallel.setup).or(setup);
    parallel.copy.get_or_insert(copy);

    let gates = &mut config.gates;
    gates.timeout_seconds.get_or_insert(GATE_TIMEOUT_SECONDS);
    if [&gates.build, &gates.test, &gates.quality].into_iter().any(|command| filled(command).is_some()) {
        return (config, Defaults::BesideNamedGates);
    }
    (gates.build, gates.test, gates.quality) = (build, test, quality);
    // Nobody has seen this linter pass yet.
    gates.quality_advises_if_red.get_or_insert(true);
    (config, Defaults::Detected)
}

/// The original refuses to start without a matrix, so every config that it runs has one of these keys.
fn is_a_modules(config: &ConfigFile) -> bool {
    let intervals = &config.intervals;
    let cadences =
        [intervals.build_every_n_tasks, intervals.quality_every_n_tasks, intervals.full_matrix_every_n_iterations];
    config.build_matrix.is_some()
        || config.build_configurations.is_some()
        || config.build.is_some()
        || config.git.auto_commit == Some(false)
        || cadences.iter().any(Option::is_some)
}
