import { dirname, join } from "node:path";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { trustedDirectories } from "../../config/trust.ts";
import { isClosed } from "../../policy/floor.ts";
import { callerRefusal, effectiveMode } from "../../policy/limits.ts";
import { isUnderAny } from "../../policy/paths.ts";
import type { DirectoryListing } from "../../protocol/inspection.ts";
import { admitWork } from "../gate/admission.ts";
import { PathGate } from "../gate/path-gate.ts";
import { locatePath } from "../gate/policy.ts";
import type { Caller, DaemonParts } from "../methods.ts";
import { entriesOf } from "../project/list-files.ts";

const MAX_ENTRIES = 300;

/** Each refusal is the one that starting a chat there would meet. */
export function listDirectories(
  { machine, audit }: DaemonParts,
  given: string | undefined,
  caller: Caller,
): DirectoryListing {
  const { role, approver, person } = caller;
  const policy = machine.policy();
  const refused = callerRefusal(role, policy);
  if (refused) throw new FarhandError("denied", refused);
  const { roots } = policy.remote;
  const modes = {
    mode: effectiveMode(machine.config().mode, role, policy),
    max_mode: effectiveMode("auto", role, policy),
  };
  const judged = (path: string) => {
    try {
      admitWork(machine, caller, { directory: path });
      return { path };
    } catch (error) {
      return { path, refusal: messageOf(error) };
    }
  };

  if (given === undefined) {
    // What lies outside the roots is only an approver's to know of.
    const trusted = trustedDirectories(machine.paths).filter((path) => approver || isUnderAny(path, roots));
    return { ...modes, entries: [...new Set([...roots, ...trusted])].map(judged) };
  }
  const place = locatePath("read", given, roots[0] ?? "/");
  const { path } = place;
  if (!isUnderAny(path, roots)) return { ...modes, here: judged(place.named), entries: [] };
  const listing = {
    ...modes,
    here: judged(path),
    parent: path !== "/" && isUnderAny(dirname(path), roots) ? dirname(path) : undefined,
  };
  const gate = new PathGate(
    machine,
    { role, approver, mode: "plan", directory: path, ownFiles: "/dev/null" },
    { person, session: "" },
    audit,
  );
  if (!gate.wouldRead(place.named))
    return { ...listing, entries: [], problem: "This machine's rules don't let you list this directory." };
  const inside = entriesOf(path)
    .filter((entry) => entry.isDirectory() && !entry.name.startsWith("."))
    .map(({ name }) => join(path, name))
    .filter((child) => !isClosed({ path: child, named: child }, policy));
  const problem =
    inside.length > MAX_ENTRIES
      ? `Only the first ${MAX_ENTRIES} are listed. Type a path to reach another.`
      : undefined;
  return { ...listing, problem, entries: inside.slice(0, MAX_ENTRIES).map(judged) };
}
