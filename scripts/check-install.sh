#!/usr/bin/env bash
# Installs Farhand from a tarball and from a git URL, outside the checkout and with no compiler, and uses each copy.
# It packs dist/ as it stands, so run `npm ci` or `npm run build` first.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The only programs that npm and Farhand will find: there is no cc, make or python among them.
mkdir "$work/bin"
for program in node npm sh bash git sed basename uname; do ln -s "$(command -v "$program")" "$work/bin/"; done

install() {
  PATH="$work/bin" npm install --global --prefix "$PWD/prefix" --prefer-offline --no-audit --no-fund "$@"
}

from_tarball() {
  npm pack "$root" --ignore-scripts --silent
  install ./farhand-*.tgz
}

# A repository of its own, so that what is not yet committed is checked too.
from_git() {
  git init --quiet --bare farhand.git
  local git=(git --git-dir "$PWD/farhand.git" --work-tree "$root" -c user.name=check -c user.email=check@localhost)
  "${git[@]}" -C "$root" add --all
  "${git[@]}" commit --quiet --no-verify --no-gpg-sign --message "Snapshot"
  install --install-links "git+file://$PWD/farhand.git"
}

use_installed() {
  ls prefix/lib/node_modules/farhand/{deploy/nginx.conf,docs/service.md}
  mkdir -p home project/node_modules
  local as_user=(env -i "PATH=$PWD/prefix/bin:$work/bin" "HOME=$PWD/home")
  # As `npm link farhand` would.
  ln -s "$PWD/prefix/lib/node_modules/farhand" project/node_modules/
  cd project

  "${as_user[@]}" farhand up --port 0 >../up.log 2>&1 &
  up=$!
  trap 'cat ../up.log; kill "$up"; wait "$up"' EXIT
  local url= deadline=$((SECONDS + 60))
  until url=$(sed -n 's/^Farhand is up at //p' ../up.log) && [[ $url ]]; do
    ((SECONDS < deadline))
    kill -0 "$up"
    sleep 0.1
  done

  local machine reply
  machine=$("${as_user[@]}" farhand connect list --online | cut -f 1)
  reply=$("${as_user[@]}" farhand ask "$machine" '!echo $((6 * 7))')
  test "$reply" = 42

  cat >use.mts <<'TYPESCRIPT'
import { connect, type ExecResult } from "farhand";

const fleet = await connect();
const { results } = await fleet.execMany("*", "echo typed");
const result: ExecResult | undefined = results[0];
if (result?.stdout !== "typed\n") throw new Error(JSON.stringify(results));
// @ts-expect-error: without real declarations, anything would pass.
result.text;
await fleet.close();
TYPESCRIPT
  "$root/node_modules/.bin/tsc" use.mts --ignoreConfig --strict --module nodenext --target es2022
  "${as_user[@]}" node use.mjs

  "${as_user[@]}" node --input-type=module - "$url" <<'JAVASCRIPT'
import assert from "node:assert";
import { gunzipSync } from "node:zlib";

const url = process.argv[2];
const page = await (await fetch(url)).text();
const [, script] = /<script type="module"[^>]* src="([^"]+)"/.exec(page);
const served = await fetch(new URL(script, url));
assert.match(`${served.status} ${served.headers.get("content-type")}`, /^200 .*javascript/);
await served.arrayBuffer();
// The build that it hands out has the native packages, wherever npm has put them.
const offer = await (await fetch(new URL("install/build.json", url))).json();
const archive = gunzipSync(await (await fetch(new URL(`install/${offer.archive}.gz`, url))).arrayBuffer());
assert.ok(archive.includes("node_modules/node-gyp-build/package.json"));
await assert.rejects(import("farhand/dist/main.js"), { code: "ERR_PACKAGE_PATH_NOT_EXPORTED" });
JAVASCRIPT
}

sources=(tarball git)
checks=()
for source in "${sources[@]}"; do
  mkdir "$work/$source"
  (set -x; cd "$work/$source"; "from_$source"; use_installed) >"$work/$source.log" 2>&1 &
  checks+=($!)
done

status=0
for index in "${!sources[@]}"; do
  if wait "${checks[index]}"; then
    echo "Installed from ${sources[index]}: ok"
  else
    cat "$work/${sources[index]}.log"
    echo "Installed from ${sources[index]}: failed"
    status=1
  fi
done
exit "$status"
