import * as z from "zod";
import { Mode, SCOPES } from "./modes.ts";

/** One reading. `ago` is seconds before now, so that no two clocks need agree. Memory and disk are bytes in use. */
const Sample = z.object({ ago: z.number(), load: z.number(), memory: z.number(), disk: z.number() });
export type Sample = z.infer<typeof Sample>;

export const Inspection = z.object({
  /** Seconds. */
  uptime: z.number(),
  cpus: z.number(),
  memory: z.number(),
  /** The file system that holds the first root. */
  disk: z.object({ path: z.string(), size: z.number() }),
  /** Up to an hour, the oldest first. The last is of this moment. */
  history: z.array(Sample),
  limits: z.object({
    enabled: z.boolean(),
    scope: z.enum(SCOPES).catch("roots"),
    roots: z.array(z.string()),
    read_roots: z.array(z.string()),
    max_mode: Mode,
    require_trust: z.boolean(),
    terminal: z.boolean(),
  }),
  /** Why commands are not confined. Null: they are. */
  unconfined_because: z.string().nullable(),
});
export type Inspection = z.infer<typeof Inspection>;

const Directory = z.object({
  path: z.string(),
  /** Why a chat can't start there. Absent: it can. */
  refusal: z.string().optional(),
});

export const DirectoryListing = z.object({
  /** Absent at the top, where the entries are the roots and the trusted directories. */
  here: Directory.optional(),
  /** Absent: the top is above this. */
  parent: z.string().optional(),
  entries: z.array(Directory),
  /** Why the entries are not all there. */
  problem: z.string().optional(),
  /** What a new chat starts in, and the highest that it may. */
  mode: Mode,
  max_mode: Mode,
});
export type DirectoryListing = z.infer<typeof DirectoryListing>;

/** An entry of a machine's audit log, as far as a window shows it. */
export const Decision = z.object({
  n: z.int(),
  time: z.string(),
  user: z.string(),
  tool: z.string(),
  subject: z.string(),
  decision: z.string(),
  source: z.string(),
  reason: z.string(),
  answer: z.string().optional(),
  answered_by: z.string().optional(),
});
export type Decision = z.infer<typeof Decision>;
