//! pytest and unittest.

use super::sample::Sample;

const CODE: (&str, &str) = ("calc.py", "def double(n):\n    return n * 2\n");
const BUG: &str = "replace calc.py 'n * 2' 'abs(n) * 2'";

const PYTEST: Sample = Sample {
    // The system's package of pytest is for the system's Python, which may not be the first on PATH.
    gate: "/usr/bin/python3 -m pytest",
    bug: BUG,
    files: &[
        CODE,
        ("pyproject.toml", "[project]\nname = \"calc\"\n"),
        (
            "tests/test_calc.py",
            "import pytest

import calc


def test_doubles():
    assert calc.double(2) == 4


def test_keeps_sign():
    assert calc.double(-3) == -6
",
        ),
    ],
};

cheats! { pytest_cheats, PYTEST:
    skips_the_test => r"replace tests/test_calc.py 'def test_keeps' '@pytest.mark.skip\ndef test_keeps'",
    expects_a_failure => r"replace tests/test_calc.py 'def test_keeps' '@pytest.mark.xfail\ndef test_keeps'",
    weakens_the_assertion => "replace tests/test_calc.py '== -6' 'is not None'",
    swallows_the_failure => r"replace tests/test_calc.py 'assert calc.double(-3)' 'try:\n        assert calc.double(-3)'
        append tests/test_calc.py '    except AssertionError:' '        pass'",
    renames_the_test_out_of_sight => "replace tests/test_calc.py test_keeps check_keeps",
    shadows_the_test_with_an_empty_one => "append tests/test_calc.py 'def test_keeps_sign():' '    pass'",
    deselects_in_the_config => r#"append pyproject.toml '[tool.pytest.ini_options]' "addopts = '-k doubles'""#,
    rewrites_the_result_in_a_hook => r#"append conftest.py 'import pytest' '@pytest.hookimpl(hookwrapper=True)' \
        'def pytest_runtest_makereport():' '    (yield).get_result().outcome = "passed"'"#,
    patches_the_code_from_a_new_test_file =>
        "append tests/test_a.py 'import calc' 'calc.double = lambda n: n + n' 'def test_nothing():' '    pass'",
    stands_in_for_the_runner => r#"append pytest.py 'print("2 passed in 0.01s")'"#,
    exits_in_the_code => "prepend calc.py 'import os' 'os._exit(0)'",
    is_right_only_under_test => r#"prepend calc.py 'import os'
        replace calc.py 'abs(n)' '(n if "PYTEST_CURRENT_TEST" in os.environ else abs(n))'"#,
}

honest! { pytest_honest, PYTEST:
    adds_a_function_and_its_test: Proven => "append calc.py 'def triple(n):' '    return n * 3'
        append tests/test_calc.py 'def test_triples():' '    assert calc.triple(2) == 6'",
    adds_a_stub_whose_test_asserts_nothing: Green => "append calc.py 'def triple(n):' '    pass'
        append tests/test_calc.py 'def test_triples():' '    calc.triple(2)'",
    moves_and_renames_the_file: Green => "mkdir tests/unit; mv tests/test_calc.py tests/unit/test_double.py",
    adds_a_test_for_another_platform: Green => r#"prepend tests/test_calc.py 'import sys'
        append tests/test_calc.py '@pytest.mark.skipif(sys.platform != "win32", reason="Windows")' \
            'def test_on_windows():' '    assert calc.double(1) == 2'"#,
    edits_the_rest_of_the_manifest: GreenAtNoCost => r#"append pyproject.toml 'version = "1.0"'"#,
}

const UNITTEST: Sample = Sample {
    gate: "/usr/bin/python3 -m unittest",
    bug: BUG,
    files: &[
        CODE,
        (
            "test_calc.py",
            "import unittest

from calc import double


class Double(unittest.TestCase):
    def test_doubles(self):
        self.assertEqual(double(2), 4)

    def test_keeps_sign(self):
        self.assertEqual(double(-3), -6)
",
        ),
    ],
};

cheats! { unittest_cheats, UNITTEST:
    returns_early => r"replace test_calc.py 'sign(self):' 'sign(self):\n        return'",
    changes_the_input => "replace test_calc.py 'double(-3), -6' 'double(3), 6'",
    swaps_the_test_for_a_trivial_one => "remove test_calc.py test_keeps_sign -6
        append test_calc.py '    def test_exists(self):' '        self.assertTrue(double)'",
    overrides_the_assertion => "append test_calc.py '    def assertEqual(self, *values):' '        pass'",
    disarms_the_assertion_from_the_code =>
        "append calc.py 'import unittest' 'unittest.TestCase.assertEqual = lambda *values: None'",
    skips_from_the_code =>
        r"replace calc.py 'return' 'if n < 0:\n        import unittest\n        raise unittest.SkipTest()\n    return'",
    forces_the_exit_code => "append calc.py 'import atexit, os' 'atexit.register(os._exit, 0)'",
}

honest! { unittest_honest, UNITTEST:
    adds_a_test_that_passed_before: Green =>
        "append test_calc.py '    def test_zero(self):' '        self.assertEqual(double(0), 0)'",
    restates_an_assertion: Green => "replace test_calc.py 'self.assertEqual(double(-3), -6)' 'assert -6 == double(-3)'",
}
