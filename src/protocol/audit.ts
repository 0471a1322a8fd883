import * as z from "zod";

/**
 * One decision, a `change` of the rules, or the `end` of a command. A card gives two decisions: `ask` when it is raised,
 * and `allow` or `deny` when it ends.
 */
const AuditFacts = z.object({
  user: z.string(),
  user_id: z.string(),
  role: z.string(),
  /** A schedule or a trigger asked, in this person's name. */
  unattended: z.boolean().optional(),
  session: z.string(),
  /** The number of the first entry about the same call, which may be this one. Absent: release 0.1.0 wrote it. */
  call: z.int().positive().optional(),
  tool: z.string(),
  command: z.string().optional(),
  path: z.string().optional(),
  /** Another machine, or something on the web. */
  target: z.string().optional(),
  /** The id of the copy that `path` is part of. */
  copy: z.string().optional(),
  /** The machine that made this onward call. */
  via: z.string().optional(),
  decision: z.string(),
  source: z.string(),
  reason: z.string(),
  /** How a card ended, or what stood in for one. */
  answer: z.string().optional(),
  answered_by: z.string().optional(),
  confinement: z.string().optional(),
  /** With `end`: an `Outcome`. */
  outcome: z.string().optional(),
  /** With `end`: the shell's exit code, or 128 and the signal. Absent: it has none that means anything. */
  exit_code: z.int().optional(),
});
export type AuditFacts = z.infer<typeof AuditFacts>;

/** A line of a machine's audit log. `oldest` is the first entry that rotation had left, and `previous` the hash before. */
export const AuditEntry = AuditFacts.extend({
  n: z.int().positive(),
  time: z.iso.datetime({ precision: 3 }),
  oldest: z.int(),
  previous: z.string(),
  hash: z.string(),
});
export type AuditEntry = z.infer<typeof AuditEntry>;

/** Each way for a command to end. */
export const OUTCOMES = {
  exited: "It exited.",
  killed: "It was ended by a signal.",
  timed_out: "It was ended at its deadline.",
  sandboxed: "The sandbox stopped it.",
  not_started: "It could not start.",
  unknown: "The process that kept it running was killed, so nobody knows how it ended.",
} as const;
export type Outcome = keyof typeof OUTCOMES;

/** The hash comes last in a line. */
const HASH_FIELD = /,"hash":"[0-9a-f]{64}"\}$/;

/** The text that a line's digest is taken of: all of it but its hash. */
export function hashedPart(line: string): string {
  return line.replace(HASH_FIELD, "}");
}

export const COPIED_LINE_LENGTH = 1_000_000;
export const COPIED_AT_ONCE = 500;

/** An entry as a machine sends it for the hub's copy. */
export const CopiedEntry = z.union([
  /** It is not for the hub to read, and only keeps the chain whole. Or, with `masked`, it was stored with a secret in it. */
  z.object({ digest: z.hash("sha256"), masked: AuditEntry.omit({ call: true }).optional() }),
  z.object({ line: z.string().max(COPIED_LINE_LENGTH) }),
]);
export type CopiedEntry = z.infer<typeof CopiedEntry>;
