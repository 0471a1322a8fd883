import { expect, test, vi } from "vitest";
import { refusing, stubMachine } from "../../test/client/stub-machine.ts";
import { PasswordUnlocker } from "./passwords.ts";

async function start(preset) {
  const stub = await stubMachine({
    "machine.unlock": ({ password }) => (password === "right" ? {} : refusing("password_required")()),
  });
  return { ...stub, unlocker: new PasswordUnlocker(async () => stub.connection, preset) };
}

test("the person is prompted again, with the reason, until the password is right", async () => {
  const { unlocker, machine } = await start();
  const prompt = vi.fn().mockResolvedValueOnce("wrong").mockResolvedValueOnce("right");
  expect(await unlocker.unlock(machine, prompt)).toBe(true);
  expect(prompt.mock.calls).toEqual([[undefined], ["Refused as password_required."]]);
});

test("a person who gives up sends nothing", async () => {
  const { unlocker, machine, calls } = await start();
  expect([await unlocker.unlock(machine, async () => undefined), calls]).toEqual([false, []]);
});

test("a wrong preset is tried once, so that it can't lock the person out", async () => {
  const { unlocker, machine, calls } = await start("wrong");
  await expect(unlocker.unlock(machine)).rejects.toMatchObject({ kind: "password_required" });
  expect(await unlocker.answerFor(machine)).toEqual({ answer: "dismiss" });
  expect(calls).toHaveLength(1);
});
