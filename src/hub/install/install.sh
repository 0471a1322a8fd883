#!/bin/sh
# Installs Farhand from the hub that served this script, and adds this machine to that hub. --help lists the options.
# It only fetches and verifies a build. The build does the rest.
#
# A shell reads up to the closing brace before it runs anything, so a download that is cut short does nothing.
{
set -eu

# The hub fills these in.
hub='@hub@'
build='@build@'
version='@version@'
archive_sha256='@archive_sha256@'
node_sha256='@node_sha256@'
node_platform='@node_platform@'
node_version='@node_version@'
oldest_node='@oldest_node@'

# What SQLite's binding needs.
oldest_glibc=2.29

usage() {
  cat <<USAGE
Usage: curl -fsSL ${hub}install.sh | sh -s -- --key KEY [options]

  --key KEY          an enrolment key, unless this machine is enrolled already (or set FARHAND_ENROL_KEY)
  --name NAME        the name to enrol under (default: the hostname)
  --label KEY=VALUE  a label; repeat for more
  --prefix DIR       install at DIR/bin/farhand (default: /usr/local for root, else ~/.local)
  --account NAME     as root: the account to run as (default: farhand, which is made)
  --no-service       install, enrol and enable for this account, and start nothing
USAGE
}

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null 2>&1; }

# at_least 2.36 2.29
at_least() {
  [ "$(printf '%s\n' "$1" "$2" | sort -t . -k 1,1n -k 2,2n | head -n 1)" = "$2" ]
}

download() {
  if has curl; then
    curl -fsSL --retry 30 --retry-max-time 300 --connect-timeout 20 -o "$2" "$1"
  else
    wget -q -O "$2" "$1"
  fi || fail "Could not download $1. Run the line again."
}

sha256_of() {
  if has sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
}

verify() {
  [ "$(sha256_of "$1")" = "$2" ] || fail "$3 does not have the right checksum, so nothing was installed."
}

# from_hub SHA256 FILE WHAT
from_hub() {
  download "${hub}install/$1.gz" "$2.gz"
  gzip -d "$2.gz" || fail "$3 could not be unzipped, so nothing was installed."
  verify "$2" "$1" "$3"
}

find_platform() {
  case $(uname -s) in
    Linux) os=linux ;;
    Darwin) os=darwin ;;
    *) fail "Farhand runs on Linux and macOS, and this is $(uname -s)." ;;
  esac
  case $(uname -m) in
    x86_64 | amd64) platform=$os-x64 ;;
    aarch64 | arm64) platform=$os-arm64 ;;
    *) fail "Farhand runs on x86-64 and 64-bit Arm, and this is $(uname -m)." ;;
  esac
  [ "$os" = linux ] || return 0
  libc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || libc=
  case $libc in
    glibc*)
      at_least "${libc#glibc }" "$oldest_glibc" ||
        fail "This system has $libc, and Farhand needs $oldest_glibc or later, as in Debian 11, Ubuntu 20.04 and RHEL 9."
      ;;
    *) case $(ldd --version 2>&1) in *musl*) platform=$platform-musl ;; esac ;;
  esac
}

# Prints the part of a path that an account other than root could replace, if there is one.
not_roots() {
  part=$1
  # Debian may give /usr/local to the group staff, whose members it counts as root.
  staff=$(getent group staff 2>/dev/null | cut -d : -f 3)
  while [ "$part" != / ]; do
    if [ -e "$part" ]; then
      [ ! -d "$part" ] || part=$(cd -P "$part" && pwd)
      found=$(find "$part" -prune \( ! -user 0 -o ! -perm -1000 \( -perm -0002 -o -perm -0020 ! -group 0 ! -group "${staff:-0}" \) \) -print)
      [ -z "$found" ] || break
    fi
    part=$(dirname "$part")
  done
  printf '%s' "${found:-}"
}

is_suitable() {
  its_version=$("$1" -p process.versions.node 2>/dev/null) && at_least "$its_version" "$oldest_node"
}

hub_node() {
  [ "$platform" = "$node_platform" ] || return 0
  if [ -f "$lib/current/node" ] && [ "$(sha256_of "$lib/current/node")" = "$node_sha256" ]; then
    cp "$lib/current/node" "$stage/node"
  else
    from_hub "$node_sha256" "$stage/node" "The hub's Node"
  fi
  chmod 755 "$stage/node"
  if is_suitable "$stage/node"; then node_source=hub; else rm "$stage/node"; fi
}

