import { onMachine } from "../../client/hand-back.ts";
import type { LocalAttachment } from "../../client/session.ts";
import type { Upload } from "../../protocol/events.ts";

// The bytes of the files that drafts and unsent messages name, by upload id. They are in IndexedDB, to outlast a reload.

const STORE = "files";
/** The files that the browser has not stored, or not yet. */
const unsaved = new Map<string, Blob>();
let database: Promise<IDBDatabase> | undefined;

export async function saveFile({ id, content }: LocalAttachment): Promise<void> {
  unsaved.set(id, content);
  // A picked file is only a link to the disk, which breaks when the file changes, as a log does. If it has, sending says so.
  const bytes = await content.arrayBuffer().catch(() => undefined);
  if (!bytes || !unsaved.has(id)) return;
  const copy = new Blob([bytes]);
  unsaved.set(id, copy);
  if (await transact("readwrite", (files) => files.put(copy, id))) unsaved.delete(id);
}

/** A file that this browser lacks may be on the machine, as after a message was handed back. The machine says if it is not. */
export async function loadFile(upload: Upload): Promise<LocalAttachment> {
  const content = unsaved.get(upload.id) ?? (await transact("readonly", (files) => files.get(upload.id)));
  return content instanceof Blob ? { ...upload, content } : onMachine(upload);
}

export function dropFiles(uploads: readonly Pick<Upload, "id">[]): void {
  for (const { id } of uploads) {
    unsaved.delete(id);
    void transact("readwrite", (files) => files.delete(id));
  }
}

export async function dropAllFiles(): Promise<void> {
  unsaved.clear();
  await transact("readwrite", (files) => files.clear());
}

/** Gives the request's result once it is committed. Undefined: there is none, or the browser refused, as past its quota. */
async function transact(mode: IDBTransactionMode, ask: (files: IDBObjectStore) => IDBRequest) {
  try {
    database ??= open();
    const transaction = (await database).transaction(STORE, mode);
    const request = ask(transaction.objectStore(STORE));
    return await new Promise<unknown>((resolve, reject) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  } catch (error) {
    console.warn("The browser's store of attachments failed.", error);
    return undefined;
  }
}

function open(): Promise<IDBDatabase> {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open("attachments");
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
}
