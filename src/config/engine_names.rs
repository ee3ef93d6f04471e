//! Checks that each engine which is named anywhere exists, and that each which is defined can be started.

use super::file::ConfigFile;
use super::source::Source;
use crate::model::engine::EngineKind;
use crate::model::halt::Halt;
use crate::model::role::Role;

/// `chosen` is the engine from the command line or the environment.
pub(super) fn check(file: &ConfigFile, chosen: Option<EngineKind>, source: &Source<'_>) -> Result<(), Halt> {
    check_definitions(file, source)?;
    let known = file.engines.kinds();
    let names: Vec<&str> = known.iter().map(|kind| kind.name()).collect();
    let fix = format!("write one of {}, or define it under `engines` with `acp`", names.join(", "));
    for (key, kind) in uses(file) {
        if !known.contains(&kind) {
            return Err(source.wrong(&key, &format!("cannot be \"{kind}\""), &fix));
        }
    }
    match chosen {
        Some(kind) if !known.contains(&kind) => {
            Err(Halt::bad_input(format!("`{kind}`, from --engine or AGENTIC_ENGINE, is not an engine")).hint(fix))
        }
        _ => Ok(()),
    }
}

fn check_definitions(file: &ConfigFile, source: &Source<'_>) -> Result<(), Halt> {
    for (kind, section) in &file.engines.0 {
        let key = format!("engines.{kind}.acp");
        if !kind.speaks_acp() && !section.acp.is_empty() {
            let fix = format!("give the section a name of your own, such as \"{kind}-acp\"");
            return Err(source.wrong(&key, &format!("cannot be set, since `{kind}` is a built-in engine"), &fix));
        }
        if kind.speaks_acp() && !section.argv.is_empty() {
            let key = format!("engines.{kind}.argv");
            return Err(source.wrong(&key, "is only for the `command` engine", "name the program in `acp`"));
        }
        let lacks_program = match section.acp.first() {
            Some(program) => program.trim().is_empty(),
            None => matches!(kind, EngineKind::Named(_)),
        };
        if lacks_program {
            return Err(source.wrong(&key, "names no program", "write it as in \"acp\": [\"my-agent\", \"--acp\"]"));
        }
    }
    Ok(())
}

/// Lists each key that names an engine, with that engine.
fn uses(file: &ConfigFile) -> Vec<(String, EngineKind)> {
    let mut uses = Vec::from_iter(file.engine.map(|kind| ("engine".to_owned(), kind)));
    for role in Role::ALL {
        uses.extend(file.roles.get(role).engine.map(|kind| (format!("roles.{role}.engine"), kind)));
    }
    for (index, kind) in file.failover.iter().enumerate() {
        uses.push((format!("failover[{index}]"), *kind));
    }
    uses
}
