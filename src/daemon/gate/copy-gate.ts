import type { Side } from "../../client/node/copy/side.ts";
import { absolutePath } from "../../config/paths.ts";
import { entriesBefore } from "../audit/entries.ts";
import type { Principal } from "../auth/principal.ts";
import { locatePath } from "./judge.ts";
import type { PathGate } from "./path-gate.ts";

/** More entries than a stream's window can hold files, and so than a lost stream can have been ahead by. */
const SCANNED_ENTRIES = 15_000;

interface Purpose {
  /** The name under which the audit log has it. */
  tool: string;
  /** The copy's id. */
  copy?: string;
  /** The decisions that need no entry in the audit log. */
  recorded?(decision: string, path: string): boolean;
}

/** The machine's end of a copy, where each path is judged as one that the caller has named. */
export function judgedSide(gate: PathGate, { tool, copy, recorded }: Purpose): Side {
  const { directory } = gate.situation;
  const hostname = gate.machine.hostname();
  const noCard = `A copy can't wait for an approval. Ask an approver of ${hostname} to copy it, or to allow it with "farhand permissions allow" there.`;
  const locate = (action: "read" | "list" | "write", path: string) => ({
    ...locatePath(action === "write" ? "write" : "read", path, directory),
    names: action === "list",
  });
  return {
    resolve: (given) => absolutePath(given, directory),
    label: (path) => `${hostname}:${path}`,
    mayLook: (path) => gate.wouldPass(locate("list", path)) || gate.wouldPass(locate("write", path)),
    admit(action, path) {
      const access = locate(action, path);
      // A copy can take long, and a rule that is written meanwhile holds for the rest of it.
      gate.forgetPolicy();
      gate.pass(tool, access, {
        copy,
        isRecorded: (decision) => recorded?.(decision, access.path),
        explain: (reason) => `${hostname} refused to ${access.kind} ${path}. ${reason} ${noCard}`,
      });
      return access.path;
    },
  };
}

/** What earlier streams of a copy have had audited. The log itself is asked, since it outlasts the daemon. */
export function recordedBy(
  copy: string,
  tool: string,
  { person }: Principal,
  folder: string,
): Purpose["recorded"] {
  const recorded = new Set<string>();
  let scanned = 0;
  for (const entry of entriesBefore(folder, Number.POSITIVE_INFINITY)) {
    if (++scanned > SCANNED_ENTRIES) break;
    if (entry.copy === copy && entry.tool === tool && entry.user_id === person.id)
      recorded.add(`${entry.decision} ${entry.path}`);
  }
  // Each entry excuses one repeat in a stream.
  return (decision, path) => recorded.delete(`${decision} ${path}`);
}
