# shellcheck shell=bash
# What scripts/run and scripts/test share. They source it from the repository's root.

say() { printf 'cltop: %s\n' "$*" >&2; }
fail() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

require_rust() {
    local needed found
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    # rustup's directory joins PATH only in the next login shell.
    have cargo || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    if ! have cargo || ! found=$(rustc --version); then
        fail "Rust $needed or newer is needed, and none was found. Install it from https://rustup.rs"
    fi
    read -r _ found _ <<<"$found"
    printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet ||
        fail "Rust $needed or newer is needed, and this is $found. Run: rustup update"
}

package_manager() {
    local manager
    for manager in apt-get dnf pacman zypper; do
        if have "$manager"; then
            echo "$manager"
            return
        fi
    done
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        fail "there is no sudo here. Run this as root, then try again: $*"
    fi
}

# One unreachable repository must not stop an install from the others.
update_apt_lists() { as_root apt-get update -qq || true; }

# Says what it will install, then installs it. Standard output stays free for cltop's.
install_packages() {
    (($#)) || return 0
    local manager
    manager=$(package_manager)
    say "installing with $manager$( ((EUID == 0)) || echo ', through sudo'): $*"
    case $manager in
    apt-get)
        update_apt_lists
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
        ;;
    dnf) as_root dnf install -y "$@" ;;
    pacman) as_root pacman -S --needed --noconfirm "$@" ;;
    zypper) as_root zypper --non-interactive install "$@" ;;
    esac >&2
}
