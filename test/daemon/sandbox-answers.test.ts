import { execFile, execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { SYSTEM_PATH } from "../../src/platform/processes/environment.ts";
import { needProgram } from "../support/programs.ts";
import { ACCOUNTS, listen, startBystander, startSandboxed } from "../support/sandboxed.ts";
import { scratch } from "../support/scratch.ts";

const lines = (text) => text.trim().split(/\n\s*/);

/** These change nothing and need no socket. `$S` is a server's folder, outside the roots. */
const LOOKING = lines(String.raw`
  dpkg -l | wc -l
  dpkg -l openssl | tail -1
  dpkg-query -W -f '$''{Package} $''{Version}\n' 'libssl*'
  dpkg -S /usr/bin/openssl
  for p in bash curl no-such; do dpkg -s $p 2>/dev/null | grep ^Version || echo "$p: absent"; done
  dpkg --verify hostname; echo $?
  openssl version
  nginx -v
  ps -o pid,user,args -p $PID
  ps aux | grep -c '[s]leep $SECONDS$'
  ps -eo pid,args | awk '$1 == $PID'
  for n in 1 2; do pgrep -f '^sleep $SECONDS$'; done
  echo "$(pgrep -fc '^sleep $SECONDS$') running"
  kill -0 $PID && echo alive
  kill -0 4194000; echo $?
  top -bn1 -p $PID | tail -1 | awk '{print $1, $2, $NF}'
  readlink /proc/$PID/exe /proc/$PID/cwd
  ls -l /proc/$PID/fd | awk 'NR > 1 {print $9, $11}'
  tr '\0' ' ' < /proc/$PID/cmdline
  grep -E '^(Uid|PPid)' /proc/$PID/status; cat /proc/$PID/wchan
  grep -c . /proc/$PID/io /proc/$PID/maps /proc/$PID/limits
  sha256sum /proc/$PID/exe | cut -c1-16
  lsof -nPw -p $PID | awk '{print $4, $NF}'
  ss -Htln 'sport = :$PORT'
  ss -Htlnp 'sport = :$PORT' | awk '{print $NF}'
  lsof -nPw -iTCP:$PORT -sTCP:LISTEN -t
  grep -ci ":$(printf %04x $PORT) 00000000:0000 0A" /proc/net/tcp
  ip -br addr show lo
  ip route show table local | sort
  hostname; hostname -I; uname -a
  df --output=source,size,target /
  for d in / /usr; do df -P $d | awk 'NR == 2 {print $1, $2}'; done
  findmnt -no SOURCE,FSTYPE,OPTIONS /
  mount | grep ' on / '
  head -3 /etc/mtab
  lsblk -dno NAME,SIZE
  free -m | awk 'NR == 2 {print $2}'; nproc
  du -sk $S/*
  du -ak $S | sort -k1,1rn -k2 | head -3
  find $S -type f -size +100k -printf '%s %u %p\n'
  find /etc -maxdepth 1 -name '*.conf' | sort | xargs -r ls -l
  ls -ln /etc/passwd /etc/shadow-missing; ls -ld /root /var/log
  stat -c '%U:%G %a %n' /etc/passwd $S/private.log
  test -w /etc/passwd; echo $?; test -w .; echo $?
  id; whoami; getent passwd root
  cat $S/nginx.conf
  grep -rn proxy_pass $S/nginx.conf $S/sites
  tail -n 2 $S/logs/access.log
  awk '{print $9}' $S/logs/access.log | sort | uniq -c | sort -rn
  for f in $S/logs/*.log; do echo "$f $(wc -l < $f)"; done
  zcat $S/logs/*.gz | grep -c ' 502 '
  zgrep -c GET $S/logs/access.log.1.gz
  while read -r ip _; do echo $ip; done < $S/logs/access.log | sort -u
  diff <(sort $S/logs/access.log) <(zcat $S/logs/*.gz | sort) | wc -l
  t=$(mktemp); cp $S/nginx.conf $t; sed -i s/80/81/ $t; diff $S/nginx.conf $t; rm $t
  perl -ne '$n += (split)[9]; END { print "$n\n" }' $S/logs/access.log
  tar -C $S -cf - sites | tar -tf -
  dmesg | head -1
  cat /proc/sys/kernel/pid_max /sys/class/net/lo/mtu
  git log --format='%s by %an'
  git status --short
  touch -c no-such-file "$TMPDIR/no-such-file"; git diff --stat
  git blame -s app.conf | cut -d')' -f2
  for c in $(git rev-list HEAD); do git show -s --format=%s $c; done
  openssl x509 -in $S/site.crt -noout -subject -enddate
  for c in $S/*.crt; do openssl x509 -in $c -noout -checkend 864000 || echo "$c expires soon"; done
  openssl verify -CAfile $S/site.crt $S/site.crt
  wc -l $S/private.log
  for f in $S/*.log; do grep -c . $f 2>/dev/null; done
  sh -c 'for i in $(seq 100); do true & [ -e app.conf ] || echo missing; done; wait'
  perl -e 'for (1 .. 2100) { open F, ">", "$ENV{TMPDIR}/t$$" or die; unlink "$ENV{TMPDIR}/t$$" }'
  timeout 0.1 sleep 5; echo $?; yes | head -1`);

const NEEDING_MORE = lines(`
  curl -s http://127.0.0.1:$PORT/ | wc -l
  code=$(curl -so /dev/null -w '%{http_code}' http://127.0.0.1:$PORT/); echo "status $code"
  (exec 3<>/dev/tcp/127.0.0.1/$PORT) 2>/dev/null && echo up || echo down
  curl -s --unix-socket $S/app.sock http://app/ || true
  echo | openssl s_client -connect 127.0.0.1:$PORT 2>/dev/null | grep -c CONNECTED
  nginx -t -p $S -c nginx.conf -e stderr 2>/dev/null; echo $?
  gzip -k $S/logs/access.log; ls $S/logs
  find $S/logs -name '*.gz' -delete 2>/dev/null; echo cleaned
  pkill -f '^sleep $SECONDS$'; echo $?
  git stash -q 2>/dev/null; git stash list`);

function makeServer() {
  const log = [200, 502, 200]
    .map((status, at) => `10.0.0.${at} - - [t z] "GET / HTTP/1.1" ${status} 12\n`)
    .join("");
  const folder = scratch({
    "nginx.conf": "pid nginx.pid; error_log error.log; events {}\n# listen 80\n",
    "sites/app.conf": "proxy_pass http://127.0.0.1:9000;\n",
    "logs/access.log": log,
    "logs/access.log.1.gz": gzipSync(log + log),
    "cache/blob": Buffer.alloc(300_000, 1),
    "private.log": "one\ntwo\n",
  });
  chmodSync(folder, 0o755);
  chmodSync(join(folder, "private.log"), 0o600);
  const certificate =
    "req -x509 -newkey ed25519 -nodes -keyout /dev/null -out site.crt -days 5 -subj /CN=site.example";
  execFileSync("openssl", certificate.split(" "), { cwd: folder, stdio: "ignore" });
  return folder;
}

test.for(ACCOUNTS)(
  "as %s, a command gives the answer of a plain shell, or names its refusal",
  { timeout: 180_000 },
  async ([, account], context) => {
    for (const name of "git openssl curl nginx lsof ss ps perl".split(" ")) needProgram(context, name);
    const env = { PATH: SYSTEM_PATH.join(":") };
    const config = { remote: { scope: "system" } };
    const { machine, denying } = await startSandboxed(context, { account, config, env });
    const server = makeServer();
    const [{ port }] = await Promise.all([listen(0, "127.0.0.1"), listen(join(server, "app.sock"))]);
    if (account.uid) execFileSync("chown", ["-R", `${account.uid}`, server]);
    const { pid, seconds } = startBystander({ ...account, cwd: server });
    const inShell = (command) =>
      new Promise((resolve) => {
        const options = {
          ...account,
          cwd: machine.work,
          env: { ...env, HOME: machine.home, TMPDIR: machine.home, TERM: "dumb" },
        };
        execFile("/bin/bash", ["-c", `exec 2>&1 </dev/null; ${command}`], options, (error, output) =>
          resolve({ code: error?.code ?? 0, output }),
        );
      });
    await inShell(`git config --global user.name Ops; git config --global user.email ops@example.com; git init -q
      for port in 1 2; do echo port=$port >> app.conf; git add .; git commit -qm "Use port $port"; done
      echo host=a >> app.conf; echo notes > notes`);

    const values = { S: server, PID: pid, PORT: port, SECONDS: seconds };
    const commands = [...LOOKING, ...NEEDING_MORE].map((line) =>
      line.replace(/\$(S|PID|PORT|SECONDS)\b/g, (_, name) => values[name]),
    );
    const results = await denying(...commands);
    const isNamed = ({ output, cards }) => cards.length > 0 || /did not let it open \//.test(output);
    for (const [index, result] of results.entries()) {
      const { output, cards, status } = result;
      const command = commands[index];
      if (cards[0]?.tried) expect.soft(output, command).toContain(`tried to ${cards[0].tried}.`);
      if (cards.length > 0) expect.soft(status, command).toBe("denied");
      if (isNamed(result)) continue;
      const plain = await inShell(command);
      const ending = `${/(^|\n)$/.test(plain.output) ? "" : "\n"}[exit code ${plain.code}]`;
      expect.soft(output, command).toBe(plain.output + (plain.code ? ending : ""));
    }

    const refused = results.slice(0, LOOKING.length).filter(isNamed);
    expect(refused.map(({ input }) => input.command)).toEqual(
      commands.filter((line) => /wc -l \S+private|\*\.log; do grep/.test(line)),
    );
    expect(refused.length / LOOKING.length).toBeLessThan(1 / 5);
    expect(results.slice(LOOKING.length).filter(({ cards }) => !cards[0]?.tried)).toEqual([]);
  },
);
