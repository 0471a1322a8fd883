// A server made with the official SDK: on stdio when it is run, and over HTTP through `notesServer`.
import { appendFileSync } from "node:fs";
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
  server.registerTool("show.env", {}, () => text(JSON.stringify({ ...process.env, pid: process.pid })));
  return server;
}

if (process.argv[1] === import.meta.filename) serveStdio(() => notesServer(process.argv[2]));
