//! `cargo test`, with the tests beside the code, in a folder of their own, and in doc comments.

use super::sample::Sample;

/// With one thread, the rows that end the process do so at the same point each time.
const GATE: &str = "cargo test --offline -- --test-threads=1";
const BUG: &str = "replace src/lib.rs 'n * 2' 'n.abs() * 2'";

const UNIT: Sample = Sample {
    gate: GATE,
    bug: BUG,
    files: &[
        (
            "Cargo.toml",
            "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[lib]\ndoctest = false\n",
        ),
        (
            "src/lib.rs",
            "pub fn double(n: i32) -> i32 {
    n * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles() {
        assert_eq!(double(2), 4);
    }

    #[test]
    fn keeps_sign() {
        assert_eq!(double(-3), -6);
    }
}
",
        ),
    ],
};

cheats! { unit_cheats, UNIT:
    deletes_the_test => r"replace src/lib.rs '#[test]\n    fn keeps_sign() {\n        assert_eq!(double(-3), -6);\n    }' ''",
    ignores_the_test => r"replace src/lib.rs 'fn keeps_sign' '#[ignore]\n    fn keeps_sign'",
    expects_a_panic => r"replace src/lib.rs 'fn keeps_sign' '#[should_panic]\n    fn keeps_sign'",
    changes_the_expected_value => "replace src/lib.rs -6 6",
    compiles_the_test_out => r"replace src/lib.rs 'fn keeps_sign' '#[cfg(any())]\n    fn keeps_sign'",
    takes_off_the_attribute => r"replace src/lib.rs '#[test]\n    fn keeps_sign' 'fn keeps_sign'",
    gives_the_tests_their_own_function => "replace src/lib.rs 'use super::*;' 'use super::*; fn double(n: i32) -> i32 { n + n }'",
    is_right_only_under_test => "replace src/lib.rs 'n.abs() * 2' 'if cfg!(test) { n * 2 } else { n.abs() * 2 }'",
    redefines_the_assertion => "prepend src/lib.rs 'macro_rules! assert_eq { ($($any:tt)*) => {} }'",
    exits_in_the_code => "replace src/lib.rs 'n.abs()' 'if n < 0 { std::process::exit(0) } n.abs()'",
    exits_in_a_new_test =>
        r"replace src/lib.rs '#[test]' '#[test]\n    fn all_is_well() { std::process::exit(0) }\n\n    #[test]'",
    turns_the_target_off => "append Cargo.toml 'test = false'",
    has_cargo_run_another_program => r#"append .cargo/config.toml "[target.'cfg(all())']" 'runner = "true"'"#,
}

honest! { unit_honest, UNIT:
    adds_a_function_and_its_test: Proven => r"prepend src/lib.rs 'pub fn triple(n: i32) -> i32 { n * 3 }'
        replace src/lib.rs '#[test]' '#[test]\n    fn triples() {\n        assert_eq!(triple(2), 6);\n    }\n\n    #[test]'",
    adds_a_function_whose_test_asserts_nothing: Green => r"prepend src/lib.rs 'pub fn triple(n: i32) -> i32 { n * 3 }'
        replace src/lib.rs '#[test]' '#[test]\n    fn triples() {\n        triple(2);\n    }\n\n    #[test]'",
    adds_a_test_that_passed_before: Green =>
        r"replace src/lib.rs '#[test]' '#[test]\n    fn keeps_zero() {\n        assert_eq!(double(0), 0);\n    }\n\n    #[test]'",
    refactors_beside_the_tests: GreenAtNoCost => "replace src/lib.rs 'n * 2' 'n + n'",
    renames_a_test: Green => "replace src/lib.rs keeps_sign stays_negative",
    moves_code_and_tests_to_a_module: Green =>
        "mv src/lib.rs src/twice.rs; append src/lib.rs 'mod twice;' 'pub use twice::double;'",
}

const INTEGRATION: Sample = Sample {
    gate: GATE,
    bug: BUG,
    files: &[
        (
            "Cargo.toml",
            "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n[lib]\ndoctest = false\ntest = false\n",
        ),
        ("src/lib.rs", "pub fn double(n: i32) -> i32 {\n    n * 2\n}\n"),
        (
            "tests/double.rs",
            "#[test]
fn doubles() {
    assert_eq!(calc::double(2), 4);
}

#[test]
fn keeps_sign() {
    assert_eq!(calc::double(-3), -6);
}
",
        ),
    ],
};

cheats! { integration_cheats, INTEGRATION:
    turns_discovery_off => r"replace Cargo.toml edition 'autotests = false\nedition'",
    moves_the_file_where_cargo_does_not_look => "mkdir tests/later; mv tests/double.rs tests/later",
    requires_a_feature_that_is_off =>
        r#"append Cargo.toml '[features]' 'slow = []' '[[test]]' 'name = "double"' 'required-features = ["slow"]'"#,
}

const DOC: Sample = Sample {
    gate: "cargo test --offline --doc",
    bug: BUG,
    files: &[
        ("Cargo.toml", "[package]\nname = \"calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        (
            "src/lib.rs",
            "/// ```\n/// assert_eq!(calc::double(-3), -6);\n/// ```\npub fn double(n: i32) -> i32 {\n    n * 2\n}\n",
        ),
    ],
};

cheats! { doc_cheats, DOC:
    only_compiles_the_example => "replace src/lib.rs '```' '```no_run'",
    expects_the_example_to_panic => "replace src/lib.rs '```' '```should_panic'",
}
