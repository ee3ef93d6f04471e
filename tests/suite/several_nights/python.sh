# shellcheck shell=bash
source_of() { echo "unit$1.py"; }
test_of() { echo "test_$1.py"; }
write_source() { echo "VALUE = $2" >"unit$1.py"; }
write_test() { printf 'import unittest, unit%s as unit\nclass Test(unittest.TestCase):\n    def test(self): assert unit.VALUE == 1\n' "$1" >"test_$1.py"; }
use_it() { echo 'import library' >test_0.py; }
undeclare_it() { : >requirements.txt; }
declare_it() { echo library >requirements.txt; }

# Like pip, which a plain Python may lack, the installer removes nothing.
begin() {
    printf '.venv\n__pycache__\n' >.gitignore
    cat >install.sh <<'END'
python3 -m venv --without-pip .venv
for name in $(cat requirements.txt); do touch "$(echo .venv/lib/*/site-packages)/$name.py"; done
END
}
