# shellcheck shell=bash
# What the scripts in this folder share. Only results go to stdout.

shopt -s inherit_errexit

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/bellwire

say() { echo "${0##*/}: $*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null; }
step() { say "$*"; "$@"; }
print_export() { printf 'export %s=%q\n' "$1" "$2"; }

# apt_install PACKAGE...: installs Debian packages, or names them where that is not possible.
apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    ((EUID == 0)) || apt=(sudo -n "${apt[@]}")
    if ! have apt-get || ! "${apt[@]}" --version &>/dev/null; then
        die "cannot install without apt and root; install these Debian packages or their equivalents: $*"
    fi
    say "installing with apt: $*"
    "${apt[@]}" update >&2 || say "apt-get update failed; trying the package lists at hand"
    "${apt[@]}" install -y --no-install-recommends "$@" >&2 || die "could not install: $*"
}

# locate FINDER PACKAGE: prints what FINDER prints, installing the package first if it finds nothing.
locate() {
    "$1" && return
    apt_install "$2"
    "$1" || die "$2 is installed, but $1 does not find it"
}

# Cassandra 5 runs on nothing newer than 17, and Kafka 4 on nothing older.
find_java_17() {
    local home
    for home in "${JAVA_HOME:-}" /usr/lib/jvm/*; do
        if [[ -x $home/bin/javac ]] && grep -qs '^JAVA_VERSION="17[."]' "$home/release"; then
            echo "$home"
            return
        fi
    done
    return 1
}

java_home() { locate find_java_17 openjdk-17-jdk-headless; }

# cached NAME RECIPE COMMAND...: prints a cache folder that `COMMAND... FOLDER` has filled.
# A changed recipe gets a new folder, and an interrupted install starts again.
cached() (
    local name=$1 recipe=$2 folder
    shift 2
    folder=$cache/$name-$(sha256sum <<<"$recipe" | cut -c1-12)
    mkdir -p "$cache"
    exec 8>"$cache/$name.lock"
    flock 8
    if [[ ! -e $folder/.complete ]]; then
        rm -rf "$folder"
        "$@" "$folder" >&2 || die "could not install $name"
        touch "$folder/.complete"
    fi
    echo "$folder"
)

fetch_from_maven() {
    local profile=$1 folder=$2 jdk
    jdk=$(java_home) || return
    have mvn || apt_install maven
    say "installing $profile with Maven into $folder"
    JAVA_HOME=$jdk mvn --batch-mode --quiet -f "$root/scripts/stack.d/pom.xml" -P "$profile" \
        -Dmaven.repo.local="$cache/maven" -DoutputDirectory="$folder" -DincludeScope=runtime \
        dependency:copy-dependencies || return
    find "$folder" -maxdepth 1 -name '*.tar.gz' -execdir tar -xzf {} \; -delete
}

# jars PROFILE: prints the folder that holds the jars of a profile in stack.d/pom.xml.
jars() { cached "$1" "$(<"$root/scripts/stack.d/pom.xml")" fetch_from_maven "$1"; }
