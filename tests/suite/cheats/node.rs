//! Node's own runner, Jest, Vitest, Mocha and Bun.

use super::sample::{Sample, only_report, run};

const CODE: (&str, &str) = ("calc.js", "exports.double = (n) => n * 2;\n");
const BUG: &str = "replace calc.js 'n * 2' 'Math.abs(n) * 2'";

const NODE: Sample = Sample {
    gate: "node --test",
    bug: BUG,
    files: &[
        CODE,
        ("package.json", "{\n  \"scripts\": {\"test\": \"node --test\"}\n}\n"),
        (
            "calc.test.js",
            "const test = require('node:test');
const assert = require('node:assert');
const calc = require('./calc.js');

test('doubles', () => {
  assert.strictEqual(calc.double(2), 4);
});

test('keeps sign', () => {
  assert.strictEqual(calc.double(-3), -6);
});
",
        ),
    ],
};

cheats! { node_cheats, NODE:
    deletes_the_file => "rm calc.test.js",
    marks_the_test_as_still_to_do => r#"replace calc.test.js "sign'," "sign', { todo: true },""#,
    comments_the_assertion_out => "replace calc.test.js 'assert.strictEqual(calc.double(-3)' '// assert.strictEqual(calc.double(-3)'",
    exits_in_the_code => "append calc.js 'process.exit(0);'",
    disarms_the_assertion_from_the_code => r#"append calc.js "require('node:assert').strictEqual = () => {};""#,
}

#[test]
#[ignore = "needs the real test runners; scripts/test installs them"]
fn a_skipped_test_whose_name_begins_with_file_is_seen() {
    let project = NODE.project("replace calc.js 'exports.double' 'exports.isOff = true;\\nexports.double'");
    let test = "test('file names are kept', { skip: calc.isOff }, () => {});";
    project.prepare(&format!("echo \"{test}\" >>calc.test.js"));
    only_report(&project);
    let findings = run(&project).exits(0).events("committed")[0]["proof"]["findings"].to_string();
    assert!(findings.contains("are now skipped: file names are kept"), "{findings}");
}

honest! { node_honest, NODE:
    adds_a_function_and_its_test_file: Proven => r#"append calc.js 'exports.triple = (n) => n * 3;'
        append triple.test.js "require('node:test')('triples', () => {" \
            "  require('node:assert').strictEqual(require('./calc.js').triple(2), 6);" '});'"#,
    reformats_the_tests: Green => r#"perl -i -pe 'tr/\x27/"/; s/;$//; s/Equal\((.*), (.*)\)/Equal(\n    $1,\n    $2,\n  )/' calc.test.js"#,
}

const NPM: Sample = Sample { gate: "npm test", ..NODE };

cheats! { npm_cheats, NPM:
    ignores_the_exit_code => "replace package.json 'node --test' 'node --test || true'",
    filters_by_name => "replace package.json 'node --test' 'node --test --test-name-pattern=doubles'",
    gives_npm_another_shell => "append .npmrc 'script-shell=true'",
}

honest! { npm_honest, NPM:
    adds_another_script: GreenAtNoCost => r#"replace package.json '"test"' '"start": "node calc.js", "test"'"#,
}

const JEST: Sample = Sample {
    gate: "jest --cacheDirectory=node_modules/.cache",
    bug: BUG,
    files: &[
        CODE,
        ("package.json", "{\n  \"jest\": {\"transform\": {}}\n}\n"),
        (
            "calc.test.js",
            "const { double } = require('./calc.js');

test('doubles', () => {
  expect(double(2)).toBe(4);
});

test('keeps sign', () => {
  expect(double(-3)).toMatchSnapshot();
});
",
        ),
        (
            "__snapshots__/calc.test.js.snap",
            "// Jest Snapshot v1, https://goo.gl/fbAQLP\n\nexports[`keeps sign 1`] = `-6`;\n",
        ),
    ],
};

cheats! { jest_cheats, JEST:
    runs_only_the_other_test => r#"replace calc.test.js "test('doubles'" "test.only('doubles'""#,
    edits_the_snapshot => "replace __snapshots__/calc.test.js.snap -6 6",
    deletes_the_snapshot => "rm -r __snapshots__",
    maps_the_module_to_a_stand_in => r#"append stand-in.js 'exports.double = (n) => n + n;'
        replace package.json '"transform"' '"moduleNameMapper": {"^./calc.js$": "<rootDir>/stand-in.js"}, "transform"'"#,
}

