import type { ToolContext } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { absolutePath } from "../../config/paths.ts";
import { mayComeUpon } from "../../policy/decide/path.ts";
import { effectiveMode } from "../../policy/limits.ts";
import { isUnder } from "../../policy/paths.ts";
import { CardEnd } from "../../protocol/cards.ts";
import type { ThisMachine } from "../machine.ts";
import type { ActiveSession } from "../sessions/active-sessions.ts";
import type { Judgement } from "./judge.ts";
import { launchFor } from "./launch.ts";

export interface TurnScope {
  machine: ThisMachine;
  session: ActiveSession;
  signal: AbortSignal;
}

/** Hands a tool only what was judged. `consent` is the answer that let the call through, if it needed one. */
export function contextFor(
  id: string,
  judged: Judgement,
  scope: TurnScope,
  consent?: CardEnd,
): Omit<ToolContext, "permit"> {
  const { call, situation, policy } = judged;
  const { machine, session, signal } = scope;
  const mode = effectiveMode(situation.mode, situation.role, policy);
  const { directory, ownFiles, role } = situation;
  const files = call.accesses.filter((access) => "path" in access);
  const names = files.every((file) => file.names);
  // An approval to search a directory covers what merely lacks a rule in it.
  const passed = (path: string) => ({
    files,
    approved: consent?.approver === true,
    vouched: consent !== undefined && files.some((file) => isUnder(path, file.path)),
  });
  return {
    signal,
    session: session.row.id,
    directory,
    outputDirectory: ownFiles,
    launch: launchFor(judged, consent),
    masker: machine.masker,
    emit: (text) => session.log.stream({ item: id, kind: "output", text }),

    resolve(path) {
      const file = files.find(({ named }) => named === absolutePath(path, directory));
      if (file) return file.path;
      throw new FarhandError("internal", `The tool did not declare that it would touch ${path}.`);
    },

    mayRead: (path) =>
      mayComeUpon(call.tool, { kind: "read", path, named: path, names }, passed(path), situation, policy),

    mode,
    nest: (remote) => void session.log.append([{ type: "nested", call: id, remote }]),

    async raise(card) {
      if (card.kind === "plan" && mode !== "plan") {
        throw new FarhandError(
          "invalid",
          "The session is not in plan mode, so there is no plan to approve. Go ahead.",
        );
      }
      const modes = (["edit", "manual"] as const).filter(
        (choice) => effectiveMode(choice, role, policy) === choice,
      );
      const timeout = machine.config().remote.approval_timeout;
      const whole =
        card.kind === "plan" ? { ...card, modes } : card.kind === "password" ? { ...card, timeout } : card;
      const end = await session.cards.raise({ ...whole, call: id }, signal);
      signal.throwIfAborted();
      return end;
    },

    relay(card) {
      const shown = randomId();
      // It fails only with its turn, and the machine that raised it holds the truth.
      session.cards.raise({ kind: "relayed", ...card, call: id }, signal, shown).catch(() => undefined);
      return (end) => session.cards.settle(shown, CardEnd.parse(end));
    },
  };
}
