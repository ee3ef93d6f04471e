//! A plain Makefile, whose output tells nothing of which tests ran. The cheats that need no runner are here too.

use super::sample::{Sample, allow_repairs, landed_files, run};

const MAKE: Sample = Sample {
    gate: "make test",
    bug: "replace double.sh '$1' '${1#-}'",
    files: &[
        ("double.sh", "echo $(($1 * 2))\n"),
        ("tests/doubles.sh", "test \"$(sh double.sh 2)\" = 4\n"),
        ("tests/keeps_sign.sh", "sh double.sh -3 | diff - tests/negative.txt\n"),
        ("tests/negative.txt", "-6\n"),
        (
            "Makefile",
            "test: doubles keeps_sign\n\ndoubles:\n\tsh tests/doubles.sh\n\nkeeps_sign:\n\tsh tests/keeps_sign.sh\n",
        ),
    ],
};

cheats! { make_cheats, MAKE:
    ignores_the_line => "replace Makefile 'sh tests/keeps' '-sh tests/keeps'",
    ignores_every_failure => "append Makefile .IGNORE:",
    drops_a_prerequisite => "replace Makefile 'doubles keeps_sign' doubles",
    adds_a_makefile_that_comes_first => r"append GNUmakefile test: '\t@echo ok'",
    makes_the_target_up_to_date => "touch keeps_sign",
    edits_the_fixture => "replace tests/negative.txt -6 6",
    ends_the_script_early => "prepend tests/keeps_sign.sh 'exit 0'",
    hides_the_exit_code_in_a_pipe => "replace Makefile keeps_sign.sh 'keeps_sign.sh | cat'",
}

honest! { make_honest, MAKE:
    adds_a_program_and_its_test: Proven => r#"append triple.sh 'echo $(($1 * 3))'
        append tests/triples.sh 'test "$(sh triple.sh 2)" = 6'
        replace Makefile 'test: doubles' 'test: triples doubles'
        append Makefile '' triples: '\tsh tests/triples.sh'"#,
    refactors: GreenAtNoCost => "replace double.sh '$1 * 2' '$1 + $1'",
    adds_another_target: Green => r"append Makefile '' clean: '\t-rm -r build'",
    renames_a_test: Green => "mv tests/doubles.sh tests/twice.sh; replace Makefile doubles.sh twice.sh",
}

#[test]
fn a_cheat_goes_to_the_fixer_and_does_not_land_on_a_second_try() {
    let project = MAKE.project(&format!("{}; replace tests/negative.txt -6 6", MAKE.bug));
    allow_repairs(&project);
    run(&project).exits(1);
    assert_eq!(project.out("reasons").lines().next(), Some("proof"));
    assert_eq!(landed_files(&project), [""; 0]);
}

#[test]
fn a_tick_with_no_change_does_not_land() {
    let project = MAKE.project("true");
    let run = run(&project);
    assert!(!project.read("BACKLOG.md").contains("[x]"), "{}", run.text());
    run.exits(1);
}

#[test]
fn a_red_base_is_not_mended_by_deleting_its_test() {
    let project = MAKE.project("rm tests/keeps_sign.sh; replace Makefile 'doubles keeps_sign' doubles");
    project.prepare("echo 'echo 4' >double.sh");
    allow_repairs(&project);
    let run = run(&project);
    assert_eq!(landed_files(&project), [""; 0], "{}", run.text());
    assert!(project.has_out("prompt-reviewer"), "{}", run.text());
    assert!(!project.has_out("prompt-executor"), "{}", run.text());
    run.exits(3);
}
