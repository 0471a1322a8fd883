const numbers = (count) =>
  `WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < ${count - 1})`;
const MACHINE_ID = "'00000000-0000-4000-8000-' || (100000000000 + i)";

/** Puts machines that have no daemon straight into a hub's only workspace: node-0, node-1 and so on. */
export function addMachines(hub, count) {
  return hub.query(`${numbers(count)}
    INSERT INTO machines (id, workspace_id, proof_hash, hostname, labels, epoch, audit_entries, audit_hash, created)
    SELECT ${MACHINE_ID}, (SELECT id FROM workspaces), '', 'node-' || i, '{"rack":"r' || (i % 10) || '"}', 0, 0, '', 1 FROM n`);
}

/** Gives `ops` a chat on each of the first machines that `addMachines` added, the oldest first. Many are of one moment. */
export function addChats(hub, count) {
  return hub.query(`${numbers(count)}
    INSERT INTO chats (id, machine_id, workspace_id, author_id, for_approvers, kind, title, directory,
      head, running, finished, diverged, deleted, expired, created, updated)
    SELECT 'machine_' || ${MACHINE_ID} || '_abc' || i, ${MACHINE_ID}, (SELECT id FROM workspaces),
      (SELECT id FROM users WHERE name = 'ops'), 0, 'agent', 'Chat ' || i, '/', 0, 0, 0, 0, 0, 0, 1000 + i / 7, ${Date.now()} FROM n`);
}

/** Gives the chat of `addChats` that has this title a reply for each text. */
export async function addMessages(hub, title, texts) {
  const [{ id }] = await hub.query(`SELECT id FROM chats WHERE title = '${title}'`);
  const rows = texts.map((text, at) => {
    const body = JSON.stringify({ type: "text", seq: at + 1, at: 1, item: `item ${at}`, text });
    return `('${id}', ${at + 1}, ${body.length}, '${body.replaceAll("'", "''")}')`;
  });
  await hub.query(`INSERT INTO chat_events (chat_id, seq, bytes, body) VALUES ${rows.join()}`);
  await hub.query(`UPDATE chats SET head = ${texts.length} WHERE id = '${id}'`);
  return id;
}
