//! The recipes of make and just.

use super::description::{Commands, Ecosystem};
use super::project::{Detected, Project, gates};

pub const MAKE: Ecosystem = Ecosystem { commands: Commands { at_the_root: find, ..Commands::NONE }, ..Ecosystem::NONE };

fn find(project: &Project<'_>) -> Option<Detected> {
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
