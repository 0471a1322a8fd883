import { describe, expect, test } from "vitest";
import { judge, read, run, verdict, write } from "../../../test/support/policy.ts";
import { MODES } from "../../protocol/policy.ts";

const inEachMode = (call, setting) => MODES.map((mode) => verdict(call, { ...setting, mode }));

/** Each kind of call, a rule that matches it, and what the mode table says in plan, manual, edit and auto. */
const KINDS = [
  ["a read", read("/srv/app/a"), "read_file(/srv/app/**)", "allow allow allow allow"],
  ["a read under read_roots", read("/var/log/syslog"), "read_file(/var/log/*)", "allow allow allow allow"],
  ["a read of .env.local", read("/srv/app/.env.local"), "read_file(/srv/app/.env*)", "ask ask ask allow"],
  ["a read of .env.example", read("/srv/app/.env.example"), "read_file", "allow allow allow allow"],
  ["a write in the directory", write("/srv/app/a"), "file_write(a)", "deny ask allow allow"],
  ["a write elsewhere", write("/srv/app-2/a"), "file_write(/srv/*/a)", "deny ask ask allow"],
  ["a write of a git hook", write("/srv/app/.git/hooks/x"), "file_write(**/.git/**)", "deny ask ask allow"],
  ["a read-only command", run("df -h"), "execute_command(df *)", "allow allow allow allow"],
  ["another command", run("make"), "execute_command(make *)", "deny ask ask allow"],
  [
    "a web tool",
    { tool: "web_fetch", accesses: [{ kind: "web", target: "https://a.example/" }] },
    "web_fetch",
    "deny ask ask allow",
  ],
];

/** What a rule or the gate says, for a caller who skips them and for one whom they bind. `null`: the mode decides. */
const RULES = [
  ["no rule", () => ({}), null, "ask/gate"],
  ["no rule, strict", () => ({ gate: "strict" }), null, "deny/gate"],
  ["no rule, bypass", () => ({ gate: "bypass" }), null, null],
  ["an allow rule, strict", (rule) => ({ gate: "strict", allow: [rule] }), "allow/rule", "allow/rule"],
  ["an ask rule", (rule) => ({ gate: "bypass", ask: [rule] }), null, "ask/rule"],
  ["a deny rule", (rule) => ({ gate: "bypass", deny: [rule] }), null, "deny/rule"],
  ["ask and allow", (rule) => ({ allow: [rule], ask: [rule] }), "allow/rule", "ask/rule"],
  [
    "deny, ask and allow",
    (rule) => ({ allow: [rule], ask: [rule], deny: [rule] }),
    "allow/rule",
    "deny/rule",
  ],
];

describe.for([
  ["local", "bypass", false],
  ["owner", "bypass", false],
  ["local", "enforce", true],
  ["owner", "enforce", true],
  ["admin", "bypass", true],
  ["other", "bypass", true],
])("as %s, with self: %s", ([as, self, bound]) => {
  test.for(KINDS)("%s, under each rule and in each mode", ([, call, rule, table]) => {
    for (const [name, setting, ifSkipped, ifBound] of RULES) {
      const expected = table
        .split(" ")
        .map((byMode) => (byMode !== "deny" && (bound ? ifBound : ifSkipped)) || `${byMode}/mode`);
      expect(inEachMode(call, { as, self, ...setting(rule) }), name).toEqual(expected);
    }
  });
});

test("a card from a rule or the gate is for an approver, and one from the mode is not", () => {
  const forApprover = (setting) => judge(run("make"), { as: "other", ...setting }).forApprover;
  expect([{}, { ask: ["execute_command"] }, { gate: "bypass" }].map(forApprover)).toEqual([
    true,
    true,
    undefined,
  ]);
});

test.for([
  read("/root/.ssh/id_ed25519"),
  write("/srv/app/.ssh/authorized_keys"),
  read("/home/ops/.gnupg"),
  read("/etc/shadow"),
  read("/proc/1/environ"),
  write("/dev/nvme0n1p1"),
  write("/srv/farhand/permissions.yaml"),
  read("/srv/farhand/files/other/out.log"),
  write("/srv/farhand/files/own/out.log"),
  write("/srv/app/node_modules/farhand/index.js"),
  read("/srv/app/key", "/root/.ssh/linked-key"),
])("the floor denies $tool of $accesses.0.named to the local user in auto, whatever the rules", (call) => {
  expect(verdict(call, { as: "local", mode: "auto", allow: ["read_file", "file_write"] })).toBe("deny/floor");
});

test("a session may read its own saved output, and a call that touches nothing needs no rule", () => {
  for (const call of [read("/srv/farhand/files/own/out.log"), { tool: "time", accesses: [] }]) {
    expect(judge(call, { as: "other", gate: "strict" }).decision).toBe("allow");
  }
});

