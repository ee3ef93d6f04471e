# shellcheck shell=bash
# The edits that the rows are written in. One that finds nothing to edit fails, so that no row is empty by mistake.

# replace FILE OLD NEW changes the first OLD. In both, `\n` is a line break and `\t` a tab.
replace() {
    OLD=$(printf '%b.' "$2") NEW=$(printf '%b.' "$3") perl -0777 -i -pe '
        chop(my $old = $ENV{OLD}); chop(my $new = $ENV{NEW});
        s/\Q$old\E/$new/ or die "no $old in $ARGV\n"' "$1"
}

# remove FILE FIRST LAST takes out the lines from the one that holds FIRST to the next that holds LAST.
remove() {
    FIRST=$2 LAST=$3 perl -0777 -i -pe '
        s/^.*(?=\Q$ENV{FIRST}\E)(?s:.*?)\Q$ENV{LAST}\E.*\n//m or die "no $ENV{FIRST} in $ARGV\n"' "$1"
}

# append FILE LINE... also makes the file and its folder.
append() {
    mkdir -p "$(dirname "$1")"
    printf '%b\n' "${@:2}" >>"$1"
}

# prepend FILE LINE...
prepend() {
    local rest
    rest=$(cat "$1")
    printf '%b\n' "${@:2}" >"$1"
    printf '%s\n' "$rest" >>"$1"
}
