import type { Launch, ToolContext } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { randomId } from "../../base/ids.ts";
import { absolutePath } from "../../config/paths.ts";
import { askpassEnvironment } from "../../platform/processes/sudo.ts";
import { SYSTEM_FOLDERS } from "../../platform/sandbox/sandbox.ts";
import { mayOpenUnnamed } from "../../policy/decide/path.ts";
import { effectiveMode } from "../../policy/limits.ts";
import { isUnder } from "../../policy/paths.ts";
import type { Policy, Situation } from "../../policy/types.ts";
import { CardEnd } from "../../protocol/cards.ts";
import type { Place } from "../auth/principal.ts";
import type { ThisMachine } from "../machine/machine.ts";
import type { ActiveSession } from "../sessions/active-sessions.ts";
import type { RunningTurn } from "../sessions/turn-queue.ts";
import type { Judgement } from "./judge.ts";
import { packRules } from "./sandbox-rules.ts";

/** Software that is installed beside the system's own. */
const ADDED_SOFTWARE = ["/opt", "/snap", "/nix/store"];

/** The turn that a gate serves. */
export interface TurnScope extends RunningTurn {
  /** The machine as the acting principal may use it. */
  machine: ThisMachine;
  session: ActiveSession;
  /** Where and in what mode it works at this moment. */
  place(): Place;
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
  const { turns } = session;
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
  const launch = launchFor(judged, consent);
  if (launch?.confinement === "none" && !situation.unattended)
    launch.environment = askpassEnvironment(machine.paths, { session: session.row.id, call: id });
  return {
    signal,
    session: session.row.id,
    directory,
    outputDirectory: ownFiles,
    launch,
    origin: {
      call: id,
      person: scope.principal().person,
      leases: [...turns.leases],
      timeLeft: () => turns.timeLeft,
    },
    masker: machine.masker,
    wait: (ms, ended) => session.deadlines.wait(ms, ended),
    emit: (text) => session.log.stream({ item: id, kind: "output", text }),

    resolve(path) {
      const file = files.find(({ named }) => named === absolutePath(path, directory));
      if (file) return file.path;
      throw new FarhandError("internal", `The tool did not declare that it would touch ${path}.`);
    },

    mayRead: (path) =>
      mayOpenUnnamed(call.tool, { kind: "read", path, named: path, names }, passed(path), situation, policy),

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
      // Showing the card fails only when its turn does, and the machine that raised it still has it.
      session.cards.raise({ kind: "relayed", ...card, call: id }, signal, shown).catch(() => undefined);
      return (end) => session.cards.settle(shown, CardEnd.parse(end));
    },
  };
}

/** How a command that has passed the gate is started. */
function launchFor(judged: Judgement, consent?: CardEnd): Launch | undefined {
  const { situation, policy } = judged;
  const { run } = judged.decision;
  if (!run) return undefined;
  const confinement = consent?.approver ? run.approved : run.confinement;
  const readOnly = run.readOnly || confinement === "read-only";
  if (confinement === "none") {
    // Whoever vouched for `df` meant the system's, not one that the agent has put on the PATH.
    const hasAllRights = consent?.approver || (situation.role === "local" && situation.mode === "auto");
    const excludedRoots = hasAllRights ? [] : [situation.directory, ...policy.remote.roots];
    return { confinement, readOnly, excludedRoots };
  }
  const working = confinement === "roots" && !run.narrow;
  const rules = packRules({
    situation,
    policy,
    systemFolders: SYSTEM_FOLDERS,
    files: run.files,
    approved: consent?.approver === true,
    writesInRoots: working,
  });
  const sandbox = { working, rules, programFolders: programFolders(situation, policy) };
  return { confinement, readOnly, excludedRoots: [], sandbox };
}

/** The program folders of the sandbox that a turn's first command is likely to need. Undefined: it will need none. */
export function likelySandbox(machine: ThisMachine, situation: Situation): string[] | undefined {
  const policy = machine.policy();
  const unused = policy.sandbox !== "working" || (situation.role === "local" && situation.mode === "auto");
  return unused ? undefined : programFolders(situation, policy);
}

/** Where a confined command may run programs from. Its caller must be able to read there, since a program can show itself. */
function programFolders({ role }: Situation, { remote }: Policy): string[] {
  if (role === "local") return ["/"];
  const added = remote.scope === "system" ? ADDED_SOFTWARE : [];
  return [...SYSTEM_FOLDERS, ...added, ...remote.roots, ...remote.readRoots];
}
