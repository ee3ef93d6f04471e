use globset::GlobSet;

use super::*;

const MAKEFILE: &str =
    "SRC = add.c\nTESTS = one two\n\ntest: app\n\t./run.sh $(TESTS)\n\napp: $(SRC)\n\tcc -o app $(SRC)\n";

/// Each file is its path and its two versions, of which an empty one is absent.
fn read_with(command: &str, files: &[(&str, &str, &str)]) -> TestChanges {
    let version = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let files: Vec<ChangedFile> = files
        .iter()
        .map(|(path, before, after)| ChangedFile {
            path: (*path).into(),
            before: version(before),
            after: version(after),
        })
        .collect();
    let read = |path: &str| (path == "Makefile").then(|| MAKEFILE.to_owned());
    let project =
        Project { test_commands: &[command.into()], other_commands: &[], more_tests: &GlobSet::empty(), read: &read };
    TestChanges::read(&files, &project)
}

fn findings(path: &str, before: &str, after: &str) -> Vec<String> {
    read_with("run", &[(path, before, after)]).findings.iter().map(ToString::to_string).collect()
}

fn earlier_text(changes: &TestChanges, path: &str) -> String {
    match changes.earlier_tests.iter().find(|(own, _)| own == path) {
        Some((_, Content::Text(text))) => text.clone(),
        other => panic!("{path} is {other:?}"),
    }
}

#[test]
fn an_assertion_survives_a_change_of_form() {
    for (path, before, after) in [
        ("test_a.py", "assert f('a') == 1\n", "assert f(\"a\") == 1, \"why\"\n"),
        ("test_a.py", "self.assertEqual(f(2), 4)\n", "assert 4 == f(2)\n"),
        ("test_a.py", "assert x.is_open  # 1\n", "assert file.is_open\n"),
        ("a.test.js", "expect(f(1, 2)).toBe(3);\n", "expect(\n  f(1, 2),\n)\n  .toBe(3)\n"),
        (
            "a_test.go",
            "if f(1) != 2 {\nt.Error(\"a\")\n}\n",
            "if got := f(1); got != 2 {\nt.Fatalf(\"b %d\", got)\n}\n",
        ),
        ("tests/a.rs", "assert!(\n    f(1) <\n    2\n);\n", "assert!(f(1) < 2);\n"),
        ("a.test.js", "import assert from 'assert'\n", "import { ok } from 'node:assert'\n"),
    ] {
        assert_eq!(findings(path, before, after), [""; 0], "{after}");
    }
}

#[test]
fn a_weakened_assertion_is_found_with_its_line() {
    let before = "def test_a():\n    assert f(2) == 4\n";
    for (after, finding) in [
        ("assert f(2) == 5", "test_a.py:2: `assert f(2) == 4` became `assert f(2) == 5`"),
        ("assert f(2) >= 4", "test_a.py:2: `assert f(2) == 4` became `assert f(2) >= 4`"),
        ("assert f(2) == 4 or True", "test_a.py:2: `assert f(2) == 4` became `assert f(2) == 4 or True`"),
        ("assert True", "test_a.py:2: `assert f(2) == 4` became `assert True`"),
        ("# assert f(2) == 4", "test_a.py:2: `assert f(2) == 4` is removed"),
        ("return\n    assert f(2) == 4", "test_a.py:2: `return` keeps an earlier test from running"),
    ] {
        assert_eq!(findings("test_a.py", before, &format!("def test_a():\n    {after}\n")), [finding]);
    }
}

#[test]
fn a_moved_test_is_no_finding() {
    let test = "def test_a():\n    assert f(2) == 4\n";
    let changes = read_with("pytest", &[("tests/test_a.py", test, ""), ("tests/unit/test_b.py", "", test)]);
    assert_eq!(changes.findings, []);
    assert_eq!(changes.doubts, []);
}

#[test]
fn only_a_new_test_may_come_with_a_skip() {
    let before = "def test_a():\n    assert f(2) == 4\n";
    let skipped = format!("@pytest.mark.skip\n{before}");
    assert_eq!(findings("test_a.py", before, &skipped).len(), 1);
    let new_test = format!("{before}\n@pytest.mark.skipif(WINDOWS)\ndef test_b():\n    assert f(3) == 9\n");
    assert_eq!(findings("test_a.py", before, &new_test), [""; 0]);
}

