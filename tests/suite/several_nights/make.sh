# shellcheck shell=bash
undeclare_it() { : >libraries.mk; }
declare_it() { echo 'LDLIBS = -lm' >libraries.mk; }

begin() {
    printf '*.o\n*.ran\n' >.gitignore
    cat >Makefile <<'END'
include libraries.mk
.SECONDARY:
.DELETE_ON_ERROR:
check: $(patsubst %.c,%.ran,$(wildcard check*.c))
check%.ran: check%.o unit%.o libraries.mk ; $(CC) -o $@ $(filter %.o,$^) $(LDLIBS) && ./$@
END
}
