import { expect, test } from "vitest";
import { writeSetting } from "../../src/hub/store/settings.ts";
import { GRANT_HEADER, ROUTES } from "../../src/protocol/http.ts";
import { MACHINE_METHODS } from "../../src/protocol/machine-methods.ts";
import { HUB_METHODS } from "../../src/protocol/methods.ts";
import { RUN_METHODS } from "../../src/protocol/runs.ts";
import { anOffer } from "../support/streams.ts";
import { playMachine, startLocalHub } from "./local-hub.ts";

/* Every method in the table is called on a real hub, and what the hub does is compared with the method's rule. */

// These two remove what the others need, so they go last.
const { "chats.delete": deleteChat, "machines.remove": removeMachine, ...others } = HUB_METHODS;
const METHODS = {
  ...MACHINE_METHODS,
  ...others,
  "chats.delete": deleteChat,
  "machines.remove": removeMachine,
};
const ABOUT_A_CHAT = namesWhere((_rule, name) => "session" in METHODS[name].params.shape);
/** Their handlers refuse everyone but the machine's owner, or the chat's. */
const OWNERS_ONLY = ["machines.update", "machines.replace", "machines.remove", "chats.share"];

function namesWhere(holds) {
  return Object.keys(METHODS).filter((name) => holds(METHODS[name].access, name));
}

/** Valid parameters, since a refusal of bad ones would prove nothing. */
function paramsFor(name, machine, session) {
  const values = {
    ...{ machine: machine.id, session, kind: "direct", id: "i", turn: "t", card: "c", answer: "allow" },
    ...{ text: "hi", title: "t", query: "", password: "p", shared: true, access: "watch", list: "alpha" },
    ...{
      command: "ls",
      host: "db",
      port: 1,
      after: name === "terminal.attach" ? "" : 0,
      offset: 0,
      seq: 1,
      number: 1,
    },
    ...{ upload: { id: "0123456789abcdef", name: "a", bytes: 0 } },
    ...{ stream: anOffer(), path: "a", sources: ["a"], target: "a", names: ["a"] },
    ...{ terminal: "t", client: "w", size: { cols: 80, rows: 24 } },
    ...{ run: "0123abcd", version: 0, plan: { task: { command: "ls" } }, commands: ["ls"] },
    ...(name === "runs.start" && { machines: [crypto.randomUUID()] }),
    ...{ call: "c", pid: 1, prompt: "p" },
    ...(name === "session.send" && { answer: undefined }),
    ...(name.endsWith(".list") && { after: undefined }),
    ...(name === "lists.sum" && { list: "chats" }),
    ...{ held: {}, successor: machine.id },
    ...(name === "audit.calls" && { after: undefined, order: "oldest", limit: 1 }),
    ...(name.startsWith("shell.") && { shell: "s" }),
  };
  return METHODS[name].params.parse(values);
}

/** There is no such run, and no machine replaces itself. Only a call that has been admitted can find that out. */
const failureOnceAdmitted = (name) =>
  (name in RUN_METHODS && "not_found") || (name === "machines.replace" && "invalid");

/** Calls each of these methods, and gives those that were not denied. */
async function admitted(client, machine, session, names = Object.keys(METHODS)) {
  const passed = [];
  for (const name of names) {
    const failure = await client.forward(name, paramsFor(name, machine, session)).then(
      () => void passed.push(name),
      (error) => (error.kind === failureOnceAdmitted(name) ? void passed.push(name) : error),
    );
    expect(failure?.kind ?? "denied", `${name}: ${failure?.message}`).toBe("denied");
  }
  return passed;
}

async function stage() {
  const hub = await startLocalHub();
  const machine = await playMachine(hub);
  return { hub, machine, owner: hub.owner.client };
}

test("the rules that widen or record access are these, and no others", () => {
  const sorted = (holds) => namesWhere(holds).sort().join(" ");
  expect({
    noPermission: sorted(({ permission }, name) => permission === "none" && name in MACHINE_METHODS),
    grant: sorted(({ grant }) => grant),
    watch: sorted(({ guest }) => guest === "watch"),
    drive: sorted(({ guest }) => guest.startsWith("drive")),
    audited: sorted(({ audit }) => audit !== "never"),
    noPassword: sorted(({ needsPassword }) => needsPassword === false),
    unthrottled: sorted(({ throttled }) => throttled === false),
    localOnly: sorted(({ localOnly }) => localOnly),
  }).toEqual({
    noPermission:
      "forward.close jobs.list jobs.stop session.cancel session.delete session.rename session.subscribe session.unsubscribe",
    grant:
      "exec.run machines.list machines.resolve session.cancel session.create session.send session.subscribe session.unsubscribe",
    watch: "chats.read chats.seen chats.share session.subscribe session.unsubscribe",
    drive:
      "card.answer commands.list copy.check copy.read files.search machine.describe session.cancel session.configure session.send upload.put",
    audited:
      "card.answer chats.share copy.read copy.write exec.run forward.open jobs.stop machines.remove machines.replace machines.update runs.retry runs.start session.send shell.open terminal.open",
    noPassword: "machine.unlock",
    unthrottled: "jobs.stop session.cancel",
    localOnly: "audit.editing session.publish session.share sudo.ask",
  });
});

