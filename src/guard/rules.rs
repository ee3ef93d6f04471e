//! Says what one simple command destroys or writes.

use super::arguments::{Arguments, program_name};
use super::effect::{Effect, patched_paths};
use crate::formats::pattern;

const RECURSIVE_DELETE: &str = "a recursive delete";

/// `words` are the arguments after the program, and `input` is what it gets on stdin.
pub fn effects(program: &str, words: &[String], input: Option<&str>) -> Vec<Effect> {
    if matches!(words, [only] if only == "--help" || only == "--version") {
        return Vec::new();
    }
    let mut effects = Vec::new();
    if let Some(what) = danger(program, words, input) {
        effects.push(Effect::Destroys(what));
    }
    effects.extend(writes(program, words, input));
    effects
}

/// Names what is destructive about a command, if anything is.
fn danger(program: &str, words: &[String], input: Option<&str>) -> Option<&'static str> {
    let has_word = |wanted: &str| words.iter().any(|word| word.eq_ignore_ascii_case(wanted));
    // PowerShell accepts any start of `-Recurse`.
    let has_recurse = || words.iter().any(|word| word.len() > 1 && "-recurse".starts_with(&word.to_lowercase()));
    match program {
        // PowerShell has an `rm` too, and its `-Force` is no bundle of letters.
        "rm" if words.iter().any(|word| word == "-Force") => has_recurse().then_some(RECURSIVE_DELETE),
        "rm" => Arguments::anywhere(words, "").has("-r -R --recursive").then_some(RECURSIVE_DELETE),
        "remove-item" | "ri" | "rd" | "rmdir" | "del" | "erase" => {
            (has_recurse() || has_word("/s") || has_word("//s")).then_some(RECURSIVE_DELETE)
        }
        "rimraf" => Some(RECURSIVE_DELETE),
        "find" => {
            let removes = |pair: &[String]| pair[0].starts_with("-exec") && program_name(&pair[1]) == "rm";
            (has_word("-delete") || words.windows(2).any(removes)).then_some("a delete by find")
        }
        "dd" => Some("a raw write by dd"),
        "shred" => Some("the shredding of a file"),
        "mkfs" | "mke2fs" => Some("the formatting of a disk"),
        _ if program.starts_with("mkfs.") => Some("the formatting of a disk"),
        "git" => git(words),
        "kubectl" | "oc" => {
            let valued =
                "-n --namespace --context --kubeconfig --cluster --user -s --server --token --as -v --request-timeout";
            let arguments = Arguments::anywhere(words, valued);
            let is_trial = arguments.has("--dry-run") && arguments.value("--dry-run") != Some("none");
            (arguments.operands.first() == Some(&"delete") && !is_trial).then_some("a kubectl delete")
        }
        "terraform" | "tofu" | "terragrunt" => {
            let destroys = has_word("-destroy") || has_word("--destroy") || has_word("-destroy=true");
            (has_word("destroy") || (has_word("apply") && destroys)).then_some("a terraform destroy")
        }
        "dropdb" => Some("an SQL DROP"),
        "mysqladmin" => has_word("drop").then_some("an SQL DROP"),
        "drop" | "truncate" if !words.iter().any(|word| word.starts_with('-')) => {
            sql_danger(&format!("{program} {}", words.join(" ")))
        }
        _ if is_sql_client(program) => words.iter().map(|word| option_value(word)).chain(input).find_map(sql_danger),
        _ => None,
    }
}

/// Returns what follows `--command=` or `-c` in the same word.
fn option_value(word: &str) -> &str {
    pattern!("^(?:--[a-z-]+=|-[a-zA-Z])").find(word).map_or(word, |option| &word[option.end()..])
}

fn git(words: &[String]) -> Option<&'static str> {
    let global = Arguments::leading(words, "-C -c --git-dir --work-tree --namespace --config-env");
    let (subcommand, words) = global.rest.split_first()?;
    let arguments = Arguments::anywhere(words, "-o --push-option --repo --receive-pack -e --exclude");
    let has_refspec = |sign: char| arguments.operands.iter().any(|word| word.len() > 1 && word.starts_with(sign));
    // `-c clean.requireForce=false` does what `--force` does.
    let configures_clean = global.value("-c").is_some_and(|setting| setting.starts_with("clean."));
    match subcommand.as_str() {
        "push" | "clean" if arguments.has("-n --dry-run") => None,
        "push" if arguments.has("-f --force --force-with-lease --mirror") || has_refspec('+') => Some("a force push"),
        "push" if arguments.has("-d --delete --prune") || has_refspec(':') => Some("the deletion of a remote ref"),
        "reset" if arguments.has("--hard") => Some("a git reset --hard"),
        "clean" if arguments.has("-f --force") || configures_clean => Some("a forced git clean"),
        _ => None,
    }
}

fn written(paths: &[&str]) -> Vec<Effect> {
    paths.iter().map(|path| Effect::Writes((*path).to_owned())).collect()
}

