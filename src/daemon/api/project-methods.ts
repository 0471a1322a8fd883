import { dirname, join } from "node:path";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { trustedDirectories } from "../../config/trust.ts";
import { isClosed } from "../../policy/floor.ts";
import { callerRefusal, effectiveMode } from "../../policy/limits.ts";
import { isUnderAny } from "../../policy/paths.ts";
import type { DirectoryListing } from "../../protocol/inspection.ts";
import { storePiece } from "../attachments/uploads.ts";
import type { AuditLog } from "../audit/log.ts";
import type { Principal } from "../auth/principal.ts";
import { admitWork } from "../gate/admission.ts";
import { locatePath } from "../gate/judge.ts";
import { PathGate } from "../gate/path-gate.ts";
import type { ThisMachine } from "../machine/machine.ts";
import { listCommands } from "../project/commands.ts";
import type { FileSearch } from "../project/file-search.ts";
import { entriesOf } from "../project/list-files.ts";
import type { SessionStore } from "../store/store.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

const MAX_ENTRIES = 300;

interface Dependencies {
  machine: ThisMachine;
  access: SessionAccess;
  store: SessionStore;
  files: FileSearch;
  audit: AuditLog;
}

/** The methods that help to start a chat and to write a message: directories, files, commands and uploads. */
export function projectMethods(
  deps: Dependencies,
): Methods<"directories.list" | "files.search" | "commands.list" | "upload.put"> {
  const { access, store, files } = deps;
  return {
    "directories.list": ({ path }, principal) => listDirectories(deps, path, principal),

    "files.search": ({ session, query }, principal) =>
      files.search(query, access.enter(session, principal).gate),

    "commands.list": ({ session }, principal) => listCommands(access.enter(session, principal).gate),

    "upload.put"({ session, ...piece }, principal) {
      const { ownFiles } = access.enter(session, principal);
      if (!store.reserve.review()) throw store.reserve.fullError;
      return { received: storePiece(ownFiles, piece) };
    },
  };
}

/** Lists directories, each with the refusal that starting a chat there would meet. */
function listDirectories(
  { machine, audit }: Dependencies,
  given: string | undefined,
  principal: Principal,
): DirectoryListing {
  const { role, approver } = principal;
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
      admitWork(machine, principal, { directory: path });
      return { path };
    } catch (error) {
      return { path, refusal: messageOf(error) };
    }
  };

  if (given === undefined) {
    // Only an approver may learn of the trusted directories outside the roots.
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
  const gate = new PathGate(machine, audit, principal, {
    mode: "plan",
    directory: path,
    ownFiles: "/dev/null",
  });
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
