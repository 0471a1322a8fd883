import * as z from "zod";

/** From the least that an agent may do without asking to the most. */
export const MODES = ["plan", "manual", "edit", "auto"] as const;

// Marked pure, so that the sandbox's supervisor can be bundled without zod.
export const Mode = /* @__PURE__ */ z.enum(MODES);
export type Mode = z.infer<typeof Mode>;

/** What remote callers can reach: only the roots, or the whole machine, with a card for what is private or changed. */
export const SCOPES = ["roots", "system"] as const;
export type Scope = (typeof SCOPES)[number];

/** What a tool call would touch. The gate judges effects, so it needs no list of tools. */
export type Effect =
  /** `names`: a directory is only listed, and nothing in its files is read. */
  | { kind: "read" | "write"; path: string; names?: boolean }
  /** `unconfined`: the agent asks to go beyond the sandbox. `keystrokes`: it is typed into an open shell. `input`: it reads its caller's. */
  | {
      kind: "command";
      command: string;
      unconfined?: boolean;
      keystrokes?: boolean;
      input?: boolean | "keys";
      attempt?: Attempt;
    }
  /** A call to another machine, which that machine judges again. */
  | { kind: "dispatch"; host: string; operation?: string }
  | { kind: "web"; target: string }
  /** A tool of an MCP server, as `server:tool`. What it does is beyond Farhand's sight. */
  | { kind: "mcp"; target: string };

/** `read-only`: no writes and no network. `roots`: the network, and writes under the roots. `none`: full rights. */
export const CONFINEMENTS = ["read-only", "roots", "none"] as const;
export type Confinement = (typeof CONFINEMENTS)[number];

/** Something that a sandboxed command tried and may not do. */
export interface Refusal {
  /** Follows "It tried to", as in "connect to 127.0.0.1:5432". */
  action: string;
  /** The file that it would have changed. */
  writes?: string;
  /** It used more of the machine than looking may. */
  overCap?: boolean;
}

/** An earlier run of the same command, which its sandbox stopped before it had changed anything. */
export type Attempt = Refusal & { confinement: Confinement };
