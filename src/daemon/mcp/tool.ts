import type { CallToolResult, Client, Tool as Listed } from "@modelcontextprotocol/client";
import * as z from "zod";
import { defineTool, type Tool } from "../../agent/tool.ts";
import { rootCause } from "../../base/errors.ts";
import { sha256 } from "../../platform/hashes.ts";
import { clipAndSave } from "../../tools/output/long-output.ts";

/** The longest name that every provider takes. */
const NAME_LENGTH = 64;
const DESCRIPTION_LENGTH = 2_000;

/** The server checks its own input. */
const Input = z.record(z.string(), z.unknown());

/** What a server says of its tool, such as that it only reads, counts for nothing at the gate. */
export function mcpTool(server: string, listed: Listed, client: Client, seconds: number): Tool {
  const target = `${server}:${listed.name}`;
  return defineTool({
    name: nameFor(server, listed.name),
    description: (listed.description ?? listed.title ?? listed.name)
      .slice(0, DESCRIPTION_LENGTH)
      .toWellFormed(),
    input: Input,
    jsonSchema: listed.inputSchema,
    effects: () => [{ kind: "mcp", target }],
    async run(input, context) {
      const { signal } = context;
      try {
        const result = await client.callTool(
          { name: listed.name, arguments: input },
          { signal, timeout: seconds * 1000 },
        );
        return {
          status: result.isError ? "error" : "ok",
          output: clipAndSave(textOf(result), context),
        };
      } catch (error) {
        signal.throwIfAborted();
        throw new Error(
          `${target} gave no result: ${rootCause(error)}. It may have taken effect, so check before calling it again.`,
        );
      }
    },
  });
}

/** A name that had to be changed ends in a digest, so that no two tools get the same one. */
function nameFor(server: string, tool: string): string {
  const name = `mcp__${server}__${tool}`;
  if (/^[\w-]+$/.test(name) && name.length <= NAME_LENGTH && !/__|_$/.test(server)) return name;
  return `${name.replace(/[^\w-]/g, "_").slice(0, NAME_LENGTH - 7)}_${sha256(`${server}:${tool}`).slice(0, 6)}`;
}

function textOf({ content, structuredContent }: CallToolResult): string {
  if (content.length === 0 && structuredContent !== undefined) return JSON.stringify(structuredContent);
  const parts = content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "resource_link") return `[${part.name}: ${part.uri}]`;
    return part.type === "resource" && "text" in part.resource
      ? part.resource.text
      : `[Left out: ${part.type} content]`;
  });
  return parts.join("\n");
}
