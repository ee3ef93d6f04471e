# shellcheck shell=bash
# Sourced by the other scripts. Moves to the root of the checkout.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
cache=$HOME/.cache/agentic-loop
PATH=$PATH:$HOME/.cargo/bin:/usr/sbin:/sbin

say() { printf '\n==> %s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null; }

die() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# Installs Debian packages, if that needs no password.
apt_install() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [ "$(id -u)" = 0 ] || as_root=(sudo -n "${as_root[@]}")
    has apt-get && "${as_root[@]}" true 2>/dev/null || return 1
    say "Installing $*"
    "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# need PROGRAM PACKAGE...
need() {
    has "$1" || apt_install "${@:2}" || die "$1 is missing; install it (on Debian: apt-get install ${*:2})"
}

need_rust() {
    has cargo || die "cargo is missing; install Rust from https://rustup.rs"
    need git git
    need cc gcc libc6-dev
}

# Prints the folder in which a conda-forge package is installed, given as NAME=VERSION.
conda_package() {
    local prefix=$cache/${1/=/-}
    if [ ! -e "$prefix/installed" ]; then
        has micromamba || return 1
        rm -rf "$prefix"
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1" >&2 || return 1
        touch "$prefix/installed"
    fi
    echo "$prefix"
}
