import { expect, test } from "vitest";
import { describeToolCall } from "./tool-calls.ts";

const command = { tool: "execute_command", input: { command: "df -h" } };
const edit = { tool: "file_edit", input: { path: "a.conf" } };
const ask = { tool: "ask_agent", input: { hostname: "web-2", prompt: "Why?" } };

test.each([
  [{ ...command, status: "waiting" }, "Wants to run df -h"],
  [{ ...command, status: "running" }, "Running df -h"],
  [{ ...command, status: "ok" }, "Ran df -h"],
  [{ ...command, status: "error", confinement: "none" }, "Ran df -h"],
  [{ ...command, status: "error" }, "Could not run df -h"],
  [{ ...command, status: "denied" }, "Did not run df -h"],
  [{ ...command, status: "denied", confinement: "read-only" }, "Tried to run df -h"],
  [{ ...command, status: "unknown" }, "Tried to run df -h"],
  [{ ...edit, status: "ok" }, "Edited a.conf"],
  [{ ...edit, status: "error" }, "Could not edit a.conf"],
  [edit, "Edit a.conf"],
  [{ ...ask, status: "waiting" }, "Asking web-2: Why?"],
  [{ ...ask, status: "ok" }, "Asked web-2: Why?"],
  [{ ...ask, status: "error" }, "Tried to ask web-2: Why?"],
  [
    { tool: "ask_agents", input: { hostnames: ["a", "$&"], prompt: "Up?" }, status: "ok" },
    "Asked a, $&: Up?",
  ],
  [
    { tool: "connect", input: { operation: "exec", hostname: "web-*", command: "id" }, status: "ok" },
    "Ran on web-*: id",
  ],
  [{ tool: "connect", input: { operation: "list", hostname: null }, status: "ok" }, "Listed the machines"],
  [{ tool: "mcp__git__log", input: { limit: 3, ref: "main" }, status: "ok" }, "Called log of git main"],
  [{ tool: "constructor", input: "{broken", status: "error" }, "Tried to call constructor"],
  [{ tool: "read_file", input: null, status: "error" }, "Could not read"],
])("%j reads as %s", (call, words) => {
  expect(describeToolCall(call)).toBe(words);
});
