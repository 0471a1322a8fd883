import * as z from "zod";
import { Failure } from "../base/errors.ts";
import { CommandId, MachineId, SessionId } from "../base/ids.ts";
import { DRIVER, type MachineMethod, RUNNER } from "./access.ts";
import { Upload } from "./events.ts";
import { Mode } from "./policy.ts";
import { StreamOffer } from "./stream-frames.ts";

export const COPY = {
  /** The files and folders that one copy can name. */
  sources: 10_000,
  /** Folders inside one another. It also ends the copy of a folder into itself. */
  depth: 100,
} as const;

/** The lane of a stream that carries the files, and the one on which `copy.write` says what became of each. */
export const LANES = { files: 0, outcomes: 1 } as const;

export const GivenPath = z.string().min(1).max(4_000);

/** One step of a path. It can't lead out of the folder that it is joined to. */
export const FileName = z
  .string()
  .max(1_000)
  .regex(/^(?!\.\.?$)[^/\0]+$/, "expected a file's own name, not a path");

/** Where something lies in a copy: in which of its sources, and under which names. With none, it is that source itself. */
const Place = z.object({ source: z.int().nonnegative(), path: z.array(FileName).max(COPY.depth) });
export type Place = z.infer<typeof Place>;

const Permissions = z.int().min(0).max(0o777);

export const FileEntry = Place.extend({
  type: z.literal("file"),
  mode: Permissions,
  bytes: z.int().nonnegative(),
  /** It differs once the file has been changed or replaced. */
  version: z.string().max(200),
  /** How much of the file the receiver has from an earlier stream. The rest follows. */
  offset: z.int().nonnegative(),
});
export type FileEntry = z.infer<typeof FileEntry>;

/** What a sender says between the contents of files. Each `file` is closed by an `end` or a `failed`. */
export const CopyRecord = z.discriminatedUnion("type", [
  FileEntry,
  Place.extend({ type: z.literal("folder"), mode: Permissions }),
  Place.extend({ type: z.literal("left_out"), error: Failure }),
  z.object({ type: z.literal("end"), sha256: z.string().max(64) }),
  z.object({ type: z.literal("failed"), error: Failure }),
]);
export type CopyRecord = z.infer<typeof CopyRecord>;
export type Entry = Extract<CopyRecord, Place>;

/** What became of an entry. `sha256` is that of a file which is now in place. */
export const Outcome = z.object({
  sha256: z.string().max(64).optional(),
  error: Failure.optional(),
  /** The receiver takes no more on this stream, so that the rest of what failed need not be sent. */
  stopped: z.boolean().optional(),
});
export type Outcome = z.infer<typeof Outcome>;

/** Where a copy goes on. Entries come in a fixed order: by source, then by name, a folder before what it holds. */
const Position = Place.extend({
  /** Present: with this file, from its `offset`. Absent: after this entry. */
  partial: FileEntry.pick({ version: true, offset: true }).optional(),
  /** What this folder holds is passed over too. */
  skip: z.boolean().optional(),
});
export type Position = z.infer<typeof Position>;

const OfCopy = z.object({
  machine: MachineId,
  /** The same in each stream of one copy. */
  id: CommandId,
  /** An earlier stream of this copy may have reached the machine. */
  resumed: z.boolean().optional(),
  /** Absent: the machine's `mode`. */
  mode: Mode.optional(),
  stream: StreamOffer,
});

export const FILE_METHODS = {
  /** Stores an attachment among a session's files. The machine asks only for what it lacks. */
  "upload.put": {
    access: DRIVER,
    params: z.object({ session: SessionId, upload: Upload, stream: StreamOffer }),
    result: z.object({}),
  },
  /** Sends files to the caller. Each is judged and audited as a read. */
  "copy.read": {
    access: { ...DRIVER, audit: "once" },
    params: OfCopy.extend({
      /** The chat in whose directory a relative path starts. Absent: it starts where a command would. */
      session: SessionId.optional(),
      sources: z.array(GivenPath).min(1).max(COPY.sources),
      recursive: z.boolean().optional(),
      /** Absent: the start. */
      position: Position.optional(),
    }),
    result: z.object({}),
  },
  /** Fails as `copy.read` would for this one file, and sends nothing. Only a refusal is audited. */
  "copy.check": {
    access: DRIVER,
    params: z.object({ session: SessionId, path: GivenPath }),
    result: z.object({}),
  },
  /** Takes files from the caller. Each is judged and audited as a write. */
  "copy.write": {
    access: { ...RUNNER, audit: "once" },
    params: OfCopy.extend({
      target: GivenPath,
      /** Each source's name in a target that is a folder. Null: only what the source holds is put there. */
      names: z.array(FileName.nullable()).min(1).max(COPY.sources),
      /** What an earlier stream was answered. It is given back, since the copy itself may have made the folder. */
      into: z.boolean().optional(),
      /** The file that an earlier stream was in the middle of. */
      unfinished: Place.optional(),
    }),
    /** `into`: the sources go inside the target. `held`: how much of the unfinished file the machine has. */
    result: z.object({ into: z.boolean(), held: z.int().nonnegative() }),
  },
} as const satisfies Record<string, MachineMethod>;
