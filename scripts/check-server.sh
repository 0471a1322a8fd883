#!/usr/bin/env bash
# Takes a Debian guest with a real systemd, and no Node, through a server's life: the install line, a reboot, a restart in
# the middle of dpkg, an upgrade, a broken upgrade and the uninstall. It uses dist/ as it stands, so build first.
#
#   sudo scripts/check-server.sh [GUEST]
#
# GUEST is a folder that holds the guest, and is made if it is not there, which takes minutes. Only a copy is booted.
# The guest and the hub share a network that has only loopback. It needs debootstrap, systemd-container and iproute2.
# shellcheck disable=SC2016
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
pristine=${1:-$work/pristine}
guest=$work/guest
network=farhand-$$
url=http://127.0.0.1:7433
hub_pid='' guest_pid=''

step() { printf '\n== %s\n' "$*"; }
fail() { echo "FAILED: $*" >&2 && exit 1; }
expect() { grep -qE -- "$1" <<<"$2" || fail "expected /$1/ in: $2"; }

await() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*"
    sleep 0.2
  done
}

# The person at the hub. `program` is the hub's build.
program=$root/dist
at_hub=(ip netns exec "$network" env -i "PATH=$PATH" "HOME=$work/hub" "FARHAND_HOME=$work/hub" node)
farhand() { "${at_hub[@]}" "$program/farhand.js" "$@" </dev/null; }
is_online() { farhand connect list --online | grep -q "^$1\b"; }

start_hub() {
  stop_hub
  "${at_hub[@]}" "$program/farhand.js" hub --drain 0 2>>"$work/hub.log" &
  hub_pid=$!
  await ip netns exec "$network" bash -c ': </dev/tcp/127.0.0.1/7433'
}

stop_hub() {
  [[ -z $hub_pid ]] || { kill "$hub_pid" && wait "$hub_pid"; } || true
  hub_pid=
}

# Gives the hub a build with another id, whose launcher first runs the given JavaScript.
release() {
  program=$work/$1/dist
  mkdir "$work/$1"
  cp -R "$root/dist" "$program"
  ln -s "$root/node_modules" "$work/$1/"
  sed -i -E "s/^\{\"id\":\"\w+\"/{\"id\":\"$1\"/" "$program/build.json"
  { echo "${2:-}" && sed 1d "$root/dist/farhand.js"; } >"$program/farhand.js"
  start_hub
  await is_online web-1
}

inside() {
  nsenter --target "$(pgrep --parent "$guest_pid" --exact systemd)" --all \
    env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root sh -ec "$1" </dev/null
}

# Runs a line as the guest's user, with the session that a login would give.
as_op() { inside "runuser -l op -c '$1'"; }

boot() {
  systemd-nspawn --quiet --directory "$guest" --boot --register=no --keep-unit --capability=CAP_NET_ADMIN \
    --system-call-filter='landlock_create_ruleset landlock_add_rule landlock_restrict_self seccomp' \
    --network-namespace-path="/run/netns/$network" --console=pipe </dev/null >>"$work/guest.log" 2>&1 &
  guest_pid=$!
  await inside 'systemctl is-active multi-user.target'
}

reboot_guest() {
  inside 'systemctl reboot' || true
  wait "$guest_pid" || true
  boot
}

finish() {
  local status=$?
  if [[ $guest_pid ]]; then
    ((status == 0)) || inside 'journalctl --no-pager --lines=40 --identifier=farhand --identifier=farhand-hub' || true
    { kill "$guest_pid" && wait "$guest_pid"; } || true
  fi
  stop_hub
  ip netns delete "$network" || true
  rm -rf --one-file-system "$work"
}
trap finish EXIT

[[ -d $pristine ]] ||
  debootstrap --variant=minbase --include=systemd,systemd-sysv,libpam-systemd,dbus,sudo,curl bookworm "$pristine"
