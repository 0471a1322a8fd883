/** What a tool call would touch. The gate judges effects, so it needs no list of tools. */
export type Effect = { kind: "read" | "write"; path: string } | { kind: "command"; command: string };
