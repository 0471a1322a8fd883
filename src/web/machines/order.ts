import { useEffect, useState } from "react";
import { type Glance, type Machine, nameOf } from "../../protocol/records.ts";
import { BY_NAME } from "../data/lists.ts";
import type { Readings } from "./readings.ts";

/** The figures that only a machine can give. */
const FIGURES = {
  load: ({ load, cpus }: Glance) => load / cpus,
  memory: ({ memory }: Glance) => memory,
  disk: ({ disk }: Glance) => disk,
  running: ({ running }: Glance) => running,
};

export type Column = "name" | "waiting" | "version" | keyof typeof FIGURES;

export interface Order {
  column: Column;
  /** Names go from A, and the others from the most pressing, unless this is set. */
  reversed: boolean;
  /** What each machine had in that column at `at`. It is not renewed, so that no row moves under the pointer. */
  ranks?: { at: number; of: Map<string, number> };
}

/** The list's order. Sorting by a figure asks every online machine once, and `pending` is its column until then. */
export function useOrder(machines: Machine[], waiting: Map<string, number>, readings: Readings) {
  const [order, setOrder] = useState<Order>({ column: "name", reversed: false });
  const [survey, setSurvey] = useState<{ column: Column; stop: AbortController }>();
  useEffect(() => () => survey?.stop.abort(), [survey]);

  async function sortBy(column: Column, reversed = false): Promise<void> {
    const rank = (of: Iterable<[string, number]>) =>
      setOrder({ column, reversed, ranks: { at: Date.now(), of: new Map(of) } });
    setSurvey(undefined);
    if (column === "name") return setOrder({ column, reversed });
    if (column === "waiting") return rank(machines.map(({ id }) => [id, waiting.get(id) ?? 0]));
    if (column === "version") return rank(versionRanks(machines));
    const stop = new AbortController();
    setSurvey({ column, stop });
    const online = machines.filter(({ online }) => online).map(({ id }) => id);
    const glances = await readings.survey(online, stop.signal);
    if (stop.signal.aborted) return;
    rank([...glances].map(([id, glance]) => [id, FIGURES[column](glance)]));
    setSurvey(undefined);
  }

  return { order, pending: survey?.column, sortBy };
}

/** Older versions rank higher, and within one version so does a build that is behind. */
function versionRanks(machines: Machine[]): [string, number][] {
  const versions = [...new Set(machines.flatMap(({ version }) => version ?? []))].sort(BY_NAME.compare);
  return machines.flatMap(({ id, version, behind }): [string, number][] =>
    version === null ? [] : [[id, Number(behind ?? false) - 2 * versions.indexOf(version)]],
  );
}

/** A machine with nothing in the column comes last, either way. */
export function inOrder(machines: Machine[], { reversed, ranks }: Order): Machine[] {
  const named = machines.toSorted((a, b) => BY_NAME.compare(nameOf(a), nameOf(b)));
  if (!ranks) return reversed ? named.reverse() : named;
  const rankOf = ({ id }: Machine) => (ranks.of.get(id) ?? 0) * (reversed ? 1 : -1);
  const ranked = named.filter(({ id }) => ranks.of.has(id)).sort((a, b) => rankOf(a) - rankOf(b));
  return [...ranked, ...named.filter(({ id }) => !ranks.of.has(id))];
}