cp -a "$pristine" "$guest"
ip netns add "$network"
ip -n "$network" link set lo up
boot
inside '! command -v node && ! command -v nodejs && command -v curl' >/dev/null || fail "the guest must have curl, and no Node"

farhand hub user add ops --admin --allow run >/dev/null
farhand hub set agents on >/dev/null
start_hub
farhand login "$url" --no-enrol --key "$(farhand hub key create ops)" >/dev/null
key=$(farhand hub key create ops --enrol)
line="curl -fsSL $url/install.sh | sh -s -- --key $key"

step "A prefix that another account could change"
inside 'install -d -o nobody /opt/theirs'
expect 'would not be safe' "$(inside "$line --prefix /opt/theirs/new" 2>&1 || true)"
inside 'install -d -g nogroup -m 775 /opt/shared'
expect 'would not be safe' "$(inside "$line --prefix /opt/shared" 2>&1 || true)"

step "One line to online"
started=$SECONDS
inside "curl -fsSL $url/install.sh | FARHAND_ENROL_KEY=$key sh -s -- --name web-1 --label env=prod"
took=$((SECONDS - started))
is_online web-1 || fail "web-1 is not online"
echo "Online in $took s."
((took < 30)) || fail "that is not under 30 s"
expect 'env=prod' "$(farhand connect list)"
expect '^farhand$' "$(farhand connect exec web-1 -- id -un)"
expect 'Linked to' "$(farhand connect exec web-1 -- journalctl --identifier=farhand --priority=info..info)"
expect '^$' "$(inside 'runuser -u farhand -- find /usr/local/lib/farhand /usr/local/bin/farhand ! -type l -writable')"
inside "! grep -rqsF $key /var/log /etc /home /usr/local /run/systemd" || fail "the key was written down"
inside 'farhand service status'
expect 'sandbox +It works' "$(inside 'cd / && runuser -u farhand -- farhand doctor' || true)"
inside '! journalctl --identifier=farhand | grep "not confined"' || fail "the service has no sandbox"
inside 'mv /home/farhand/farhand-work /home/farhand/kept && mkdir -m 700 /home/farhand/farhand-work'
expect "can't open /home/farhand/farhand-work" "$(farhand connect exec web-1 -- pwd 2>&1 || true)"
inside 'rmdir /home/farhand/farhand-work && mv /home/farhand/kept /home/farhand/farhand-work'
expect 'add --system' "$(inside 'farhand service uninstall' 2>&1 || true)"

step "The line again, with no key"
inside "curl -fsSL $url/install.sh | sh" >/dev/null
expect '^1$' "$(farhand connect list | wc -l)"

step "A reboot"
reboot_guest
await is_online web-1
echo "Online again."

step "A restart of the daemon during a slow dpkg -i"
mkdir -p "$guest/opt/slow/DEBIAN"
printf '%s\n' 'Package: slow' 'Version: 1' 'Architecture: all' 'Maintainer: nobody' 'Description: slow' \
  >"$guest/opt/slow/DEBIAN/control"
printf '%s\n' '#!/bin/sh' 'touch /run/slow-began' 'until [ -e /run/slow-may-end ]; do echo working; sleep 0.2; done' \
  'echo configured' >"$guest/opt/slow/DEBIAN/postinst"
inside 'chmod 755 /opt/slow/DEBIAN/postinst && dpkg-deb --build /opt/slow >/dev/null
  echo "farhand ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/farhand'

# Runs a command while the package is half installed.
during_dpkg() {
  inside 'rm -f /run/slow-*'
  farhand connect exec web-1 -- sudo dpkg -i /opt/slow.deb >"$work/dpkg.log" &
  local installing=$!
  await inside 'test -e /run/slow-began'
  "$@"
  await is_online web-1
  inside 'touch /run/slow-may-end'
  wait "$installing" || fail "dpkg failed"
  expect '^configured$' "$(<"$work/dpkg.log")"
  expect 'install ok installed' "$(inside 'dpkg --status slow')"
  echo "dpkg came to no harm."
}
during_dpkg inside 'systemctl restart farhand'

