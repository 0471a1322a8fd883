import type * as z from "zod";
import type { CardEnd, PlanCard, QuestionCard } from "../protocol/cards.ts";
import type { Confinement, Effect } from "../protocol/effects.ts";

export interface ToolContext {
  /** Aborts when the turn is stopped. A tool then ends what it started, and returns or throws. */
  signal: AbortSignal;
  session: string;
  /** The session's working directory. */
  directory: string;
  /** Where output that is too long for the model is saved. The session may read it. Made on first use. */
  outputDirectory: string;
  /** The real location, as the gate judged it, of a path that the tool declared in its effects. */
  resolve(path: string): string;
  /** For a tool that walks a directory: whether a real path under it may be shown without asking. */
  mayRead(realPath: string): boolean;
  /** Shows output live. The tool's result replaces it. */
  emit(text: string): void;
  /** Puts a card to the person, and waits for as long as that takes. */
  raise(
    card: Pick<QuestionCard, "kind" | "question" | "options"> | Pick<PlanCard, "kind" | "plan">,
  ): Promise<CardEnd>;
  /** Present if the tool declared a command. */
  launch?: Launch;
}

/** How the gate lets a command start. */
export interface Launch {
  confinement: Confinement;
  /** The sandbox's program and arguments, which go before the shell's, and what it reads from descriptor 3. */
  sandbox?: { command: string[]; filter: Uint8Array };
  /** No program may be looked up under these, because the agent can write there. */
  shunned: readonly string[];
}

/** Text alone is a success. A thrown error becomes a failed result with the error's message. */
export type ToolResult = string | { status: "ok" | "error"; output: string };

/** A change to a file, as an approval card shows it. */
export interface Preview {
  diff: string;
  /** Differs whenever the file does, so that a change approved for other content is not applied. */
  fingerprint: string;
}

export interface Tool<Input = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  effects(input: Input): Effect[];
  /** Throws if the call could not succeed, which spares the person a useless card. */
  preview?(input: Input, context: ToolContext): Preview;
  /** The result must be within the limits on tool output; the tool knows best how to get there. */
  run(input: Input, context: ToolContext): ToolResult | Promise<ToolResult>;
}

export function defineTool<Input>(tool: Tool<Input>): Tool<Input> {
  return tool;
}
