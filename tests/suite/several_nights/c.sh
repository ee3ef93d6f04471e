# shellcheck shell=bash
source_of() { echo "unit$1.c"; }
test_of() { if [ "$1" = 0 ]; then echo check0.c unit0.c; else echo "check$1.c"; fi; }
write_source() { echo "int value(void) { return $2; }" >"unit$1.c"; }
write_test() { echo 'int value(void); int main(void) { return value() != 1; }' >"check$1.c"; }
use_it() { write_test 0 && echo 'double cbrt(double); volatile double one = 1; int value(void) { return cbrt(one) + 0.5; }' >unit0.c; }
