# shellcheck shell=bash
source_of() { echo "src/unit$1.rs"; }
test_of() { echo "tests/check$1.rs"; }
write_source() { echo "pub const VALUE: u8 = $2;" >"src/unit$1.rs"; }
write_test() { echo "#[path = \"../src/unit$1.rs\"] mod unit; #[test] fn value() { assert_eq!(unit::VALUE, 1); }" >"tests/check$1.rs"; }
use_it() { echo '#[test] fn one() { assert_eq!(library::ONE, 1); }' >tests/check0.rs; }

package() { printf '[package]\nname = "%s"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ntest = false\n' "$1" >Cargo.toml; }
undeclare_it() { package app && cargo generate-lockfile -q; }
declare_it() {
    printf '[dependencies]\nlibrary = { git = "file://%s" }\n' "$OUT/library" >>Cargo.toml
    cargo generate-lockfile -q
}

begin() {
    mkdir -p src tests "$OUT/library/src"
    touch src/lib.rs
    echo /target >.gitignore
    (cd "$OUT/library" && package library && echo 'pub const ONE: u8 = 1;' >src/lib.rs && git init -q && git add -A && git commit -qm Start)
}
