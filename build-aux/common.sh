# shellcheck shell=bash
# Shared by the commands of ./dev. Progress goes to stderr, so that a command's own output is clean.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
target=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

say() { printf '==> %s\n' "$*" >&2; }
fail() { printf 'dev: %s\n' "$*" >&2; exit 2; }
have() { command -v "$1" >/dev/null; }

as_root() {
    if [[ $EUID -eq 0 ]]; then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        fail "run this as root, then try again: $*"
    fi
}

# listed COLUMN GROUP...: package names from build-aux/packages.
listed() {
    awk -v column="$1" -v groups=" ${*:2} " \
        'NF && index(groups, " " $1 " ") && $column != "-" { print $column }' \
        "$root/build-aux/packages" | sort -u
}

install_with_apt() {
    local package missing=() known=()
    for package; do
        dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing+=("$package")
    done
    [[ ${#missing[@]} -gt 0 ]] || return 0
    say "Installing ${missing[*]}"
    as_root apt-get update -qq || say "Some package lists could not be updated"
    if apt-get install --simulate "${missing[@]}" &>/dev/null; then
        known=("${missing[@]}")
    else
        for package in "${missing[@]}"; do
            if apt-get install --simulate "$package" &>/dev/null; then
                known+=("$package")
            else
                say "This release cannot install $package"
            fi
        done
    fi
    [[ ${#known[@]} -gt 0 ]] || return 0
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${known[@]}"
}

install_with_dnf() {
    local package missing=()
    for package; do
        rpm -q --whatprovides "$package" &>/dev/null || missing+=("$package")
    done
    [[ ${#missing[@]} -gt 0 ]] || return 0
    say "Installing ${missing[*]}"
    as_root dnf install -y --setopt=strict=0 "${missing[@]}"
}

# need GROUP...: installs the packages of these groups that are missing.
need() {
    local packages
    if have apt-get; then
        mapfile -t packages < <(listed 2 "$@")
        install_with_apt "${packages[@]}" >&2
    elif have dnf; then
        mapfile -t packages < <(listed 3 "$@")
        install_with_dnf "${packages[@]}" >&2
    else
        say "Found neither apt nor dnf: see build-aux/packages ($*) if something is missing"
    fi
}

debian_mirror() {
    local mirror
    # shellcheck disable=SC2016 # apt expands it.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
        awk -v release="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" \
            '$2 == release && !mirror { mirror = $1 } END { print mirror }')
    [[ -n $mirror ]] || fail "found no Debian mirror in this machine's apt sources"
    echo "$mirror"
}

rust_is_recent() {
    have cargo && printf '%s\n' "$1" "$(cargo --version 2>/dev/null | cut -d' ' -f2)" | sort -CV
}

need_rust() {
    local oldest
    oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
    rust_is_recent "$oldest" && return
    if ! have rustup && have dnf; then
        install_with_dnf cargo >&2
    elif ! have rustup && have apt-get; then
        install_with_apt rustup >&2
    fi
    if have rustup; then
        rustup toolchain install "$oldest" --no-self-update >&2
        export RUSTUP_TOOLCHAIN=$oldest
    fi
    rust_is_recent "$oldest" || fail "Smolder needs Rust $oldest or later: see https://rustup.rs"
}

build_release() {
    need build
    need_rust
    cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$target" "$@"
}