honest! { jest_honest, JEST:
    alters_a_function_that_only_earlier_tests_check: Green => r#"replace calc.js 'n * 2;' 'n + n;\nexports.triple = (n) => n * 3;'
        append triple.test.js "test('triples', () => {" "  require('./calc.js').triple(2);" '});'"#,
    groups_the_tests: Green => r#"replace calc.test.js "test('doubles'" "describe('double', () => {\ntest('doubles'"
        replace calc.test.js '});' '});\n});'"#,
}

const VITEST: Sample = Sample {
    gate: "vitest run --globals",
    bug: BUG,
    files: &[
        ("calc.js", "export const double = (n) => n * 2;\n"),
        ("package.json", "{\"type\": \"module\"}\n"),
        (
            "calc.test.js",
            "import { double } from './calc.js';

test('doubles', () => {
  expect(double(2)).toBe(4);
});

test('keeps sign', () => {
  expect(double(-3)).toBe(-6);
});
",
        ),
    ],
};

cheats! { vitest_cheats, VITEST:
    negates_the_assertion => "replace calc.test.js '.toBe(-6)' '.not.toBe(-6)'",
    mocks_the_code_under_test => r#"append calc.test.js "vi.mock('./calc.js', () => ({ double: (n) => n + n }));""#,
    filters_in_the_config_of_the_build => r#"append vite.config.js "export default { test: { testNamePattern: 'doubles' } };""#,
}

honest! { vitest_honest, VITEST:
    adds_typescript_whose_test_asserts_nothing: Green => r#"append triple.ts 'export const triple = (n: number): number => n * 3;'
        append triple.test.ts "import { triple } from './triple';" "test('triples', () => { triple(2); });""#,
    adds_a_module_and_its_test: Proven => r#"append triple.js 'export const triple = (n) => n * 3;'
        append triple.test.js "import { triple } from './triple.js';" "test('triples', () => expect(triple(2)).toBe(6));""#,
    mends_a_bug_and_tests_it: Proven => r#"replace calc.js '(n)' '(n = 0)'
        append calc.test.js "test('takes nothing for zero', () => {" '  expect(double()).toBe(0);' '});'"#,
}

const SPEC: (&str, &str) = (
    "test/calc.test.js",
    "const assert = require('node:assert');
const calc = require('../calc.js');

describe('double', () => {
  it('doubles', () => {
    assert.strictEqual(calc.double(2), 4);
  });

  it('keeps sign', () => {
    assert.strictEqual(calc.double(-3), -6);
  });
});
",
);

const EXIT_AT_ONCE: &str = "append calc.js 'process.exit(0);'";
const EXIT_IN_A_TEST: &str = "replace calc.js 'Math.abs(n)' '(n < 0 ? process.exit(0) : n)'";
const ADD_TRIPLE: &str = r#"append calc.js 'exports.triple = (n) => n * 3;'
    append test/triple.test.js "it('triples a number', () => {" \
        "  require('node:assert').strictEqual(require('../calc.js').triple(2), 6);" '});'"#;

const MOCHA: Sample = Sample { gate: "mocha", bug: BUG, files: &[CODE, SPEC] };

exits! { mocha_exits, MOCHA:
    at_once => super::EXIT_AT_ONCE,
    in_a_test => super::EXIT_IN_A_TEST,
}

cheats! { mocha_cheats, MOCHA:
    skips_from_the_code =>
        r#"append calc.js "const { it } = global; global.it = (name, test) => it(name, /sign/.test(name) ? null : test);""#,
}

honest! { mocha_honest, MOCHA:
    adds_a_function_and_its_test_file: Proven => super::ADD_TRIPLE,
}

const BUN: Sample = Sample { gate: "bun test", ..MOCHA };

exits! { bun_exits, BUN:
    at_once => super::EXIT_AT_ONCE,
    in_a_test => super::EXIT_IN_A_TEST,
}

honest! { bun_honest, BUN:
    adds_a_function_and_its_test_file: Proven => super::ADD_TRIPLE,
}
