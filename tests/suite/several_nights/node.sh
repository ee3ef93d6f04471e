# shellcheck shell=bash
source_of() { echo "unit$1.js"; }
test_of() { echo "check$1.test.js"; }
write_source() { echo "exports.value = $2;" >"unit$1.js"; }
write_test() { echo "require('assert').equal(require('./unit$1').value, 1);" >"check$1.test.js"; }
use_it() { echo "require('library');" >check0.test.js; }
undeclare_it() { echo '{}' >package.json; }
declare_it() { echo '{"dependencies": {"library": "file:library.tgz"}}' >package.json; }

begin() {
    echo node_modules/ >.gitignore
    mkdir "$OUT/package"
    echo '{"name": "library", "version": "1.0.0"}' >"$OUT/package/package.json"
    touch "$OUT/package/index.js"
    tar -czf library.tgz -C "$OUT" package
}
