/** What a tool call would touch. The gate judges effects, so it needs no list of tools. */
export type Effect =
  | { kind: "read" | "write"; path: string }
  /** `unconfined`: the agent asks to go beyond the sandbox. `keystrokes`: it is typed into an open shell. */
  | { kind: "command"; command: string; unconfined?: boolean; keystrokes?: boolean }
  /** A call to another machine, which that machine judges again. */
  | { kind: "dispatch"; host: string; operation?: string }
  | { kind: "web"; target: string }
  /** A tool of an MCP server, as `server:tool`. What it does is beyond Farhand's sight. */
  | { kind: "mcp"; target: string };

/** `read-only`: no writes and no network. `roots`: the network, and writes under the roots. `none`: full rights. */
export const CONFINEMENTS = ["read-only", "roots", "none"] as const;
export type Confinement = (typeof CONFINEMENTS)[number];
