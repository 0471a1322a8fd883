import { existsSync } from "node:fs";
import type { Origin, ToolContext } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import type { Holding } from "../../keeper/messages.ts";
import { confinedEnvironment } from "../../platform/processes/environment.ts";
import type { SandboxIncident } from "../../platform/processes/shell.ts";
import type { Confinement, Refusal } from "../../protocol/policy.ts";
import { notFound } from "../../tools/files/path.ts";
import type { KeptProcess, Note } from "./process.ts";
import type { Processes } from "./processes.ts";

// What a chat's job and a `connect exec` have in common.

const TITLE_LENGTH = 1_000;
/** How often the keeper is told what is left of a deadline, which stands still while a card is open. */
const DEADLINE_MS = 1_000;
/** How many refusals a result names, and at what length. */
const MAX_NAMED = 8;
const MAX_NAME_LENGTH = 200;

export const KEEPER_KILLED =
  "Outcome unknown: the process that kept this command running was killed. Check what it did before running it again.";

export interface CommandNote extends Note {
  kind: "exec" | "job";
  session: string;
  /** The tool call that waits for it. Absent: that call has returned, and left it running. */
  call?: string;
  confinement: Confinement;
  /** Present until its end is in the audit log. */
  audited?: Origin["audited"];
}

export interface CommandHost {
  processes: Processes;
  /** What a command runs with, given the roots under which no program may be looked up. */
  environment(excludedRoots?: readonly string[]): NodeJS.ProcessEnv;
}

/** Starts a command as the gate has let it start. */
export async function startCommand<Details extends CommandNote>(
  { processes, environment }: CommandHost,
  command: string,
  { session, directory, mayRead, launch, masker, origin }: ToolContext,
  { apart = false, input = false, holding }: { apart?: boolean; input?: boolean; holding: Holding },
  details: Omit<Details, keyof CommandNote> & Pick<Details, "kind">,
): Promise<KeptProcess<Details>> {
  if (!launch) throw new FarhandError("internal", "The tool did not declare that it would run a command.");
  if (!existsSync(directory)) {
    const { message } = notFound("directory", directory, mayRead);
    throw new FarhandError(
      "not_found",
      `${message} Commands start there; writing a file in it makes it again.`,
    );
  }
  const { sandbox, confinement, excludedRoots } = launch;
  const own = { ...environment(excludedRoots), ...launch.environment, PWD: directory };
  const { call, person, leases, timeLeft, audited } = origin;
  const title = masker.maskCommand(command).slice(0, TITLE_LENGTH).toWellFormed();
  const note: Omit<CommandNote, "started" | "kind"> = {
    title,
    person,
    session,
    leases,
    call,
    confinement,
    audited,
  };
  const process = await processes.start<Details>(
    {
      type: "command",
      command,
      directory,
      environment: sandbox ? confinedEnvironment(own) : own,
      apart,
      input,
      sandbox,
    },
    holding,
    { ...note, ...details } as Omit<Details, "started">,
    timeLeft,
  );
  setTimeout(shareDeadline, DEADLINE_MS, process, timeLeft).unref();
  return process;
}

/** Keeps the keeper up to date with the deadline of a command's turn, for as long as its call waits. */
export function shareDeadline(process: KeptProcess<CommandNote>, timeLeft: () => number | undefined): void {
  const ms = process.hasExited || process.note.call === undefined ? undefined : timeLeft();
  if (ms === undefined) return;
  process.setDeadline(ms);
  setTimeout(shareDeadline, DEADLINE_MS, process, timeLeft).unref();
}

/** Whether the sandbox ended the command, in which case its exit status means nothing. */
export function wasCutShort({ state }: KeptProcess): boolean {
  return state.incidents.some(({ type }) => type === "stopped" || type === "lost");
}

/** The action at which the sandbox stopped the command, if it had changed nothing by then. */
export function stoppedAt({ state }: KeptProcess): Refusal | undefined {
  const stopped = state.incidents.find((incident) => incident.type === "stopped");
  return stopped?.changed ? undefined : stopped?.refusal;
}

/** Says how a sandboxed command's result may differ from the true one. Undefined: it doesn't. */
export function describeIncidents(incidents: readonly SandboxIncident[]): string | undefined {
  const unopened = incidents.flatMap((found) => (found.type === "unopened" ? found.path : []));
  const refused = incidents.flatMap((found) => (found.type === "refused" ? found.refusal.action : []));
  const sentences = [
    ...incidents.map((found) => {
      if (found.type === "lost") return `Cut short: the sandbox failed (${found.why}).`;
      return (
        found.type === "stopped" &&
        `Cut short: the sandbox stopped it when it tried to ${found.refusal.action}.`
      );
    }),
    refused.length > 0 && `The sandbox did not let it ${firstFew(refused, "; ")}, and it went on without.`,
    unopened.length > 0 &&
      `The sandbox did not let it open ${firstFew(unopened, ", ")}, so this may be incomplete. ` +
        "Naming such a file in a plain command like cat asks for approval, or says why it is closed.",
  ];
  return sentences.filter(Boolean).join(" ") || undefined;
}

function firstFew(names: string[], separator: string): string {
  const shown = names.slice(0, MAX_NAMED).map((name) => name.slice(0, MAX_NAME_LENGTH));
  return shown.join(separator) + (names.length > MAX_NAMED ? " and more" : "");
}
