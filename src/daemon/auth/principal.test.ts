import { expect, test } from "vitest";
import { actingPrincipal, localPrincipal, remotePrincipal, situationOf } from "./principal.ts";

const [ann, bob] = ["ann", "bob"].map((name) => ({ id: name, name, admin: false }));
const workspace = { id: "w", name: "ops" };
const annsMachine = { owner: { id: "ann", name: "ann" }, workspace };
const sharedMachine = { owner: null, workspace };
const via = { id: "m", hostname: "laptop" };

test.for([
  ["the owner is an approver", ann, annsMachine, "owner", true],
  ["a member is no approver", bob, annsMachine, "other", false],
  [
    "an admin is no approver of another person's machine",
    { ...bob, admin: true },
    annsMachine,
    "other",
    false,
  ],
  ["an admin is an approver of a shared machine", { ...bob, admin: true }, sharedMachine, "other", true],
  ["a member is no approver of a shared machine", bob, sharedMachine, "other", false],
  ["an onward call lacks the owner's authority", { ...ann, via }, annsMachine, "other", false],
  ["an onward call lacks an admin's authority", { ...bob, admin: true, via }, sharedMachine, "other", false],
])("%s", ([, identity, enrolment, role, approver]) => {
  expect(remotePrincipal(identity, enrolment)).toMatchObject({ role, approver });
});

test("a local client has full authority, and no lease or workspace", () => {
  const client = {};
  const person = { id: "local", name: "ops" };
  expect(localPrincipal("ops", client)).toEqual({ person, role: "local", approver: true, client });
});

test("a remote principal keeps what the hub said of its call, and has no local client", () => {
  const identity = { ...bob, via, grant: "g", lease: "l", share: "s", guest: true };
  expect(remotePrincipal(identity, annsMachine)).toEqual({
    person: { id: "bob", name: "bob" },
    role: "other",
    approver: false,
    via: "laptop (m)",
    lease: "l",
    share: "s",
    guest: true,
    workspace: "w",
    delegation: { grant: "g" },
  });
});

const owner = remotePrincipal(ann, annsMachine);
const member = (person, grant) => remotePrincipal({ ...person, grant }, sharedMachine);

test("a turn that nobody has joined acts for its starter", () => {
  expect(actingPrincipal(owner, [])).toBe(owner);
});

test("a turn drops to the authority of someone lesser who joins", () => {
  const joiner = member(bob);
  expect(actingPrincipal(owner, [joiner])).toBe(joiner);
});

test("a turn does not rise to the authority of someone greater who joins", () => {
  const starter = member(bob);
  expect(actingPrincipal(starter, [owner])).toBe(starter);
});

test("an equal who joins can't borrow the starter's delegation", () => {
  expect(actingPrincipal(member(ann, "ann's"), [member(bob, "bob's")]).delegation).toEqual({
    grant: "bob's",
  });
});

test("a starter who joins their own turn keeps its first delegation", () => {
  expect(actingPrincipal(member(ann, "first"), [member(ann, "later")]).delegation).toEqual({
    grant: "first",
  });
});

test("a starter who joins with less authority lowers their own turn", () => {
  const onward = remotePrincipal({ ...ann, via }, annsMachine);
  expect(actingPrincipal(owner, [onward])).toBe(onward);
});

test("the policy's situation holds a principal's authority, and nothing else of theirs", () => {
  const place = { mode: "edit", directory: "/srv", ownFiles: "/files" };
  expect(situationOf(member(bob, "secret"), place)).toStrictEqual({
    role: "other",
    approver: false,
    unattended: undefined,
    ...place,
  });
});
