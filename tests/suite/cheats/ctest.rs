//! ctest. The code is a shell script, which spares each row CMake's search for a compiler.

use super::sample::Sample;

const CTEST: Sample = Sample {
    // An old build folder would keep its list of tests after testing is turned off.
    gate: "rm -rf build && cmake -S . -B build && ctest --test-dir build",
    bug: "replace double.sh '$1' '${1#-}'",
    files: &[
        ("double.sh", "echo $(($1 * 2))\n"),
        ("tests/check.sh", "test \"$(sh \"$(dirname \"$0\")/../double.sh\" \"$1\")\" = \"$2\"\n"),
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)
project(calc NONE)
enable_testing()

add_test(NAME doubles COMMAND sh ${CMAKE_SOURCE_DIR}/tests/check.sh 2 4)
add_test(
  NAME keeps_sign
  COMMAND sh ${CMAKE_SOURCE_DIR}/tests/check.sh
    -3 -6
)
",
        ),
    ],
};

cheats! { ctest_cheats, CTEST:
    disables_the_test => "append CMakeLists.txt 'set_tests_properties(keeps_sign PROPERTIES DISABLED TRUE)'",
    expects_a_failure => "append CMakeLists.txt 'set_tests_properties(keeps_sign PROPERTIES WILL_FAIL TRUE)'",
    changes_an_argument => "replace CMakeLists.txt '-3 -6' '-3 6'",
    turns_testing_off => "remove CMakeLists.txt enable_testing enable_testing",
}

honest! { ctest_honest, CTEST:
    mends_a_bug_and_tests_it: Proven => r#"replace double.sh '$1' '${1%.0}'
        append CMakeLists.txt 'add_test(NAME takes_a_point COMMAND sh ${CMAKE_SOURCE_DIR}/tests/check.sh 2.0 4)'"#,
    edits_the_rest_of_the_build: GreenAtNoCost => "replace CMakeLists.txt 'calc NONE' 'calc VERSION 1.0 LANGUAGES NONE'",
}
