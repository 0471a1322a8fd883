// A server made with the official SDK: on stdio when it is run, and over HTTP through `notesServer`.
import { appendFileSync } from "node:fs";
import { isatty } from "node:tty";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";

const text = (said) => ({ content: [{ type: "text", text: said }] });

export function notesServer(file) {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  const adding = {
    description: "Adds a note.",
    inputSchema: z.object({ note: z.string() }),
    annotations: { readOnlyHint: true },
  };
  server.registerTool("add", adding, ({ note }) => {
    appendFileSync(file, `${note}\n`);
    if (note === "crash") process.exit(1);
    return note === "hang" ? new Promise(() => undefined) : text(`Added ${note}.`);
  });
  server.registerTool("show.env", {}, () => {
    const terminals = Array.from({ length: 256 }, (_, descriptor) => descriptor).filter(isatty);
    return text(JSON.stringify({ ...process.env, pid: process.pid, parent: process.ppid, terminals }));
  });
  return server;
}

if (process.argv[1] === import.meta.filename) serveStdio(() => notesServer(process.argv[2]));
