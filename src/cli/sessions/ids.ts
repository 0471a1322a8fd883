import { FarhandError } from "../../base/errors.ts";
import { SessionId } from "../../base/ids.ts";

/** The digits after the machine's id, which are enough for a person to type. */
export function shortSessionId(id: string): string {
  return id.slice(id.lastIndexOf("_") + 1);
}

export function fullSessionId(given: string, machine: string): string {
  const id = [given.trim(), `machine_${machine}_${given.trim()}`].find(
    (form) => SessionId.safeParse(form).success,
  );
  if (id) return id;
  throw noSuchSession(given);
}

export function noSuchSession(given: string): FarhandError {
  return new FarhandError("not_found", `There is no session "${given}". "farhand sessions list" shows them.`);
}
