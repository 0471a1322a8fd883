import { describe, expect, test } from "vitest";
import { judge, read, run, verdict, write } from "../../test/support/policy.ts";
import { MODES } from "../protocol/modes.ts";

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
  ["the rules don't parse", run("df"), { mistake: "permissions.yaml:3: oops" }, /permissions.yaml:3/],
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