fn unlinked(paths: &[&str]) -> Vec<Effect> {
    paths.iter().map(|path| Effect::Unlinks((*path).to_owned())).collect()
}

fn writes(program: &str, words: &[String], input: Option<&str>) -> Vec<Effect> {
    let read = |valued| Arguments::anywhere(words, valued);
    let value_of = |names| written(read(names).value(names).as_slice());
    match program {
        "rm" | "rmdir" | "unlink" => unlinked(&read("").operands),
        "tee" => written(&read("").operands),
        "touch" => written(&read("-r --reference -d --date -t").operands),
        "mkdir" => written(&read("-m --mode").operands),
        "truncate" => written(&read("-s --size -r --reference").operands),
        "chmod" | "chown" | "chgrp" => {
            let operands = read("--reference").operands;
            match &operands[..] {
                [_mode_or_owner, files @ ..] if !files.is_empty() => written(files),
                files => written(files),
            }
        }
        "cp" | "mv" | "ln" | "install" | "rsync" => copy_writes(program, words),
        "sed" | "perl" => in_place_writes(words),
        "curl" => value_of("-o --output --output-dir"),
        "wget" => value_of("-O --output-document -P --directory-prefix"),
        "unzip" => value_of("-d"),
        "sort" => value_of("-o --output"),
        "tar" => tar_writes(words),
        "apply_patch" => {
            let patches = words.iter().map(String::as_str).chain(input);
            let paths: Vec<&str> = patches.flat_map(patched_paths).collect();
            written(&paths)
        }
        _ => Vec::new(),
    }
}

/// These programs write to the directory that `-t` names, or else to their last operand.
fn copy_writes(program: &str, words: &[String]) -> Vec<Effect> {
    let valued = match program {
        "rsync" => "-e --rsh --exclude --include -f --filter",
        _ => "-t --target-directory -S --suffix -m --mode -o --owner -g --group",
    };
    let arguments = Arguments::anywhere(words, valued);
    let mut target = arguments.value("-t --target-directory");
    let mut sources = arguments.operands;
    // A lone operand is a source, except in `install -d directory`.
    if target.is_none() && (sources.len() > 1 || program == "install") {
        target = sources.pop();
    }
    match program {
        "ln" => unlinked(target.as_slice()),
        "mv" => [unlinked(&sources), written(target.as_slice())].concat(),
        _ => written(target.as_slice()),
    }
}

/// `sed` and `perl` write to their files only with `-i`.
fn in_place_writes(words: &[String]) -> Vec<Effect> {
    let arguments = Arguments::anywhere(words, "-e --expression -f --file -M -I");
    if !arguments.has("-i --in-place") {
        return Vec::new();
    }
    // BSD's `sed -i ''` has an empty suffix before the script.
    let mut files: Vec<&str> = arguments.operands.iter().copied().filter(|word| !word.is_empty()).collect();
    // Unless an option gives the script, the first operand is the script.
    if !arguments.has("-e --expression -f --file") && !files.is_empty() {
        files.remove(0);
    }
    written(&files)
}

fn tar_writes(words: &[String]) -> Vec<Effect> {
    let mut words = words.to_vec();
    // The first options may lack their dash, as in `tar xzf`.
    if let Some(first) = words.first_mut()
        && !first.starts_with('-')
    {
        first.insert(0, '-');
    }
    let arguments = Arguments::anywhere(&words, "-f --file -C --directory");
    if arguments.has("-x --extract") {
        written(&[arguments.value("-C --directory").unwrap_or(".")])
    } else if arguments.has("-c --create") {
        written(arguments.value("-f --file").as_slice())
    } else {
        Vec::new()
    }
}

fn is_sql_client(program: &str) -> bool {
    pattern!(
        r"(?x)^(?:psql|pgcli|mysql|mysqlsh|mycli|mariadb|sqlite3?|litecli|duckdb|sqlcmd|sqlplus|usql|cqlsh
        |clickhouse(?:-client)?|cockroach|snowsql|bq|trino|turso|wrangler|prisma)$"
    )
    .is_match(program)
}

/// Names what `sql` destroys. Strings and comments do not count, and neither does the function `TRUNCATE(x, d)`.
pub fn sql_danger(sql: &str) -> Option<&'static str> {
    let code = pattern!(r"(?s)'[^']*(?:'|$)|--[^\n]*|/\*.*?(?:\*/|$)").replace_all(sql, " ");
    let drop = pattern!(r#"(?i-u)(?:^|[\s;(,])drop\s+(\w+|["`\[])"#);
    // `ALTER COLUMN … DROP DEFAULT` and `DROP NOT NULL` lose nothing.
    if drop.captures_iter(&code).any(|found| !["default", "not"].contains(&found[1].to_lowercase().as_str())) {
        return Some("an SQL DROP");
    }
    pattern!(r#"(?i-u)(?:^|[\s;(])truncate\s+[\w"`\[]"#).is_match(&code).then_some("an SQL TRUNCATE")
}
