import type * as z from "zod";
import type { Person } from "../base/ids.ts";
import type { CardEnd, PasswordCard, PlanCard, QuestionCard, RelayedCard } from "../protocol/cards.ts";
import type { EventOf } from "../protocol/events.ts";
import type { Confinement, Effect, Mode, Refusal } from "../protocol/policy.ts";
import type { Masker } from "../secrets/masker.ts";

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
  /** The log masks every result. A tool that cuts text must mask it first, since a cut can part a secret from its name. */
  masker: Masker;
  /** Shows output live. The tool's result replaces it. */
  emit(text: string): void;
  /** Puts a card to the person, and waits for as long as that takes. */
  raise(
    card:
      | Pick<QuestionCard, "kind" | "question" | "options">
      | Pick<PlanCard, "kind" | "plan">
      | Pick<PasswordCard, "kind" | "machine">,
  ): Promise<CardEnd>;
  /** Shows another machine's card in this chat. Gives a function to call when it has ended there. */
  relay(card: Pick<RelayedCard, "machine" | "from" | "card">): (end: CardEnd) => void;
  /** Says that the call is carried out in a session on another machine. */
  nest(remote: string): void;
  /** Passes the gate for something that was not known when the call began. Throws `denied` if it may not. */
  permit(effect: Extract<Effect, { kind: "dispatch" | "web" }>): Promise<void>;
  /** Waits this long, not counting the time in which a card waits for a person, or until the signal aborts. */
  wait(ms: number, signal: AbortSignal): Promise<void>;
  /** The turn's mode, which is also the ceiling of its calls to other machines. */
  mode: Mode;
  /** Present if the tool declared a command. */
  launch?: Launch;
  origin: Origin;
}

/** The call and the turn that a command is started for, which it may outlive. */
export interface Origin {
  call: string;
  person: Person;
  /** The command is ended when any of these ends. */
  leases: string[];
  /** The milliseconds that are left of the turn's deadline, if it has one. */
  timeLeft(): number | undefined;
  /** What the audit log needs in order to record the command's end. */
  audited?: { call: number; role: string; unattended?: boolean };
}

/** How the gate lets a command start. */
export interface Launch {
  confinement: Confinement;
  /** The settings of its sandbox. Absent: it has none. */
  sandbox?: { working: boolean; rules: unknown; programFolders: readonly string[] };
  /** No program may be looked up under these, because the agent can write there. */
  excludedRoots: readonly string[];
  /** Further variables for the command. */
  environment?: Record<string, string>;
  /** It is known to change no file. */
  readOnly?: boolean;
}

/** Text alone is a success. A thrown error becomes a failed result with the error's message. */
export type ToolResult =
  | string
  | (Pick<
      EventOf<"tool_end">,
      "output" | "exit_code" | "results" | "note" | "printed" | "digest" | "answer"
    > & {
      status: "ok" | "error" | "denied" | "unknown";
      /** The sandbox stopped the command at this, and it could be run again from its start with nothing repeated. */
      stoppedAt?: Refusal;
    });

/** A change to a file, as an approval card shows it. */
export interface Preview {
  diff: string;
  /** Differs whenever the file does, so that a change approved for other content is not applied. */
  fingerprint: string;
  /** The masks of the secrets that it brings in, copies, or leaves with nothing to mark them as secret. */
  moves: string[];
}

export interface Tool<Input = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** What the model is told of the input. Absent: it follows from `input`. */
  jsonSchema?: Record<string, unknown>;
  effects(input: Input): Effect[];
  /** The change that the call would make. It throws if the call must fail, which spares the person a useless card. */
  preview?(input: Input, context: ToolContext): Preview;
  /** The tool must keep its result within the limits on tool output, since it knows best what to cut. */
  run(input: Input, context: ToolContext): ToolResult | Promise<ToolResult>;
}

export function defineTool<Input>(tool: Tool<Input>): Tool<Input> {
  return tool;
}
