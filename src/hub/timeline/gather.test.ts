import { expect, test } from "vitest";
import { compareIn, isWithin } from "../../protocol/timeline.ts";
import { firstRows } from "./gather.ts";

const SHAPES = {
  "evenly busy": (machine) => Array.from({ length: 200 }, (_, n) => n * 1_000 + machine),
  "busy one after another": (machine) => Array.from({ length: 200 }, (_, n) => machine * 200 + n),
  "idle but for one": (machine) => Array.from({ length: machine === 7 ? 5_000 : 0 }, (_, n) => n),
};

test.for(Object.keys(SHAPES).flatMap((shape) => ["oldest", "newest"].map((order) => [shape, order])))(
  "of 1,000 machines that are %s, the %s rows are found with few others fetched",
  async ([shape, order]) => {
    const inOrder = (ids) => ids.sort((a, b) => compareIn(order, a, b));
    const logs = Array.from({ length: 1_000 }, (_, machine) =>
      inOrder(SHAPES[shape](machine).map((n) => String(n).padStart(6, "0"))),
    );
    let [fetched, calls] = [0, 0];
    const sources = logs.map((ids) => ({
      async read(range) {
        const given = ids.filter((id) => isWithin(id, range)).slice(0, range.limit);
        fetched += given.length;
        calls++;
        return given.map((id) => ({ id }));
      },
    }));
    const rows = await firstRows(sources, { order, limit: 1_001 });
    expect(rows.map(({ id }) => id)).toEqual(inOrder(logs.flat()).slice(0, 1_001));
    expect(fetched).toBeLessThan(15_000);
    expect(calls).toBeLessThan(2_000);
  },
);
