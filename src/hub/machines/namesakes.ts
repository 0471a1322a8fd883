import { sql } from "kysely";
import type { NameClash } from "../../protocol/http.ts";
import { isTagged, nameOf, taggedName } from "../../protocol/records.ts";
import { updateRows } from "../store/rows.ts";
import { newRevision } from "../store/stamps.ts";
import type { Db, Tables } from "../store/tables.ts";
import { exclusively } from "../store/transactions.ts";

/*
 * Namesakes are machines of one workspace that go by the same word. Each that nobody has named is given a tagged name,
 * such as web-1~3f2a9c. It is stored as its friendly name, so that whatever shows a machine tells them apart.
 */

type Row = Pick<Tables["machines"], "id" | "workspace_id" | "hostname" | "name">;

/** The machines with this word as their hostname or their friendly name. Each half has an index. */
function goingBy(db: Db, workspace: string, word: string) {
  const by = (column: "hostname" | "name") =>
    db
      .selectFrom("machines")
      .selectAll()
      .select(sql.lit(column).as("by"))
      .where("workspace_id", "=", workspace)
      .where(sql`lower(${sql.ref(column)})`, "=", sql`lower(${word})`);
  return by("hostname").unionAll(by("name")).execute();
}

/** Runs a transaction in which a machine comes or goes, with the lock on names that `settleNames` needs. */
export function changingNames<T>(db: Db, workspace: string, machine: string, work: (db: Db) => Promise<T>) {
  return exclusively(db, `names ${workspace}`, (db) => exclusively(db, `machine ${machine}`, work));
}

/**
 * Gives and takes away tags, after a machine has come, gone or changed a name. It is passed the machine as it was and as
 * it is. The caller holds the workspace's lock on names.
 */
export async function settleNames(db: Db, ...versions: (Row | undefined)[]): Promise<void> {
  for (const { workspace_id, hostname, name } of versions.filter((version) => version !== undefined)) {
    for (const word of name ? [hostname, name] : [hostname]) {
      const group = await goingBy(db, workspace_id, word);
      const isShared = new Set(group.map(({ id }) => id)).size > 1;
      for (const machine of group) {
        if (machine.by === "name" || (machine.name !== null && !isTagged(machine))) continue;
        const wanted = isShared ? taggedName(machine) : null;
        if (wanted !== machine.name)
          await updateRows(db, "machines", { id: machine.id }, { name: wanted, revision: newRevision() });
      }
    }
  }
}

/** What to tell a machine that has just enrolled. Undefined: no other goes by its hostname. */
export async function clashOf(db: Db, { id, workspace_id, hostname }: Row): Promise<NameClash | undefined> {
  const group = await goingBy(db, workspace_id, hostname);
  const own = group.find((machine) => machine.id === id);
  const others = [...new Map(group.map((one) => [one.id, one])).values()].filter((one) => one.id !== id);
  if (!own || others.length === 0) return undefined;
  const [replaceable] = others
    .filter(({ hub_id, owner_id }) => hub_id === null && owner_id === own.owner_id)
    .sort((a, b) => (b.last_seen ?? 0) - (a.last_seen ?? 0));
  return { name: nameOf(own), others: others.length, replaceable: replaceable && taggedName(replaceable) };
}
