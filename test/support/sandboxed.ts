import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { randomId } from "../../src/base/ids.ts";
import { openChat, startFleet } from "./fleet.ts";
import { needSandbox } from "./programs.ts";

export const ACCOUNTS = [
  ["this account", {}],
  ["an ordinary user", { uid: 65_534, gid: 65_534 }],
];

/** A machine with its sandbox on, and a chat there. */
export async function startSandboxed(context, { account = {}, config = {}, env = {} } = {}) {
  await needSandbox(context);
  if (account.uid) {
    context.skip(process.getuid() !== 0, "this account is an ordinary user already");
    const { status } = spawnSync(process.execPath, [inject("farhand"), "--version"], account);
    context.skip(status !== 0, "an ordinary user can't reach this checkout");
  }
  const fleet = await startFleet({ account, env, config });
  const { hub, machine, model } = fleet;
  const chat = await openChat(await hub.connect(), machine);
  return {
    ...fleet,
    chat,
    ...turnsIn(chat, model),
    has: (name) => existsSync(join(machine.work, name)),
    read: (name) => readFileSync(join(machine.work, name), "utf8"),
  };
}

/** `connection` answers the cards that other machines raise. */
export function turnsIn(chat, model, connection = undefined) {
  /**
   * Has the agent make these calls, one step each, and gives their results, each with the cards that it raised.
   * A string is a command. Every card gets the same answer.
   */
  async function turn(calls, answer) {
    const [turns, earlier] = [chat.items("done").length, chat.items("tool").length];
    for (const call of calls)
      model.call(...(Array.isArray(call) ? call : ["execute_command", { command: call }]));
    model.reply("done");
    await chat.send("go");
    const answered = new Set();
    async function isOver() {
      for (const card of chat.items("card").filter(({ id, end }) => !end && !answered.has(id))) {
        answered.add(card.id);
        if (card.kind !== "relayed") await chat.answer(card, answer);
        else
          await connection.call("card.answer", {
            id: randomId(),
            session: card.from,
            card: card.card.id,
            answer,
          });
      }
      return chat.items("done").length > turns;
    }
    await expect.poll(isOver, { interval: 10, timeout: 170_000 }).toBe(true);
    const cardsOf = ({ id }) => chat.items("card").filter(({ call }) => call === id);
    return chat
      .items("tool")
      .slice(earlier)
      .map((result) => ({ ...result, cards: cardsOf(result) }));
  }
  return {
    denying: (...calls) => turn(calls, "deny"),
    allowing: (...calls) => turn(calls, "allow"),
    alwaysAllowing: (...calls) => turn(calls, "always"),
  };
}

/** A server that counts its connections, and answers each as a web server would. */
export async function listen(...where) {
  const seen = { connections: 0 };
  const server = createServer((socket) => {
    seen.connections++;
    socket.on("error", () => undefined).end("HTTP/1.0 200 OK\r\n\r\nhealthy\n");
    socket.resume();
  });
  await once(server.listen(...where), "listening");
  onTestFinished(() => void server.close());
  return Object.assign(seen, { port: server.address().port });
}

/** A process of this account for commands to look at. Its arguments are like no other's. */
export function startBystander(options) {
  const seconds = `600.${process.pid}${options.uid ?? ""}`;
  const child = spawn("sleep", [seconds], {
    env: { PATH: process.env.PATH, MARK: "made-up-secret" },
    ...options,
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return { pid: child.pid, seconds };
}
