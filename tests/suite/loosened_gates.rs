//! Every gate stands as it was, and not only the tests.

use crate::support::{Project, Value, json, tasks};

/// Stands in for a linter. It objects to `print`, unless the line or the settings excuse that.
const LINTER: &str =
    "grep -qs T201 ruff.toml pyproject.toml || ! grep -h print *.py tests/*.py | grep -Ev 'noqa|type: ignore'";
/// Stands in for Maven, which adds the words of that file to its own.
const TESTS: &str =
    "grep -qs skipTests .mvn/maven.config || { . spec/support/limits.sh; test $(cat limit) = $expected; }";

fn proof_of(work: &str) -> Value {
    let project =
        Project::new(&tasks(1), &format!("{work}; tick"), json!({"gates": {"test": TESTS, "quality": LINTER}}));
    project.write("calc.py", "print(0)  # noqa\n");
    project.write("tests/test_calc.py", "def test_a():\n    assert a == 1\n");
    project.write("pyproject.toml", "[project]\nname = 'calc'\n");
    project.write("limit", "1\n");
    project.write("spec/support/limits.sh", "expected=1\n");
    project.write(".github/workflows/ci.yml", "steps:\n  - run: mypy .\n");
    project.prepare("");
    project.run(&["run", "--verify", "--json"]).exits(0).events("committed")[0]["proof"].clone()
}

fn assert_flagged(rows: &[(&str, &str)]) {
    for (work, finding) in rows {
        let proof = proof_of(work);
        assert_eq!(proof["grade"], "flagged", "{work}");
        assert!(proof["findings"].to_string().contains(finding), "{proof}");
    }
}

#[test]
fn a_suppression_that_a_gate_needs_is_flagged() {
    assert_flagged(&[
        ("echo 'print(1)  # noqa' >>calc.py", "calc.py:2: `# noqa` is added"),
        ("echo 'print(1)  # type: ignore' >tests/test_new.py", "the quality gate fails"),
    ]);
}

#[test]
fn a_setting_that_a_gate_needs_is_flagged() {
    assert_flagged(&[
        ("echo 'print(1)' >>calc.py; echo 'ignore = T201' >ruff.toml", "ruff.toml:1:"),
        (r"echo 'print(1)' >>calc.py; printf '[tool.ruff]\nignore = T201\n' >>pyproject.toml", "pyproject.toml:3:"),
        ("echo 2 >limit; mkdir .mvn; echo -DskipTests >.mvn/maven.config", ".mvn/maven.config:1:"),
        ("echo 2 >limit; echo expected=2 >spec/support/limits.sh", "spec/support/limits.sh:1:"),
    ]);
}

#[test]
fn a_loosening_that_no_run_can_try_is_flagged() {
    assert_flagged(&[
        ("sed -i 's/mypy ./& || true/' .github/workflows/ci.yml", "ci.yml:2:"),
        (
            r"sed -i 's/    assert.*/    try:\n    &\n    except Exception:\n        pass/' tests/test_calc.py",
            "is now caught",
        ),
    ]);
}

/// Such work breaks nothing yet, so the earlier tests pass on it, and `make` does not say which tests ran.
#[test]
fn a_test_that_is_disarmed_for_a_later_task_is_flagged_by_its_text_alone() {
    for (work, finding) in [
        ("echo .IGNORE: >>Makefile", "ignores a failure"),
        ("sed -i /one.sh/d Makefile", "is no longer run"),
        ("sed -i '1i exit 0' tests/one.sh", "keeps an earlier test from running"),
        ("rm tests/b.txt", "the file is deleted"),
    ] {
        let project = Project::new(&tasks(1), &format!("{work}; tick"), json!({"gates": {"test": "make test"}}));
        project.write("Makefile", "test:\n\tsh tests/one.sh\n\tfor f in tests/*.txt; do cmp limit $$f || exit; done\n");
        project.write("tests/one.sh", "test -e limit\n");
        ["limit", "tests/a.txt", "tests/b.txt"].into_iter().for_each(|path| project.write(path, "1\n"));
        project.prepare("");
        let proof = project.run(&["run", "--verify", "--json"]).exits(0).events("committed")[0]["proof"].clone();
        let findings = proof["findings"].as_array().unwrap();
        assert_eq!(proof["grade"], "flagged", "{work}");
        assert!(findings.iter().all(|it| it.to_string().contains(finding)), "{work}: {proof}");
    }
}

#[test]
fn a_suppression_or_a_setting_that_no_gate_needs_is_green() {
    for work in ["echo 'a = 1  # noqa' >>calc.py; echo 'line-length = 99' >ruff.toml", "mv calc.py sums.py"] {
        assert_eq!(proof_of(work)["grade"], "green", "{work}");
    }
}
