//! A folder of `src/` uses only those below it, and so does a folder of the kernel. No files of `src/` import
//! each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// From the top. Folders on one level do not use each other.
const LEVELS: &[&[&str]] = &[
    &["commands"],
    &["views", "workflows"],
    &["kernel"],
    &["engines", "places"],
    &["config"],
    &["git", "github", "store"],
    &["proof"],
    &["ecosystems"],
    &["host"],
    &["guard", "record", "secrets"],
    &["formats"],
    &["model"],
];
const KERNEL_LEVELS: &[&[&str]] = &[
    &["lock"],
    &["pool"],
    &["landing"],
    &["judge"],
    &["workspace"],
    &["gate"],
    &["checkout"],
    &["agent"],
    &["session"],
    &["night"],
];

/// A module's path from the crate's root, such as `kernel`, `gate`, `runner`.
type Module = Vec<String>;
type Sources = BTreeMap<Module, String>;

fn read_sources(folder: &Path, module: &[String], sources: &mut Sources) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<PathBuf>>() {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let child = [module, std::slice::from_ref(&name)].concat();
        if path.is_dir() {
            read_sources(&path, &child, sources);
        } else {
            sources.insert(if name == "mod" { module.to_vec() } else { child }, fs::read_to_string(path).unwrap());
        }
    }
}

fn sources() -> Sources {
    let mut sources = Sources::new();
    read_sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut sources);
    sources
}

/// Spells out a path that may hold groups: `a::{b, c::d}` is `a::b` and `a::c::d`.
fn expand(prefix: &[String], text: &mut &str, paths: &mut Vec<Module>) {
    let mut path = prefix.to_vec();
    loop {
        *text = text.trim_start();
        if let Some(rest) = text.strip_prefix('{') {
            *text = rest;
            while !text.trim_start().starts_with('}') {
                expand(&path, text, paths);
                *text = &text[text.find([',', '}']).unwrap()..];
                *text = text.strip_prefix(',').unwrap_or(text);
            }
            *text = &text.trim_start()[1..];
            return;
        }
        let length = text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len());
        path.push(text[..length].to_owned());
        *text = &text[length..];
        match text.strip_prefix("::") {
            Some(rest) => *text = rest,
            None => return paths.push(path),
        }
    }
}

/// A file without its comments and unit tests. In a module that is written inline, `super` is the file itself.
fn product_code(source: &str) -> String {
    let mut code = String::new();
    let mut is_inline = false;
    for line in source.lines().filter(|line| !line.trim_start().starts_with("//")) {
        if line == "mod tests {" {
            break;
        }
        is_inline = if is_inline { line != "}" } else { line.starts_with("mod ") && line.ends_with('{') };
        code +=
            &if is_inline { line.replace("super::", "self::").replace("self::self::", "super::") } else { line.into() };
        code.push('\n');
    }
    code
}

/// The files that a module's code names: by `crate::`, `super::` or `self::`, or as its own children.
fn imports(module: &Module, sources: &Sources) -> BTreeSet<Module> {
    let code = product_code(&sources[module]);
    let mut paths = Vec::new();
    for start in regex::Regex::new(r"(?:^|[^:\w])(\w+)::").unwrap().captures_iter(&code) {
        let word = start.get(1).unwrap();
        let (from, mut text) = match word.as_str() {
            "crate" => (&module[..0], &code[word.end() + 2..]),
            "super" => (&module[..module.len() - 1], &code[word.end() + 2..]),
            "self" => (&module[..], &code[word.end() + 2..]),
            _ => (&module[..], &code[word.start()..]),
        };
        expand(from, &mut text, &mut paths);
    }
    let file_of = |mut path: Module| {
        while !sources.contains_key(&path) && path.pop().is_some() {}
        path
    };
    paths.into_iter().map(file_of).filter(|file| file != module && !file.is_empty()).collect()
}

/// Each use of a folder that is not below the user's. `depth` is where the folders stand in a module's path.
fn upward_uses(sources: &Sources, within: &[&str], levels: &[&[&str]]) -> Vec<String> {
    let depth = within.len();
    let is_within = |module: &&Module| module.len() > depth && module[..depth] == *within && module[0] != "main";
    let level = |folder: &str| {
        let level = levels.iter().position(|level| level.contains(&folder));
        level.unwrap_or_else(|| panic!("`{folder}` has no place in the layers"))
    };
    let mut faults = Vec::new();
    for module in sources.keys().filter(is_within) {
        for used in imports(module, sources).iter().filter(is_within) {
            if used[depth] != module[depth] && level(&used[depth]) <= level(&module[depth]) {
                faults.push(format!("{} uses {}", module.join("::"), used.join("::")));
            }
        }
    }
    faults
}

/// The files that are in a cycle or lead to one: those that are left when all that import nothing are taken away.
fn files_in_cycles(sources: &Sources) -> Vec<String> {
    let mut left: BTreeMap<&Module, BTreeSet<Module>> = sources.keys().map(|it| (it, imports(it, sources))).collect();
    while let Some(leaf) = left.keys().copied().find(|module| left[module].iter().all(|used| !left.contains_key(used)))
    {
        left.remove(leaf);
    }
    while let Some(root) = left.keys().copied().find(|module| left.values().all(|used| !used.contains(*module))) {
        left.remove(root);
    }
    left.keys().map(|module| module.join("::")).collect()
}

#[test]
fn no_layer_reaches_upward() {
    assert_eq!(upward_uses(&sources(), &[], LEVELS), Vec::<String>::new());
}

#[test]
fn no_folder_of_the_kernel_reaches_upward() {
    assert_eq!(upward_uses(&sources(), &["kernel"], KERNEL_LEVELS), Vec::<String>::new());
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    assert_eq!(files_in_cycles(&sources()), Vec::<String>::new());
}

#[test]
fn a_cycle_and_an_upward_use_are_found_however_they_are_written() {
    let module = |path: &str| path.split("::").map(str::to_owned).collect::<Module>();
    let sources = Sources::from([
        (module("kernel::gate"), "pub mod a;\nfn f() { a::g() }".to_owned()),
        (module("kernel::gate::a"), "use super::{b::{self, Thing}, c};".to_owned()),
        (module("kernel::gate::b"), "fn f(_: crate::kernel::gate::Gate) {}".to_owned()),
        (module("kernel::gate::c"), "use crate::kernel::{pool::Pool};".to_owned()),
        (module("kernel::pool"), String::new()),
    ]);
    assert_eq!(files_in_cycles(&sources), ["kernel::gate", "kernel::gate::a", "kernel::gate::b"]);
    assert_eq!(upward_uses(&sources, &["kernel"], KERNEL_LEVELS), ["kernel::gate::c uses kernel::pool"]);
}

#[test]
fn a_cycle_is_found_outside_the_kernel_and_through_an_inline_module() {
    let cycles = |child: &str| {
        let parent = (vec!["host".to_owned()], "pub use self::a::A;".to_owned());
        files_in_cycles(&Sources::from([parent, (vec!["host".into(), "a".into()], child.into())]))
    };
    assert_eq!(cycles("mod unix {\n    use super::A;\n}"), [""; 0]);
    assert_eq!(cycles("mod unix {\n    use super::super::A;\n}"), ["host", "host::a"]);
    assert_eq!(cycles("mod unix {\n}\nuse super::A;"), ["host", "host::a"]);
}

#[test]
fn only_the_host_knows_one_system_from_another() {
    for (module, source) in sources().iter().filter(|(module, _)| module[0] != "host") {
        assert!(!source.contains("std::os::") && !source.contains("libc::"), "{}", module.join("::"));
    }
}
