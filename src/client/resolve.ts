import { FarhandError } from "../protocol/errors.ts";
import type { Machine } from "../protocol/records.ts";

/** The first step that matches anything wins: id, hostname, friendly name, then a prefix of any of them. */
export function resolveMachine(machines: readonly Machine[], name: string): Machine {
  const wanted = name.trim().toLowerCase();
  const steps: ((machine: Machine) => boolean)[] = [
    ({ id }) => id === wanted,
    ({ hostname }) => hostname.toLowerCase() === wanted,
    (machine) => machine.name?.toLowerCase() === wanted,
    (machine) =>
      wanted !== "" &&
      [machine.id, machine.hostname, machine.name].some((known) => known?.toLowerCase().startsWith(wanted)),
  ];
  const matches = steps.map((step) => machines.filter(step)).find((found) => found.length > 0) ?? [];
  const [match] = matches;
  if (!match) {
    throw new FarhandError(
      "not_found",
      `No machine is called "${name}" in this workspace. "farhand connect list" shows them all.`,
    );
  }
  if (matches.length > 1) {
    const candidates = matches.map(({ hostname, id }) => `${hostname} (${id})`).join(", ");
    throw new FarhandError(
      "ambiguous",
      `"${name}" could be ${candidates}. Give more of the name, or the id.`,
    );
  }
  return match;
}
