import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { answerPrompt, runAnsweringTurn } from "../../agent/answer.ts";
import { type Turn as AgentTurn, runTurn } from "../../agent/loop.ts";
import { coordinatorPrompt, type PromptFacts, systemPrompt } from "../../agent/prompt.ts";
import type { Tool } from "../../agent/tool.ts";
import { FarhandError } from "../../base/errors.ts";
import { readBytes } from "../../platform/files.ts";
import { describeSudo } from "../../platform/processes/sudo.ts";
import { accountName, describeSystem } from "../../platform/system.ts";
import { unmatchedVerdict } from "../../policy/decide/verdicts.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { Mode } from "../../protocol/policy.ts";
import type { Masker } from "../../secrets/masker.ts";
import type { Jobs } from "../../tools/commands/jobs.ts";
import { decodeFile, NOT_UTF8, withRemark } from "../../tools/output/text.ts";
import { type ToolServices, toolbox } from "../../tools/toolbox.ts";
import { imageReader } from "../attachments/attachments.ts";
import { locatePath } from "../gate/judge.ts";
import type { PathGate } from "../gate/path-gate.ts";
import { likelySandbox } from "../gate/tool-context.ts";
import type { Processes } from "../processes/processes.ts";
import { everySkill, forModel, loadSkill } from "../project/definitions.ts";
import type { ChangeRecorder } from "../project/undo/recorder.ts";
import type { Message } from "../sessions/turn-queue.ts";
import type { Engine, Turn } from "./engine.ts";
import type { McpServers } from "./mcp/servers.ts";
import { modelChoiceFor } from "./models.ts";
import { TurnFleet } from "./turn-fleet.ts";

const MAX_INSTRUCTION_BYTES = 100_000;

/** What the model is told and offered, besides the toolbox. */
interface Briefing {
  system: string;
  loadSkill?: ToolServices["skills"];
  mcpTools?: Tool[];
}

/** Runs a turn with Farhand's own agent loop, and this machine's model and tools. */
export class AgentEngine implements Engine {
  /** The last turn's prompt. The next is nearly always the same, and masking it would hold up the first token. */
  private prompt = { raw: "", masked: "" };

  constructor(
    private readonly deps: { jobs: Jobs; processes: Processes; mcp: McpServers; changes: ChangeRecorder },
  ) {}

  fixedMode(message: Message): Mode | undefined {
    return isReview(message) ? "plan" : undefined;
  }

  async run(turn: Turn): Promise<void> {
    const { machine, message, session } = turn;
    const { jobs, changes } = this.deps;
    const { unattended } = message.principal;
    const fleet = new TurnFleet(turn);
    // The hub is asked first, so that its answer is on the way while the briefing is put together.
    const [onOthers, { system, loadSkill, mcpTools = [] }] = await Promise.all([
      unattended ? undefined : fleet.abilities(),
      this.brief(turn, fleet.targets),
    ]);
    const own = toolbox({ jobs, fleet, onOthers, search: machine.config().search, skills: loadSkill });
    const tools = [...own.map((tool) => changes.recording(tool, message)), ...mcpTools];
    const review = isReview(message);
    const withheld = unattended ? ["propose_plan", "ask_user"] : review ? ["propose_plan"] : [];
    const agentTurn: AgentTurn = {
      ...turn.callContext,
      tools: tools.filter(({ name }) => !withheld.includes(name)),
      // A message that arrives during a review or unattended work is not part of it, and must not be held to its mode.
      takeQueued: review || unattended ? () => undefined : turn.takeQueued,
      session: session.row.id,
      system: this.mask(system, machine.masker),
      choice: () => modelChoiceFor(turn),
      images: () => imageReader(session.log.history()),
    };
    const running = message.answer
      ? runAnsweringTurn(agentTurn, message.answer, () => session.turns.timeLeft)
      : runTurn(agentTurn);
    await running.finally(() => fleet.close());
  }

  private async brief(turn: Turn, targets: readonly Target[] | undefined): Promise<Briefing> {
    const { machine, message, session } = turn;
    // A coordinator has nothing that touches its own machine.
    if (targets) {
      const hostnames = targets.map(({ hostname }) => hostname);
      return { system: coordinatorPrompt(hostnames, readInstructions(machine.paths.instructions)) };
    }
    await machine.probe();
    const gate = turn.pathGate();
    // The keeper starts while the model thinks. If it can't, the first command says why.
    this.deps.processes.prepare(likelySandbox(machine, gate.situation)).catch(() => undefined);
    const skills = everySkill(gate).filter(({ problem }) => !problem);
    const { tools, problems } = await this.deps.mcp.offer(turn.signal);
    for (const text of problems) {
      const reported = session.log.history().some((event) => event.type === "report" && event.text === text);
      if (!reported) session.log.append([{ type: "report", text, warning: true }]);
    }
    return {
      system: systemPrompt({
        ...(await promptFacts(turn.pathGate())),
        skills: forModel(skills),
        shortAnswer: message.answer && answerPrompt(message.answer),
      }),
      loadSkill: skills.length > 0 ? (name, file) => loadSkill(turn.pathGate(), name, file) : undefined,
      mcpTools: tools,
    };
  }

  private mask(raw: string, masker: Masker): string {
    if (raw !== this.prompt.raw) this.prompt = { raw, masked: masker.mask(raw) };
    return this.prompt.masked;
  }
}

function isReview({ builtIn }: Message): boolean {
  return builtIn?.name === "review";
}

async function promptFacts(gate: PathGate): Promise<PromptFacts> {
  const { machine, situation } = gate;
  const name = existsSync(join(situation.directory, "AGENTS.md")) ? "AGENTS.md" : "CLAUDE.md";
  // A project's instructions can be a link to anything, so they are read like any other file: through the gate.
  const project = locatePath("read", name, situation.directory);
  const policy = machine.policy();
  const unmatched = unmatchedVerdict(situation, policy)?.decision;
  return {
    hostname: machine.hostname(),
    os: `${describeSystem()}, ${process.arch}`,
    account: accountName(),
    directory: situation.directory,
    sandbox: policy.sandbox === "working",
    limits: situation.role === "local" ? undefined : policy.remote,
    unattended: situation.unattended
      ? policy.rules.permissions.unattended.map(({ text }) => text)
      : undefined,
    unmatched: unmatched === "allow" ? undefined : unmatched,
    machineInstructions: readInstructions(machine.paths.instructions),
    projectInstructions: gate.allows(project) ? readInstructions(project.path) : undefined,
    sudo: await describeSudo(),
  };
}

function readInstructions(path: string): string | undefined {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found?.isFile()) return undefined;
  if (found.size > MAX_INSTRUCTION_BYTES) {
    const message = `${path} is over 100 kB, and it goes into every model call. Shorten it.`;
    throw new FarhandError("too_large", message);
  }
  const { text, lossy } = decodeFile(readBytes(path) ?? Buffer.alloc(0));
  return lossy ? withRemark(text, NOT_UTF8) : text;
}
