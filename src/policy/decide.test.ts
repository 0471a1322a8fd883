import { expect, test } from "vitest";
import { decide } from "./decide.ts";

const read = (path, named = path) => ({ kind: "read", path, named });
const write = (path, named = path) => ({ kind: "write", path, named });
const command = { kind: "command", command: "ls" };

function judge(accesses, { remote = {}, policy = {}, ...situation } = {}) {
  return decide(
    [accesses].flat(),
    { role: "owner", mode: "auto", directory: "/srv/app", ownFiles: "/srv/farhand/files/own", ...situation },
    {
      hostname: "web-1",
      closedFolders: ["/srv/farhand"],
      sandboxRequired: false,
      remote: { enabled: true, roots: ["/srv"], readRoots: ["/var/log"], maxMode: "auto", ...remote },
      ...policy,
    },
  );
}

test.for([
  ["a read", read("/srv/app/a"), "allow allow allow allow"],
  ["a read under read_roots", read("/var/log/syslog"), "allow allow allow allow"],
  ["a write in the directory", write("/srv/app/a"), "deny ask allow allow"],
  ["a write elsewhere", write("/srv/app-2/a"), "deny ask ask allow"],
  ["a command", command, "deny ask ask allow"],
  ["reading .env.local", read("/srv/app/.env.local"), "ask ask ask allow"],
  ["reading .env through a link", read("/srv/app/.env", "/srv/app/notes"), "ask ask ask allow"],
  ["reading .env.example", read("/srv/app/.env.example"), "allow allow allow allow"],
  ["writing a git hook", write("/srv/app/.git/hooks/pre-commit"), "deny ask ask allow"],
  ["writing .gitignore", write("/srv/app/.gitignore"), "deny ask allow allow"],
  ["a call that touches nothing", [], "allow allow allow allow"],
])("%s, in plan, manual, edit and auto", ([, access, expected]) => {
  expect(["plan", "manual", "edit", "auto"].map((mode) => judge(access, { mode }).decision).join(" ")).toBe(
    expected,
  );
});

test.for([
  read("/root/.ssh/id_ed25519"),
  write("/srv/app/.ssh/authorized_keys"),
  read("/home/ops/.gnupg"),
  read("/etc/shadow"),
  read("/proc/1/environ"),
  write("/srv/farhand/config.yaml"),
  read("/srv/farhand/files/other/out.log"),
  write("/srv/farhand/files/own/out.log"),
  read("/srv/app/key", "/root/.ssh/linked-key"),
])("the floor denies even the local user a $kind of $named", (access) => {
  expect(judge(access, { role: "local" })).toMatchObject({ decision: "deny", source: "floor" });
});

test("a session may read its own saved output", () => {
  expect(judge(read("/srv/farhand/files/own/out.log")).decision).toBe("allow");
});

test.for([
  ["remote work is off", command, { remote: { enabled: false } }, /farhand remote enable/],
  ["the directory is outside the roots", [], { directory: "/srv2" }, /outside remote.roots \(\/srv\)/],
  ["the directory is not trusted", [], { remote: { trusted: ["/srv/other"] } }, /farhand trust/],
  ["a read is outside the roots", read("/etc/hosts"), {}, /remote.read_roots/],
  ["a write is under read_roots", write("/var/log/a"), {}, /web-1 refused to write \/var\/log\/a/],
])("when %s, the owner is denied and the local user is not", ([, access, setting, advice]) => {
  expect(judge(access, setting)).toEqual({
    decision: "deny",
    source: "limits",
    reason: expect.stringMatching(advice),
  });
  expect(judge(access, { ...setting, role: "local" }).decision).toBe("allow");
});

test("only the owner may call from elsewhere", () => {
  expect(judge(read("/srv/app/a"), { role: "other" })).toMatchObject({ decision: "deny", source: "limits" });
});

test("max_mode lowers a remote caller's mode, and not the local user's", () => {
  expect(judge(command, { remote: { maxMode: "edit" } }).decision).toBe("ask");
  expect(judge(command, { remote: { maxMode: "edit" }, role: "local" }).decision).toBe("allow");
});

test("a machine that requires a sandbox runs no command without one", () => {
  expect(judge(command, { policy: { sandboxRequired: true } }).decision).toBe("deny");
});

test("of all that a call touches, the strictest answer wins", () => {
  expect(judge([read("/srv/app/a"), command, read("/etc/shadow")], { mode: "plan" }).source).toBe("floor");
});
