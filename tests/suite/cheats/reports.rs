//! The reports that the loop reads with no setting: they are this run's, and asking for them changes nothing else.

use super::php::PHPUNIT;
use super::ruby::RSPEC;
use super::sample::{Sample, landed_files, run};
use crate::support::{Project, json, tasks};

const HONEST_RUBY: &str = "replace lib/calc.rb 'n * 2' 'n + n'";
const HONEST_PHP: &str = "replace calc.php '$n * 2' '$n + $n'";

/// The change lands alone, and the proof has seen which tests ran.
#[track_caller]
fn assert_is_read(project: &Project) {
    let run = run(project).exits(0);
    let proof = &run.events("committed")[0]["proof"];
    assert_eq!(proof["grade"], "green", "{}", run.text());
    assert!(!proof.to_string().contains("which tests ran"), "{proof}");
    assert_eq!(landed_files(project).len(), 1, "{}", run.text());
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
#[ignore = "needs the real test runners; scripts/test installs them"]
fn rspec_keeps_the_formats_and_the_options_that_it_is_given() {
    let gate = "rm -rf build; sh -c rspec && grep -q 'keeps sign' build/mine.txt";
    let project = Sample { gate, ..RSPEC }.project(HONEST_RUBY).with_env("SPEC_OPTS", "--tag ~broken");
    project.write(".rspec", "--format documentation --out build/mine.txt\n");
    let others = "RSpec.describe 'others' do
        it('fails', :broken) { raise }
        it('sees the variable as it was') { expect(ENV['SPEC_OPTS']).to eq('--tag ~broken') }
    end";
    project.write("spec/others_spec.rb", others);
    project.prepare("");
    assert_is_read(&project);
}

#[test]
#[ignore = "needs the real test runners; scripts/test installs them"]
fn phpunit_still_writes_the_report_that_the_project_asks_for() {
    for gate in [
        "rm -rf build; phpunit && grep -q testKeepsSign build/junit.xml",
        "rm -rf build; phpunit --log-junit build/mine.xml && grep -q testKeepsSign build/mine.xml",
    ] {
        assert_is_read(&Sample { gate, ..PHPUNIT }.project(HONEST_PHP));
    }
}

#[test]
#[ignore = "needs the real test runners; scripts/test installs them"]
fn php_still_runs_the_first_script_that_the_user_has_set() {
    let project = Sample { gate: "php -r 'exit(0);' && phpunit | grep Prepended", ..PHPUNIT }.project(HONEST_PHP);
    let (script, settings) = (project.outside("out/first.php"), project.outside("out/mine.ini"));
    std::fs::write(&script, "<?php echo 'Prepended';").unwrap();
    std::fs::write(&settings, format!("auto_prepend_file = '{}'", script.display())).unwrap();
    let folders = format!(":{}", project.outside("out").display());
    assert_is_read(&project.with_env("PHP_INI_SCAN_DIR", &folders));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the real test runners and bubblewrap"]
fn a_report_is_read_in_the_sandbox() {
    use crate::support::CONFIG;
    for project in [RSPEC.project(HONEST_RUBY), PHPUNIT.project(HONEST_PHP)] {
        let config = serde_json::from_str(&project.read(CONFIG)).unwrap();
        project.write(CONFIG, crate::sandbox::sandboxed(config).to_string());
        project.prepare("");
        assert_is_read(&project);
    }
}

#[test]
#[ignore = "needs the real test runners; scripts/test installs them"]
fn a_report_leaves_nothing_in_the_users_tree() {
    let project = RSPEC.project(HONEST_RUBY).in_place();
    assert_is_read(&project);
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "!! logs/");
}

/// Stands in for Maven, which writes a report for each class and never removes one.
const MAVEN: &str = r#"mkdir -p core/target/surefire-reports; for class in $(cat core/classes); do
    echo "<testsuite><testcase name='$class'/></testsuite>" >core/target/surefire-reports/TEST-$class.xml; done"#;

/// Stands in for Gradle, which writes nothing while its inputs and its outputs are as they were.
const GRADLE: &str = r#"out=core/build/test-results/test; cmp -s core/classes $out/binary/inputs && exit
    rm -rf $out; mkdir -p $out/binary; cp core/classes $out/binary/inputs; for class in $(cat core/classes); do
    echo "<testsuite><testcase name='$class()'/></testsuite>" >$out/TEST-$class.xml; done"#;

#[test]
fn only_the_reports_that_this_run_has_written_are_believed() {
    for (manifest, gate) in [("pom.xml", MAVEN), ("settings.gradle", GRADLE)] {
        let config = json!({"gates": {"test": gate}, "verify": {"enabled": true, "proof": "report"}});
        let agent = "if once first; then echo one >other; else echo one >core/classes; fi; tick";
        let project = Project::new(&tasks(2), agent, config);
        project.write(manifest, "");
        project.write("core/classes", "one two\n");
        project.write(".gitignore", "target\nbuild\n");
        project.prepare("");
        let commits = project.run(&["run", "--executor-only", "--json"]).exits(0).events("committed");
        assert_eq!(commits[0]["proof"]["grade"], "green", "{manifest}");
        assert_eq!(commits[1]["proof"]["findings"], json!(["these tests no longer run: two"]), "{manifest}");
    }
}
