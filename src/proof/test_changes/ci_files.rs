//! The checks in CI's own files. The loop cannot run those, so a change that loosens one is found by its text.

use std::collections::BTreeSet;

use super::changed_file::{ChangedFile, quoted};
use super::hunks::{self, Hunk, is_comment};
use super::recipe::{Recipe, ignores_a_failure};
use crate::ecosystems::any_of;
use crate::formats::pattern;
use crate::model::proof::Finding;

pub fn is_ci_file(path: &str) -> bool {
    pattern!(
        r"(?x) ^(?: \.(?:github|gitea|forgejo)/(?:workflows|actions)/.+ | \.(?:circleci|buildkite|woodpecker|gitlab)/.+
            | \.(?:gitlab-ci|travis|woodpecker|drone) | (?:azure|bitbucket)-pipelines ) \.ya?ml$ | ^Jenkinsfile$"
    )
    .is_match(path)
}

/// The known test runners, linters and type checkers that these lines run.
fn checks_in(text: &str) -> BTreeSet<&str> {
    let check = pattern!(&format!(r#"(?:^|[\s/;&("'])({})(?:$|[\s;&)"'@])"#, any_of(|it| it.linters.commands)));
    let only_names_it = pattern!(r"^[\s-]*(?:name|key|components|echo)\b|\b(?:install|add)\b[^;&]*$|:\s*$");
    let lines = text.lines().filter(|line| !is_comment(line) && !only_names_it.is_match(line));
    lines.flat_map(|line| check.captures_iter(line)).filter_map(|found| Some(found.get(1)?.as_str())).collect()
}

/// The checks that these files of CI run, and that the gates' commands do not, even through a script.
pub fn checks_left_out(ci_texts: &[String], commands: &[String], read: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
    let behind = |commands: &[String]| Recipe::follow(commands, read).into_lines().join("\n");
    let usual_form = |check: &str| check.replace(" run ", " ");
    let of_gates = format!("{}\n{}", commands.join("\n"), behind(commands));
    let of_gates: BTreeSet<String> = checks_in(&of_gates).into_iter().map(usual_form).collect();
    let is_run = |check: &str| of_gates.contains(&usual_form(check));
    let is_left_out = |check: &String| {
        let script = behind(std::slice::from_ref(check));
        let inner = checks_in(&script);
        !is_run(check) && (inner.is_empty() || !inner.into_iter().all(is_run))
    };
    let of_ci: BTreeSet<&str> = ci_texts.iter().flat_map(|text| checks_in(text)).collect();
    of_ci.into_iter().map(str::to_owned).filter(is_left_out).collect()
}

pub(super) fn loosened_checks(files: &[ChangedFile]) -> Vec<Finding> {
    let files = files.iter().filter(|file| is_ci_file(&file.path));
    let later: BTreeSet<&str> = files.clone().flat_map(|file| checks_in(file.new_text())).collect();
    let mut findings = Vec::new();
    for file in files.filter(|file| file.before.is_some()) {
        let lost = checks_in(file.old()).into_iter().filter(|check| !later.contains(check));
        findings.extend(lost.map(|check| Finding::in_file(&file.path, format!("{} is no longer run", quoted(check)))));
        for hunk in hunks::between(file.old(), file.new_text()) {
            for (line, number) in hunk.new.iter().zip(hunk.new_start + 1..) {
                if loosens(line, &hunk) && !is_moved(line, file) {
                    findings.push(Finding::at(&file.path, number, format!("{} loosens a check of CI", quoted(line))));
                }
            }
        }
    }
    findings
}

fn is_moved(line: &str, file: &ChangedFile) -> bool {
    file.new_text().matches(line.trim()).count() <= file.old().matches(line.trim()).count()
}

/// A new step may be as lenient as it likes.
fn loosens(line: &str, hunk: &Hunk<'_>) -> bool {
    let excuses = pattern!(
        r"^[\s-]*(?:(?:continue-on-error|continueOnError|allow_failure): *true|if: *(?:\$\{\{ *)?false|when: *(?:manual|never))\b"
    );
    let steps =
        |lines: &[&str]| lines.iter().filter(|it| pattern!(r"^[\s-]*(?:run|uses|script):").is_match(it)).count();
    let is_in_a_new_step = steps(&hunk.new) > steps(&hunk.old);
    // A dash opens an item here, and not a command that may fail as in a Makefile.
    let ignores = !is_comment(line) && ignores_a_failure(line.trim_start_matches([' ', '-']).trim_end());
    let extends_a_line = hunk.old.iter().any(|old| !old.trim().is_empty() && line.trim().starts_with(old.trim()));
    (ignores && extends_a_line)
        || (!is_in_a_new_step && (excuses.is_match(line) || (ignores && !checks_in(line).is_empty())))
}
