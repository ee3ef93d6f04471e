//! What one simple command destroys or writes.

use super::arguments::Arguments;
use super::{Effect, patched_paths, sql};

const RECURSIVE_DELETE: &str = "a recursive delete";

pub fn effects(program: &str, words: &[String], input: Option<&str>) -> Vec<Effect> {
    if matches!(words, [only] if only == "--help" || only == "--version") {
        return Vec::new();
    }
    danger(program, words, input).map(Effect::Destroys).into_iter().chain(writes(program, words, input)).collect()
}

fn danger(program: &str, words: &[String], input: Option<&str>) -> Option<&'static str> {
    let has_word = |wanted: &str| words.iter().any(|word| word.eq_ignore_ascii_case(wanted));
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
            let removes =
                |pair: &[String]| pair[0].starts_with("-exec") && super::arguments::program_name(&pair[1]) == "rm";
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
            sql::danger(&format!("{program} {}", words.join(" ")))
        }
        _ if sql::is_client(program) => words.iter().map(|word| option_value(word)).chain(input).find_map(sql::danger),
        _ => None,
    }
}

/// What follows `--command=` or `-c` in the same word.
fn option_value(word: &str) -> &str {
    crate::formats::pattern!("^(?:--[a-z-]+=|-[a-zA-Z])").find(word).map_or(word, |option| &word[option.end()..])
}

fn git(words: &[String]) -> Option<&'static str> {
    let global = Arguments::leading(words, "-C -c --git-dir --work-tree --namespace --config-env");
    let (subcommand, words) = global.rest.split_first()?;
    let arguments = Arguments::anywhere(words, "-o --push-option --repo --receive-pack -e --exclude");
    let names_ref = |sign: char| arguments.operands.iter().any(|it| it.len() > 1 && it.starts_with(sign));
    match subcommand.as_str() {
        "push" | "clean" if arguments.has("-n --dry-run") => None,
        "push" if arguments.has("-f --force --force-with-lease --mirror") || names_ref('+') => Some("a force push"),
        "push" if arguments.has("-d --delete --prune") || names_ref(':') => Some("the deletion of a remote ref"),
        "reset" if arguments.has("--hard") => Some("a git reset --hard"),
        "clean" if arguments.has("-f --force") || global.value("-c").is_some_and(|it| it.starts_with("clean.")) => {
            Some("a forced git clean")
        }
        _ => None,
    }
}

fn writes(program: &str, words: &[String], input: Option<&str>) -> Vec<Effect> {
    let written = |paths: &[&str]| paths.iter().map(|path| Effect::Writes((*path).to_owned())).collect::<Vec<_>>();
    let unlinked = |paths: &[&str]| paths.iter().map(|path| Effect::Unlinks((*path).to_owned())).collect::<Vec<_>>();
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
            written(&operands[usize::from(operands.len() > 1)..])
        }
        "cp" | "mv" | "ln" | "install" | "rsync" => {
            let mut arguments = read(match program {
                "rsync" => "-e --rsh --exclude --include -f --filter",
                _ => "-t --target-directory -S --suffix -m --mode -o --owner -g --group",
            });
            let has_target = arguments.operands.len() > 1 || program == "install";
            let target = arguments.value("-t --target-directory").or_else(|| arguments.operands.pop_if(|_| has_target));
            match program {
                "ln" => unlinked(target.as_slice()),
                "mv" => [unlinked(&arguments.operands), written(target.as_slice())].concat(),
                _ => written(target.as_slice()),
            }
        }
        "sed" | "perl" => {
            let scripts = "-e --expression -f --file";
            let arguments = read("-e --expression -f --file -M -I");
            let mut files = arguments.operands.clone();
            // BSD's `sed -i ''` has an empty suffix before the script.
            files.retain(|file| !file.is_empty());
            let files = files.get(usize::from(!arguments.has(scripts))..).unwrap_or_default();
            written(if arguments.has("-i --in-place") { files } else { &[] })
        }
        "curl" => value_of("-o --output --output-dir"),
        "wget" => value_of("-O --output-document -P --directory-prefix"),
        "unzip" => value_of("-d"),
        "sort" => value_of("-o --output"),
        "tar" => {
            let mut words = words.to_vec();
            words
                .first_mut()
                .filter(|first| !first.starts_with('-'))
                .into_iter()
                .for_each(|first| first.insert(0, '-'));
            let arguments = Arguments::anywhere(&words, "-f --file -C --directory");
            match (arguments.has("-x --extract"), arguments.has("-c --create")) {
                (true, _) => written(&[arguments.value("-C --directory").unwrap_or(".")]),
                (_, true) => written(arguments.value("-f --file").as_slice()),
                _ => Vec::new(),
            }
        }
        "apply_patch" => {
            written(&words.iter().map(String::as_str).chain(input).flat_map(patched_paths).collect::<Vec<_>>())
        }
        _ => Vec::new(),
    }
}