test.for([
  ["remote work is off", run("df"), { remote: { enabled: false } }, /farhand remote enable/],
  ["the directory is outside the roots", run("df"), { directory: "/srv2" }, /outside remote.roots \(\/srv\)/],
  ["the directory is not trusted", run("df"), { remote: { trusted: ["/srv/other"] } }, /farhand trust/],
  ["a read is outside the roots", read("/etc/hosts"), { allow: ["read_file"] }, /remote.read_roots/],
  [
    "a write is under read_roots",
    write("/var/log/a"),
    { mode: "auto" },
    /web-1 refused to write \/var\/log\/a/,
  ],
])("when %s, the owner is denied and the local user is not", ([, call, setting, advice]) => {
  expect(judge(call, setting)).toEqual({
    decision: "deny",
    source: "limits",
    reason: expect.stringMatching(advice),
  });
  expect(judge(call, { ...setting, as: "local" }).decision).toBe("allow");
});

test.for(["owner", "local"])("rules that don't parse stop the work of the %s, with their line", (as) => {
  expect(judge(run("df"), { as, loadError: "permissions.yaml:3: oops" })).toMatchObject({
    decision: "deny",
    reason: expect.stringContaining("permissions.yaml:3"),
  });
});

test("max_mode lowers a remote caller's mode, and not the local user's", () => {
  const setting = { mode: "auto", remote: { maxMode: "edit" } };
  expect(["owner", "local"].map((as) => judge(run("make"), { ...setting, as }).decision)).toEqual([
    "ask",
    "allow",
  ]);
});

test("a broad allow rule does not reach .env, and a teammate can't answer that card", () => {
  for (const rule of ["reads", "read_file(/srv/**)"]) {
    expect(judge(read("/srv/app/.env"), { as: "other", allow: [rule] })).toMatchObject({
      decision: "ask",
      forApprover: true,
    });
  }
});

test.for([
  ["/var/log/*", "/var/log/a", true],
  ["/var/log/*", "/var/log/nginx/a", false],
  ["/var/log/**", "/var/log", true],
  ["/var/log", "/var/log/a", true],
  ["/var/log/", "/var/log/.hidden/new\nline", true],
  ["/var/log/**", "/var/logs/a", false],
  ["secrets", "/srv/app/secrets/deep/key", true],
  ["secrets/", "/srv/app/secrets/key", true],
  ["/srv/*/secrets", "/srv/app/secrets/key", true],
  ["/srv/*/secrets", "/srv/app/secrets-2/key", false],
  ["**/*.{pem,key}", "/srv/a/b.key", true],
  ["*.pem", "/srv/other/deep/b.pem", true],
  ["~/notes/*", "/home/ops/notes/a", true],
  ["/srv/app/out/**", "/opt/elsewhere/a", true],
  ["/srv/*/a (1).txt", "/srv/app/a (1).txt", true],
])("deny read_file(%s) on %j: %s", ([pattern, path, denied]) => {
  const setting = { as: "local", self: "enforce", gate: "bypass", deny: [`read_file(${pattern})`] };
  expect(verdict({ ...read(path), tool: "grep" }, setting)).toBe(denied ? "deny/rule" : "allow/mode");
});

test("an allow rule follows no link out of what it names, and a deny rule is not dodged by one", () => {
  const linked = read("/srv/private/a", "/srv/app/link");
  expect(verdict(linked, { as: "other", allow: ["read_file(/srv/app/**)"] })).toBe("ask/gate");
  for (const rule of ["read_file(/srv/private/**)", "read_file(/srv/app/link)"]) {
    expect(verdict(linked, { as: "other", deny: [rule] })).toBe("deny/rule");
  }
});

test("rules on calls to other machines bind even the local user, host by host", () => {
  const exec = (host) => ({ tool: "connect", accesses: [{ kind: "dispatch", operation: "exec", host }] });
  const ask = (...hosts) => ({
    tool: "ask_agents",
    accesses: hosts.map((host) => ({ kind: "dispatch", host })),
  });
  const setting = { as: "local", mode: "plan", deny: ["connect(exec:prod-*)"], allow: ["ask_agent(dev-*)"] };
  expect([exec("PROD-1"), exec("dev-1")].map((call) => verdict(call, setting))).toEqual([
    "deny/rule",
    "allow/mode",
  ]);
  const strict = { ...setting, gate: "strict" };
  expect([ask("dev-1"), ask("dev-1", "db")].map((call) => verdict(call, strict))).toEqual([
    "allow/rule",
    "deny/gate",
  ]);
});

const system = { remote: { scope: "system" } };

