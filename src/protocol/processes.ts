import * as z from "zod";
import { CommandId, MachineId, Person, SessionId } from "../base/ids.ts";
import { Age, AUTHOR, type MachineMethod, RUNNER, SHELL_USER } from "./access.ts";
import { Card, CardEnd } from "./cards.ts";
import { Attempt } from "./fleet.ts";
import { LIMITS } from "./limits.ts";
import { Nothing } from "./nothing.ts";
import { Mode } from "./policy.ts";
import { StreamOffer } from "./stream-frames.ts";

/** `exec` is a `connect exec`, `job` a chat's command, `shell` an agent's shell, and `forward` one connection. */
const ProcessKind = z.enum(["exec", "job", "shell", "terminal", "forward"]);
export type ProcessKind = z.infer<typeof ProcessKind>;

const RunningProcess = z.object({
  id: z.string(),
  kind: ProcessKind.catch("job"),
  /** The command, masked, or what else says which one it is. */
  command: z.string(),
  person: Person,
  /** Absent: it belongs to no session. */
  session: z.string().optional(),
  started: z.number(),
  /** Absent: it is a connection. */
  pid: z.int().optional(),
  /** Present: its shell has exited, and left something running. */
  exit_code: z.int().optional(),
});
export type RunningProcess = z.infer<typeof RunningProcess>;

export const BEYOND_REACH = "Some of it runs as another account, as under sudo, and is still running.";

/** `progress` is a lane of `ExecProgress` records. */
export const EXEC_LANES = { stdout: 0, stderr: 1, progress: 2, stdin: 3 } as const;
export const FORWARD_LANES = { fromServer: 0, toServer: 1 } as const;

export const ExecProgress = z.object({
  /** The cards that are open, and how those that the caller knew of have ended. */
  cards: z.array(Card),
  ended: z.array(CardEnd.extend({ id: z.string() })),
  /** Present in the last record. */
  end: Attempt.pick({
    effect: true,
    digest: true,
    stdout: true,
    stderr: true,
    excerpt: true,
    exit_code: true,
    confinement: true,
    note: true,
    error: true,
    refused: true,
  })
    .extend({
      /** How many bytes stdout and stderr had. A lane that ends short of that has left some out. */
      printed: z.array(z.int()),
      stopped: z.boolean().optional(),
    })
    .optional(),
});
export type ExecProgress = z.infer<typeof ExecProgress>;

const OfMachine = z.object({ machine: MachineId });
const OfShell = OfMachine.extend({ shell: CommandId });

/** The methods for what runs on a machine, apart from a person's terminals. */
export const PROCESS_METHODS = {
  /** Runs a command once under this session's id, and follows it on `EXEC_LANES`. To stop it, cancel the turn "exec". */
  "exec.run": {
    access: { ...RUNNER, grant: true, audit: "once" },
    params: z.object({
      session: SessionId,
      stream: StreamOffer,
      command: z.string(),
      /** True: a person typed it. Absent: a model wrote it, and its output is masked and has a `limit`. */
      typed: z.boolean().optional(),
      unconfined: z.boolean().optional(),
      /**
       * It reads the `stdin` lane. If its caller goes in the middle of `data`, it is stopped. An `awaited`
       * one starts only once a second call brings its `data`. Absent: it has no input.
       */
      input: z.enum(["data", "keys", "awaited"]).optional(),
      /** Present: the text is typed into this open shell. */
      shell: CommandId.optional(),
      mode: Mode.optional(),
      timeout: z.number().positive().optional(),
      /** The open cards that the caller knows of. Absent: none. */
      cards: z.array(z.string()).optional(),
      /** The most bytes wanted of each output, which come at the end and are kept for a retry. Absent: all, as they come. */
      limit: z.int().positive().optional(),
      /** With a `limit`: there are no lanes of output. With `excerpt`, the last record has the start of it, masked. */
      output: z.enum(["excerpt", "none"]).optional(),
      age: Age,
    }),
    result: Nothing,
  },
  /** Fails, with the reason, if the machine would refuse to run one of these typed commands. A card is no refusal. */
  "exec.judge": {
    access: RUNNER,
    params: OfMachine.extend({
      commands: z.array(z.string().max(LIMITS.commandBytes)).max(8),
      mode: Mode.optional(),
    }),
    result: Nothing,
  },
  "shell.open": {
    access: { ...SHELL_USER, audit: "always" },
    params: OfShell.extend({ mode: Mode.optional() }),
    result: Nothing,
  },
  "shell.read": {
    access: SHELL_USER,
    params: OfShell.extend({ offset: z.int().nonnegative(), wait: z.number().max(30).optional() }),
    /** `from` is past `offset` if that output is no longer kept. `exit_code` is null while the shell runs. */
    result: z.object({
      text: z.string(),
      from: z.int(),
      next: z.int(),
      length: z.int(),
      exit_code: z.int().nullable(),
    }),
  },
  "shell.close": { access: SHELL_USER, params: OfShell, result: Nothing },
  "shell.list": {
    access: RUNNER,
    params: OfMachine,
    result: z.array(z.object({ shell: z.string(), length: z.int(), exit_code: z.int().nullable() })),
  },
  /** Refused, with the reason, if `forward.open` would be. */
  "forward.check": { access: SHELL_USER, params: OfMachine, result: Nothing },
  /** Connects to a port once under this id, and carries the connection on `FORWARD_LANES`. */
  "forward.open": {
    access: { ...SHELL_USER, audit: "once" },
    params: OfMachine.extend({
      id: CommandId,
      stream: StreamOffer,
      host: z.string().min(1).max(253),
      port: z.int().min(1).max(65_535),
      /** True: the connection has carried bytes, so if it is gone, no other is made in its place. */
      resumed: z.boolean().optional(),
    }),
    result: Nothing,
  },
  "forward.close": {
    access: AUTHOR,
    urgent: true,
    params: OfMachine.extend({ id: CommandId }),
    result: Nothing,
  },
  /** What runs on the machine, oldest first: all of it for an approver, else the caller's own. */
  "jobs.list": { access: AUTHOR, params: OfMachine, result: z.array(RunningProcess) },
  /** Ends one of those, with all that it started. `stopped` is false if some of it is another account's, as under sudo. */
  "jobs.stop": {
    access: { ...AUTHOR, audit: "always", throttled: false },
    urgent: true,
    params: OfMachine.extend({ id: CommandId }),
    result: z.object({ stopped: z.boolean() }),
  },
} as const satisfies Record<string, MachineMethod>;