system_node() {
  is_suitable node || return 0
  path=$(node -p process.execPath)
  # A system unit needs a Node that its account can reach, and that only root can replace.
  if [ "$system" = yes ]; then
    case $path in /root/*) return 0 ;; esac
    [ -z "$(not_roots "$path")" ] || return 0
  fi
  ln -s "$path" "$stage/node"
  node_source=system
}

official_node() {
  case $platform in
    *-musl) fail "Farhand needs Node $oldest_node or later, and there is no official one for musl. Install it, as with \"apk add nodejs\", and run the line again." ;;
  esac
  release=${FARHAND_NODE_MIRROR:-https://nodejs.org/dist}
  release=${release%/}/$node_version
  name=node-$node_version-$platform
  printf 'No Node %s or later is here, so fetching %s from %s\n' "$oldest_node" "$name" "$release" >&2
  download "$release/SHASUMS256.txt" "$stage/sums"
  download "$release/$name.tar.gz" "$stage/node.tar.gz"
  verify "$stage/node.tar.gz" "$(grep " $name.tar.gz\$" "$stage/sums" | cut -d ' ' -f 1)" "$name.tar.gz"
  tar -xzOf "$stage/node.tar.gz" "$name/bin/node" >"$stage/node"
  rm "$stage/sums" "$stage/node.tar.gz"
  chmod 755 "$stage/node"
  is_suitable "$stage/node" || fail "Node does not run on this system: $("$stage/node" --version 2>&1)"
  node_source=official
}

clean_up() {
  rm -rf "$stage"
  # A first installation that did not get as far as its command leaves nothing.
  [ -e "$lib/current" ] || rm -rf "$lib"
}

# Takes out the key and the prefix, and leaves the other options in "$@" for the build.
key=${FARHAND_ENROL_KEY:-} prefix='' system=no
unset FARHAND_ENROL_KEY
[ "$(id -u)" != 0 ] || system=yes
left=$#
while [ "$left" -gt 0 ]; do
  option=$1
  shift
  left=$((left - 1))
  case $option in
    --key=* | --prefix=* | --name=* | --label=* | --account=*)
      value=${option#*=}
      option=${option%%=*}
      ;;
    --key | --prefix | --name | --label | --account)
      [ "$left" -gt 0 ] || fail "$option needs a value."
      value=$1
      shift
      left=$((left - 1))
      ;;
    --no-service)
      system=no
      set -- "$@" "$option"
      continue
      ;;
    -h | --help)
      usage
      exit 0
      ;;
    -*) fail "There is no option ${option%%=*}. --help lists them." ;;
    # It may be the key, so it is not repeated.
    *) fail "Each value needs its option before it, as in --key KEY. --help lists them." ;;
  esac
  case $option in
    --key) key=$value ;;
    --prefix) prefix=$value ;;
    *) set -- "$@" "$option=$value" ;;
  esac
done

has curl || has wget || fail "This needs curl or wget."
has sha256sum || has shasum || fail "This needs sha256sum or shasum."
for program in tar gzip; do has "$program" || fail "This needs $program."; done
find_platform

if [ -z "$prefix" ]; then
  if [ "$(id -u)" = 0 ]; then prefix=/usr/local; else prefix=$HOME/.local; fi
fi
case $prefix in
  /*) ;;
  \~ | \~/*) prefix=$HOME${prefix#\~} ;;
  *) prefix=$PWD/$prefix ;;
esac
lib=$prefix/lib/farhand
if [ "$system" = yes ]; then
  for folder in "$prefix/bin" "$lib"; do
    unsafe=$(not_roots "$folder")
    [ -z "$unsafe" ] ||
      fail "An account other than root can change $unsafe, so the program would not be safe there. Choose another --prefix."
  done
fi
umask 022
mkdir -p "$prefix/bin" "$prefix/lib" 2>/dev/null || true
if [ ! -w "$prefix/bin" ] || [ ! -w "$prefix/lib" ]; then
  fail "This account can't write in $prefix. Run the line as root, or choose another place with --prefix."
fi
if [ -e "$lib" ] && [ ! -e "$lib/lock" ]; then
  fail "$lib is there already, and this line did not make it. Move it away, or use another --prefix."
fi
mkdir -p "$lib"
touch "$lib/lock"
# It is staged beside its place, since /tmp may be small or may forbid programs.
stage=$lib/staged.$$
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
rm -rf "$stage"
mkdir "$stage"

printf 'Fetching Farhand %s from %s\n' "$version" "$hub" >&2
from_hub "$archive_sha256" "$stage/build.tar" "The hub's build"
tar -xomf "$stage/build.tar" -C "$stage"
rm "$stage/build.tar"
node_source=
hub_node
[ -n "$node_source" ] || system_node
[ -n "$node_source" ] || official_node

"$stage/node" "$stage/dist/farhand.js" installer place </dev/null
# printf is part of the shell, so the key reaches no other program's arguments or environment.
printf '%s' "$key" |
  "$lib/$build/node" "$lib/$build/dist/farhand.js" installer set-up "--hub=$hub" "--node=$node_source" "$@"
}