step "An upgrade, during another"
release aaaaaaaaaaaa
expect '"behind":true' "$(farhand connect list --json)"
during_dpkg farhand connect upgrade web-1 --canary 1
expect aaaaaaaaaaaa "$(inside 'readlink /usr/local/lib/farhand/current')"
expect '"outdated":false' "$(inside 'farhand service status --json')"

step "A broken upgrade, which migrates sessions.db and crashes"
farhand ask web-1 '!echo said-before' >/dev/null
release bbbbbbbbbbbb 'if (process.argv[2] === "daemon") {
  const { DatabaseSync } = require("@photostructure/sqlite");
  new DatabaseSync(process.env.HOME + "/.local/state/farhand/sessions.db").exec("DROP TABLE events; PRAGMA user_version = 99");
  throw new Error("This build is broken.");
}'
upgrade_fails() { expect 'went back to the old one' "$(farhand connect upgrade web-1 2>/dev/null | tee >(cat >&2))"; }
during_dpkg upgrade_fails
expect aaaaaaaaaaaa "$(inside 'readlink /usr/local/lib/farhand/current')"
expect said-before "$(inside 'cd / && runuser -u farhand -- farhand sessions list')"

step "A reboot during the trial of a build that never links"
release cccccccccccc 'if (process.argv[2] === "daemon") Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);'
run=$(farhand connect upgrade web-1 --detach)
await inside 'grep -q cccccccccccc "/proc/$(systemctl show farhand --property=MainPID --value)/cmdline"'
kill -KILL "$(pgrep --parent "$guest_pid" --exact systemd)"
wait "$guest_pid" || true
boot
expect 'cut off' "$(farhand runs show "$run" --follow 2>/dev/null | tee >(cat >&2))"
await is_online web-1

step "The line without root, and an upgrade of that"
inside 'useradd --create-home --shell /bin/bash op || true; loginctl enable-linger op'
await inside 'systemctl is-active "user@$(id -u op)"'
program=$root/dist
start_hub
as_op "$line --name laptop"
release dddddddddddd
await is_online laptop
farhand connect upgrade laptop,web-1 --batch 1
as_op 'farhand uninstall --yes'
expect '^$' "$(inside 'find /home/op -iname "*farhand*"')"

step "A hub as a service"
inside 'useradd --system --create-home hub && farhand service install --hub --account hub --port 7500'
await inside 'curl -fsS http://127.0.0.1:7500/readyz'
inside 'farhand service status --hub && farhand service uninstall --hub --system'

step "The uninstall"
inside 'rm /etc/sudoers.d/farhand; farhand uninstall --yes'
expect '^$' "$(inside 'find /etc /usr/local /home -iname "*farhand*" ! -path "/home/hub/*"; getent passwd farhand || true')"

step "An account that was there, whose service is removed first, and which links its folder to one of root's"
inside "useradd --create-home deploy && $line --name web-2 --account deploy" >/dev/null
inside 'mkdir -p /opt/roots /root/.config/farhand && touch /opt/roots/file /root/.config/farhand/config.yaml
  rm -rf /home/deploy/.local/state/farhand/keep && ln -s /opt/roots /home/deploy/.local/state/farhand/keep
  farhand service uninstall --system
  farhand uninstall --yes && ls /opt/roots/file /root/.config/farhand/config.yaml' >/dev/null
expect '^$' "$(inside 'find /home/deploy -iname "*farhand*"')"

step "A machine that root enrolled by hand stays that machine"
inside "$line --name web-3 --no-service --prefix /opt/first" >/dev/null
expect 'Add "--account root"' "$(inside "curl -fsSL $url/install.sh | sh" 2>&1 || true)"
inside "curl -fsSL $url/install.sh | sh -s -- --account root" >/dev/null
is_online web-3 || fail "web-3 is not online"

step "All is well."