test.for([
  [[], ["none"]],
  [["terminal"], ["none"]],
  [["run"], ["none", "run"]],
  [
    ["run", "terminal"],
    ["none", "run", "terminal"],
  ],
])("a person with the permissions %j can call the methods that need %j", async ([permissions, met]) => {
  const { hub, machine } = await stage();
  const { person, client } = await hub.addPerson("sam", permissions);
  const own = machine.begin(person);
  await machine.mirroredChat();
  expect(await admitted(client, machine, own)).toEqual(
    namesWhere(
      ({ permission }, name) => met.includes(permission) && !/^machines\.(update|remove|replace)/.test(name),
    ),
  );
});

test("with agents off, only the methods that need no permission can be called", async () => {
  const { hub, machine, owner } = await stage();
  await writeSetting(hub.db, "agents", "off");
  expect(await admitted(owner, machine, machine.chat)).toEqual(
    namesWhere(({ permission }) => permission === "none"),
  );
});

test("a command that is typed into a shell needs the terminal permission", async () => {
  const { hub, machine } = await stage();
  const { client } = await hub.addPerson("sam", ["run"]);
  const params = { ...paramsFor("exec.run", machine, machine.chat), shell: "s" };
  await expect(client.forward("exec.run", params)).rejects.toThrow('lacks the "Open a terminal" permission');
});

test("a grant can call the methods that allow one", async () => {
  const { hub, machine, owner } = await stage();
  const other = await playMachine(hub, "beta");
  await owner.forward("session.send", paramsFor("session.send", machine, machine.chat));
  const headers = { [GRANT_HEADER]: machine.calls.find(({ caller }) => caller).caller.grant };
  const onward = await hub.dial(ROUTES.onwardSocket, machine.credential, { headers });
  expect(await admitted(onward, other, other.chat)).toEqual(namesWhere(({ grant }) => grant));
});

test.for([
  ["watch", ["watch", "drive or approve"], ["watch"]],
  ["drive", ["watch", "drive or approve", "drive"], ["watch", "drive or approve", "drive"]],
])("a chat shared to %s lets a guest call the methods marked %j", async ([access, callable, asGuest]) => {
  const { hub, machine, owner } = await stage();
  const { client } = await hub.addPerson("sam", ["run", "terminal"]);
  await owner.call("chats.share", { session: machine.chat, access });
  expect(await admitted(client, machine, machine.chat, ABOUT_A_CHAT)).toEqual(
    ABOUT_A_CHAT.filter(
      (name) => callable.includes(METHODS[name].access.guest) && !OWNERS_ONLY.includes(name),
    ),
  );
  for (const { method, caller } of machine.calls.filter((call) => call.caller))
    expect(caller.guest === true, method).toBe(asGuest.includes(METHODS[method].access.guest));
});

test("a call that is made twice leaves as many audit entries as its rule says", async () => {
  const { hub, machine, owner } = await stage();
  const count = async () => (await hub.db.selectFrom("audit").select("id").execute()).length;
  for (const [name, { access }] of Object.entries(METHODS)) {
    const before = await count();
    const times = name === "machines.remove" ? 1 : 2;
    await admitted(owner, machine, machine.chat, Array(times).fill(name));
    const expected = {
      never: 0,
      once: 1,
      always: times,
      "by handler": failureOnceAdmitted(name) ? 0 : times,
    };
    expect((await count()) - before, name).toBe(expected[access.audit]);
  }
});

test("a machine is given a lease with each audited call, and a grant with each that starts a turn", async () => {
  const { machine, owner } = await stage();
  await admitted(owner, machine, machine.chat, Object.keys(MACHINE_METHODS));
  const carrying = (field) =>
    machine.calls.filter(({ caller }) => caller?.[field]).map(({ method }) => method);
  expect(carrying("lease")).toEqual(namesWhere(({ audit }) => audit === "once" || audit === "always"));
  expect(carrying("grant")).toEqual(["session.send"]);
});
