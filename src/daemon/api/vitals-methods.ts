import { FarhandError } from "../../base/errors.ts";
import { callerRefusal } from "../../policy/limits.ts";
import type { Principal } from "../auth/principal.ts";
import type { Vitals } from "../machine/vitals.ts";
import type { Processes } from "../processes/processes.ts";
import type { SessionServices } from "../sessions/services.ts";
import type { Methods } from "./api.ts";
import type { SessionAccess } from "./session-access.ts";

interface Dependencies extends SessionServices {
  access: SessionAccess;
  vitals: Vitals;
  processes: Processes;
}

/** The few figures that a list of machines shows. */
export function vitalsMethods(deps: Dependencies): Methods<"vitals"> {
  return {
    "vitals.read"(_params, principal) {
      const refused = !principal.approver && callerRefusal(principal.role, deps.machine.policy());
      if (refused) throw new FarhandError("denied", refused);
      return { ...deps.vitals.glance(), running: countRunning(deps, principal) };
    },
  };
}

/** Counts only what the caller may know of. A session counts once, with its turn and all its commands. */
function countRunning({ access, sessions, processes }: Dependencies, principal: Principal): number {
  const turns = sessions
    .all()
    .filter(({ turns }) => turns.running)
    .map(({ row }) => ({ id: row.id, session: row.id, person: row.author }));
  const jobs = processes
    .all()
    .filter(({ running }) => running)
    .map(({ id, note }) => ({ id, session: note.session, person: note.person.id }));
  const known = [...turns, ...jobs].filter((work) => access.mayKnowOf(work, principal));
  return new Set(known.map(({ id, session }) => session ?? id)).size;
}