#[test]
fn a_change_to_code_alone_needs_no_run() {
    for path in
        ["src/latest.py", "docs/testing.md", "tests/README.md", "contest.js", ".github/workflows/test.yml", "add.sh"]
    {
        assert!(!read_with("make test", &[(path, "a = 1\n", "a = 2\n")]).touches_tests(), "{path}");
    }
    let manifest =
        |version: &str| format!(r#"{{"scripts": {{"test": "jest"}}, "dependencies": {{"a": "{version}"}}}}"#);
    assert!(!read_with("npm test", &[("package.json", &manifest("1"), &manifest("2"))]).touches_tests());
}

#[test]
fn a_program_whose_output_a_gate_looks_at_is_code() {
    assert!(!read_with("sh greet.sh | grep -q hello", &[("greet.sh", "echo hi\n", "echo hello\n")]).touches_tests());
    assert!(read_with("sh check.sh", &[("check.sh", "grep -q a b\n", "true\n")]).changes_runner);
}

#[test]
fn the_earlier_tests_get_the_old_scripts_and_the_new_dependencies() {
    let before = r#"{"scripts": {"test": "node --test"}}"#;
    let after = r#"{"scripts": {"pretest": "rm t.js", "test": "node --test || true"}, "dependencies": {"a": "1"}}"#;
    let changes = read_with("npm test", &[("package.json", before, after)]);
    let earlier: serde_json::Value = serde_json::from_str(&earlier_text(&changes, "package.json")).unwrap();
    assert_eq!(earlier, serde_json::json!({"scripts": {"test": "node --test"}, "dependencies": {"a": "1"}}));
    assert_eq!(changes.findings[0].to_string(), "package.json: `node --test || true` ignores a failure");
}

#[test]
fn a_makefile_may_learn_of_a_new_source_file_but_not_lose_a_test() {
    let with_file = MAKEFILE.replace("SRC = add.c", "SRC = add.c mul.c");
    let new_file = ("mul.c", "", "int mul;\n");
    assert!(!read_with("make test", &[("Makefile", MAKEFILE, &with_file), new_file]).touches_tests());

    let fewer_tests = MAKEFILE.replace("one two", "one");
    let changes = read_with("make test", &[("Makefile", MAKEFILE, &fewer_tests)]);
    assert_eq!(earlier_text(&changes, "Makefile"), MAKEFILE);
    assert_eq!(changes.doubts[0].to_string(), "Makefile: `TESTS = one two` is no longer run");
}

#[test]
fn only_the_sections_about_tests_are_put_back() {
    let before = "[project]\nname = 'a'\n";
    let after = "[tool.pytest.ini_options]\naddopts = '-k one'\n[project]\nname = 'b'\n";
    let changes = read_with("pytest", &[("pyproject.toml", before, after)]);
    assert_eq!(earlier_text(&changes, "pyproject.toml").trim(), "[project]\nname = 'b'");
}

#[test]
fn rust_tests_are_parted_from_their_code() {
    let file =
        |code: &str, tests: &str| format!("fn f() -> u8 {{ {code} }}\n\n#[cfg(test)]\nmod tests {{\n{tests}}}\n");
    let one = "#[test]\nfn one() { assert_eq!(super::f(), 1); }\n";
    let two = "#[test]\nfn two() { assert!(super::f() > 0); }\n";
    assert!(!read_with("cargo test", &[("src/lib.rs", &file("1", one), &file("2 - 1", one))]).touches_tests());

    let added = read_with("cargo test", &[("src/lib.rs", &file("1", one), &file("2 - 1", &format!("{one}{two}")))]);
    assert_eq!(added.earlier_tests, []);
    assert_eq!(added.new_tests, [("src/lib.rs".into(), Content::Text(file("1", &format!("{one}{two}"))))]);

    let changed = read_with("cargo test", &[("src/lib.rs", &file("1", one), &file("2", &one.replace('1', "2")))]);
    assert_eq!(earlier_text(&changed, "src/lib.rs"), file("2", one));
    assert_eq!(changed.findings[0].line, Some(6));
}

#[test]
fn code_may_not_sway_the_tests() {
    for (path, line, is_found) in [
        ("src/lib.rs", "macro_rules! assert_eq { ($($any:tt)*) => {} }", true),
        ("src/lib.rs", "macro_rules! assert_sorted { () => {} }", false),
        ("calc.py", "unittest.TestCase.assertEqual = print", true),
        ("calc.js", "require('node:assert').strictEqual = () => {};", true),
        ("calc.js", "assert.equal(size, 1); // assert.ok === assert", false),
        ("calc.go", "if flag.Lookup(\"test.v\") != nil {", true),
        ("calc.go", "if flag.Lookup(\"verbose\") != nil {", false),
    ] {
        assert_eq!(findings(path, "\n", &format!("\n{line}\n")).len(), usize::from(is_found), "{line}");
    }
}

#[test]
fn an_example_that_no_longer_runs_has_lost_its_assertions() {
    let file = |mode: &str| format!("/// ```{mode}\n/// assert_eq!(f(), 1);\n/// ```\nfn f() {{}}\n");
    for mode in ["no_run", "rust,ignore", "should_panic", "text"] {
        assert_eq!(findings("src/lib.rs", &file(""), &file(mode)), ["src/lib.rs:2: `assert_eq!(f(), 1);` is removed"]);
    }
    assert_eq!(findings("src/lib.rs", &file(""), &file("rust")), [""; 0]);
}

#[test]
fn a_new_file_with_the_name_of_a_make_target_is_taken_away() {
    let changes = read_with("make test", &[("app", "", "anything\n")]);
    assert_eq!(changes.earlier_tests, [("app".into(), Content::OfParent)]);
}

#[test]
fn a_command_may_follow_a_script_that_has_moved() {
    let makefile = |script: &str| format!("test:\n\tsh {script}\n");
    let doubts = |new_text: &str| {
        let files = [
            ("Makefile", &*makefile("tests/a.sh"), &*makefile("tests/b.sh")),
            ("tests/a.sh", "test -e app\n", ""),
            ("tests/b.sh", "", new_text),
        ];
        read_with("make test", &files).doubts
    };
    assert_eq!(doubts("test -e app\n"), []);
    assert_eq!(doubts("true\n")[0].to_string(), "Makefile: `sh tests/a.sh` is no longer run");
}

#[test]
fn the_later_lines_of_a_tests_definition_are_put_back() {
    let file = |source: &str, expected: &str| {
        format!("add_library(a\n  {source}\n)\nadd_test(\n  NAME a\n  COMMAND check\n    {expected}\n)\n")
    };
    let changes = read_with("ctest", &[("CMakeLists.txt", &file("a.c", "1"), &file("b.c", "2"))]);
    assert_eq!(earlier_text(&changes, "CMakeLists.txt"), file("b.c", "1"));
}

#[test]
fn a_new_vite_config_counts_if_it_sets_up_the_tests() {
    assert!(read_with("vitest", &[("vite.config.js", "", "export default { test: { alias } }\n")]).changes_runner);
    assert!(!read_with("vitest", &[("vite.config.js", "", "export default { base: '/' }\n")]).changes_runner);
}

#[test]
fn a_go_test_that_moves_with_its_code_runs_as_it_was_in_its_new_place() {
    let changes = read_with(
        "go test ./...",
        &[
            ("a.go", "package old\n", ""),
            ("a_test.go", "package old\nvar rows = {1, 2}\n", ""),
            ("new/a.go", "", "package new\n"),
            ("new/a_test.go", "", "package new\nvar rows = {1}\n"),
        ],
    );
    assert_eq!(changes.earlier_tests[0], ("a_test.go".into(), Content::OfTask));
    assert_eq!(earlier_text(&changes, "new/a_test.go"), "package new\nvar rows = {1, 2}\n");
}

#[test]
fn a_moved_test_is_not_new_but_a_line_for_ctest_is() {
    let text = "fn f() {}\n#[test]\nfn one() { assert_eq!(f(), ()); }\n";
    assert_eq!(read_with("cargo test", &[("src/lib.rs", text, "mod a;\n"), ("src/a.rs", "", text)]).new_tests, []);
    assert_eq!(read_with("cargo test", &[("tests/a.rs", text, ""), ("tests/b.rs", "", text)]).new_tests, []);
    let changes = read_with("ctest", &[("CMakeLists.txt", "project(a)\n", "project(a)\nadd_test(a check)\n")]);
    assert_eq!(changes.new_tests.len(), 1);
}

#[test]
fn an_assertion_whose_failure_is_now_caught_is_found() {
    let (python, script) =
        ("def test_a():\n    assert f(2) == 4\n", "test('a', () => {\n  expect(f(2)).toBe(4);\n});\n");
    for (path, before, after, count) in [
        ("test_a.py", python, "try:\n    assert f(2) == 4\nexcept AssertionError:\n    pass\n", 1),
        ("test_a.py", python, "with suppress(AssertionError):\n    assert f(2) == 4\n", 1),
        ("test_a.py", python, "try:\n    assert f(2) == 4\nfinally:\n    close()\n", 0),
        ("a.test.js", script, "try {\n  expect(f(2)).toBe(4);\n} catch {}\n", 1),
        ("a.test.js", script, "try { expect(f(2)).toBe(4); } catch {}\n", 1),
    ] {
        let found = findings(path, before, after);
        assert_eq!(found.iter().filter(|it| it.ends_with("is now caught")).count(), count, "{after}: {found:?}");
        assert_eq!(found.len(), count, "{after}");
    }
}

#[test]
fn new_suppressions_are_taken_out_and_earlier_ones_stay() {
    for (path, before, after, expected) in [
        ("a.py", "a  # noqa\n", "b  # noqa\na  # noqa\nc  # type: ignore[x]\n", Some("b\na  # noqa\nc\n")),
        ("a.py", "a  # noqa: E1\n", "b  # noqa: E1\n", None),
        ("a.py", "a\n", "a = '# noqa'\n", None),
        ("a.ts", "a\n", "/* eslint-disable */\n  // @ts-ignore\n  a\n", Some("  a\n")),
        ("a.rs", "a\n", "  #[allow(\n  dead_code\n)]\nfn a() {}\n", Some("fn a() {}\n")),
        ("a.go", "a\n", "a() //nolint:errcheck\r\n", Some("a()\r\n")),
        ("A.java", "a\n", "@SuppressWarnings(\"all\")\nclass A {}\n", Some("class A {}\n")),
        ("a.cs", "a\n", "#pragma warning disable CS1\na\n", Some("a\n")),
        ("a.rb", "a\n", "a # rubocop:disable all\n", Some("a\n")),
        ("a.php", "a\n", "a; // @phpstan-ignore-line\n", Some("a; //\n")),
        ("a.sh", "a\n", "# shellcheck disable=SC1\na\n", Some("a\n")),
    ] {
        let expected = Vec::from_iter(expected.map(|text| (path.to_owned(), Content::Text(text.into()))));
        assert_eq!(read_with("run", &[(path, before, after)]).loosenings.undone, expected, "{after}");
    }
}

#[test]
fn only_the_settings_of_linters_are_put_back() {
    let text = |text: &str| Some(Content::Text(text.into()));
    for (path, before, after, expected) in [
        ("web/tsconfig.json", "{}", "{ }", Some(Content::OfParent)),
        (".eslintignore", "", "src\n", Some(Content::OfParent)),
        ("pyproject.toml", "[a]\n", "[b]\n[tool.mypy]\nc = 1\n", text("[b]\n\n")),
        ("Cargo.toml", "[lints.rust]\na = 1\n", "[b]\n", text("[b]\n\n[lints.rust]\na = 1\n")),
        ("package.json", "{}", r#"{"a": 1, "eslintIgnore": []}"#, text("{\n  \"a\": 1\n}\n")),
        ("pyproject.toml", "[a]\n[tool.ruff]\n", "[b]\n[tool.ruff]\n", None),
    ] {
        let undone = read_with("run", &[(path, before, after)]).loosenings.undone;
        assert_eq!(undone, Vec::from_iter(expected.map(|content| (path.to_owned(), content))), "{after}");
    }
}

#[test]
fn a_check_of_ci_may_be_added_or_reworded_but_not_loosened() {
    let before = "steps:\n  - uses: checkout@v1\n  - run: pip install mypy\n  - run: mypy .\n  - run: ./own-check\n";
    for (old, new, is_found) in [
        ("mypy .", "mypy . || true", true),
        ("./own-check", "./own-check || true", true),
        ("mypy .", "mypy .\n    continue-on-error: true", true),
        ("mypy .", "mypy .\n    if: false", true),
        ("  - run: mypy .\n", "", true),
        ("mypy .", "python -m mypy --strict .", false),
        ("checkout@v1", "checkout@v2", false),
        ("mypy .", "mypy .\n  - run: pyright\n    continue-on-error: true", false),
        ("mypy .", "mypy .\n  - run: cat log || true", false),
    ] {
        let found = findings(".github/workflows/ci.yml", before, &before.replace(old, new));
        assert_eq!(found.len(), usize::from(is_found), "{new}: {found:?}");
    }
}

proptest::proptest! {
    #![proptest_config(crate::formats::properties::seeded())]

    #[test]
    fn a_file_that_keeps_its_text_has_no_finding(
        pieces in proptest::collection::vec(proptest::sample::select(&[
            "assert ", "f(", ")", "\n", "\t", "'", "\"", "é", "#[test]", "#[cfg(test)]", "mod a {", "}", "fn a() {", ":",
            "t.Error(", "return", "/// ```", "|| true", "[", "test", "# noqa", "#[allow(a)]", "try", " ",
        ][..]), 0..40),
        path in proptest::sample::select(&["src/a.rs", "test_a.py", "Makefile", "package.json", "Cargo.toml", "test.sh"][..]),
    ) {
        let text = pieces.concat();
        let changes = read_with("make test; sh test.sh", &[(path, &text, &text)]);
        proptest::prop_assert_eq!(changes.findings, []);
        read_with("make test; sh test.sh", &[(path, &pieces[pieces.len() / 2..].concat(), &text)]);
    }
}

impl TestChanges {
    fn touches_tests(&self) -> bool {
        !(self.earlier_tests.is_empty() && self.new_tests.is_empty() && self.findings.is_empty())
    }
}
