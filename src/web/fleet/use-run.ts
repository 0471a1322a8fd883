import { useQueryClient } from "@tanstack/react-query";
import { startTransition, useEffect, useState } from "react";
import { pause } from "../../base/async.ts";
import { FarhandError, toFailure } from "../../base/errors.ts";
import { resultOf } from "../../fleet/run.ts";
import { isRunning, type RunView, watchRun } from "../../fleet/watch.ts";
import type { FleetResult } from "../../protocol/fleet.ts";
import { type RunTarget, STEPS } from "../../protocol/runs.ts";
import { cardsKey } from "../cards/waiting-cards.tsx";
import { useHub } from "../data/hub.tsx";

/** The rest between two drawings of a run. A drawing costs more the more machines there are, so the rest grows with them. */
const REST = { minMs: 100, maxMs: 1_000, msPerMachine: 0.1 };

/** A run as it is drawn. Unlike the watch's own view, it never changes. */
export interface ShownRun extends RunView {
  /** In the order of `targets`, with the hub's excerpts for output. */
  results: FleetResult[];
}

/** Follows a run for as long as it is on show, also after its end, since any client can retry it. */
export function useRun(id: string): { run?: ShownRun; error?: Error } {
  const { connection } = useHub();
  const queries = useQueryClient();
  const [run, setRun] = useState<ShownRun>();
  const [error, setError] = useState<Error>();

  useEffect(() => {
    const leaving = new AbortController();
    const results: FleetResult[] = [];
    const outdated = new Set<number>();
    let latest: RunView | undefined;
    let drawn: RunView | undefined;
    let isResting = false;

    async function draw(): Promise<void> {
      isResting = true;
      while (latest && latest !== drawn && !leaving.signal.aborted) {
        const { plan, targets, summary } = latest;
        const hasTurned = !drawn || isRunning(drawn.summary) !== isRunning(summary);
        for (const position of hasTurned ? targets.keys() : outdated) {
          const target = targets[position];
          if (!target) continue;
          results[position] = resultOf(plan, target, isRunning(summary));
          // The hub sends no notice of a card that is for someone else.
          if (target.waits === "card") void queries.invalidateQueries({ queryKey: cardsKey(target.id) });
        }
        outdated.clear();
        drawn = latest;
        const shown = { ...latest, targets: [...targets], results: [...results] };
        startTransition(() => setRun(shown));
        const restMs = Math.min(REST.maxMs, Math.max(REST.minMs, targets.length * REST.msPerMachine));
        await pause(restMs, leaving.signal);
      }
      isResting = false;
    }

    watchRun(connection, id, {
      abandon: leaving.signal,
      patienceMs: Infinity,
      until: () => false,
      onChange(view, changed) {
        if (changed.length === 0 && JSON.stringify(view.summary) === JSON.stringify(latest?.summary)) return;
        for (const position of changed) outdated.add(position);
        latest = view;
        if (!isResting) void draw();
      },
    }).catch((thrown) => leaving.signal.aborted || setError(FarhandError.from(toFailure(thrown))));
    return () => leaving.abort();
  }, [connection, queries, id]);

  return { run, error };
}

export function hasExcerpt(target: RunTarget): boolean {
  return STEPS.some((name) => target[name]?.outcome?.excerpt);
}
