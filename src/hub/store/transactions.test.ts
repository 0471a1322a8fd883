import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { scratch } from "../../../test/support/scratch.ts";
import { farhandPaths } from "../../config/paths.ts";
import { openStore } from "./open.ts";
import { unsynced } from "./transactions.ts";

const [NORMAL, FULL] = [1, 2];

const levelOf = async (db) =>
  (await sql`SELECT synchronous FROM pragma_synchronous`.execute(db)).rows[0].synchronous;

test("only the work that asks for it goes unsynced, also when it fails or others run meanwhile", async () => {
  const db = await openStore(farhandPaths({ FARHAND_HOME: scratch() }));
  onTestFinished(() => db.destroy());
  for (let round = 0; round < 3; round++) {
    expect(await Promise.all([unsynced(db, levelOf), levelOf(db)])).toEqual([NORMAL, FULL]);
    await expect(unsynced(db, () => Promise.reject(new Error("failed")))).rejects.toThrow("failed");
    expect(await levelOf(db)).toBe(FULL);
  }
});