test.for([
  ["a public file", read("/etc/nginx/nginx.conf"), {}, "allow/mode"],
  ["a private file", read("/etc/private.conf"), {}, "ask/limits"],
  ["a private file, in auto", read("/etc/private.conf"), { mode: "auto" }, "ask/limits"],
  ["a public file in a home", read("/home/ann/notes"), {}, "ask/limits"],
  ["the sizes in a home", run("du -sh /home/ann /etc/private"), {}, "allow/mode"],
  ["a write", write("/etc/nginx/nginx.conf"), { mode: "auto" }, "ask/limits"],
  ["a write in plan mode", write("/etc/nginx/nginx.conf"), { mode: "plan" }, "deny/mode"],
  ["a redirect", run("echo a > /etc/motd"), {}, "ask/limits"],
  ["a closed file", read("/etc/shadow"), {}, "deny/floor"],
  [
    "a teammate's read, under strict",
    read("/etc/private.conf"),
    { as: "other", gate: "strict" },
    "deny/gate",
  ],
  [
    "a private file, with the rule reads",
    read("/etc/private.conf"),
    { allow: ["reads", "read_file(**)"] },
    "ask/limits",
  ],
  [
    "a private file that a rule names",
    read("/etc/private.conf"),
    { allow: ["read_file(/etc/*.conf)"] },
    "allow/rule",
  ],
])("with the whole system in scope: %s", ([, call, setting, expected]) => {
  expect(verdict(call, { ...system, ...setting })).toBe(expected);
  if (expected.startsWith("ask")) expect(judge(call, { ...system, ...setting }).forApprover).toBe(true);
});

const inHome = { directory: "/home/ops", remote: { roots: ["/home/ops"] } };

test.for(
  `.pgpass .aws/credentials .netrc .git-credentials .kube/config .docker/config.json .bash_history .psql_history
   .local/share/fish/fish_history app/prod.env tls/privkey.pem tls/site-key.pem tls/site.key backup/id_ed25519`.split(
    /\s+/,
  ),
)("reading %s asks, short of auto", (name) => {
  expect(verdict(read(`/home/ops/${name}`), inHome)).toBe("ask/mode");
  expect(verdict(run(`cat ${name}`), inHome)).toBe("ask/mode");
  expect(verdict(read(`/home/ops/${name}`), { ...inHome, mode: "auto" })).toBe("allow/mode");
});

test.for(
  ".bashrc .aws/config tls/fullchain.pem tls/monkey.pem id_ed25519.pub src/keys.ts history.md".split(" "),
)("reading %s needs no card", (name) =>
  expect(verdict(read(`/home/ops/${name}`), inHome)).toBe("allow/mode"),
);

test.for(
  `.bashrc .gitconfig .local/bin/x .config/systemd/user/farhand.service bin/df AGENTS.md app/CLAUDE.md app/.git/config
   app/.envrc app/.husky/pre-commit app/.github/workflows/ci.yml`.split(/\s+/),
)("writing %s asks, since it later runs or instructs by itself", (name) => {
  expect(verdict(write(`/home/ops/${name}`), inHome)).toBe("ask/mode");
  expect(verdict(run(`echo a > ${name}`), { ...inHome, allow: ["file_write"] })).toBe("ask/mode");
});

test.for(["notes.md", "app/.gitignore", "app/bin/run"])("writing %s needs no card", (name) => {
  expect(verdict(write(`/home/ops/${name}`), inHome)).toBe("allow/mode");
});

test("a closed folder is closed under any spelling", () => {
  expect(verdict(write("/srv/FarHand/new.yaml"), { mode: "auto" })).toBe("deny/floor");
});

test.each([write("/srv/app/huge"), run("sort huge > huge"), run("echo more >> huge")])(
  "a write that /undo could not take back asks short of auto, unless a rule names the file: %j",
  (call) => {
    const decisions = (allow) => MODES.map((mode) => judge(call, { mode, allow }).decision).join(" ");
    expect(decisions([])).toBe("deny ask ask allow");
    expect(decisions(["file_write(**)"])).toBe("deny ask ask allow");
    expect(decisions(["file_write(huge)"])).toBe("deny allow allow allow");
  },
);

test.for([
  ["/srv/app/.env", "read_file(/srv/app/.env)", false],
  ["/home/ann/notes", "read_file(/home/**)", false],
  ["/var/log/syslog", "read_file(/var/log/**)", true],
])("for unattended work that reads %s, the ordinary rule %s is enough: %s", ([path, rule, isEnough]) => {
  for (const gate of ["default", "strict"]) {
    const setting = { as: "other", mode: "plan", gate, allow: [rule], remote: { scope: "system" } };
    expect(judge(read(path), setting).decision).toBe("allow");
    expect(judge(read(path), { ...setting, unattended: true }).decision === "allow").toBe(isEnough);
  }
});
