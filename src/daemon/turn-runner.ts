import { compact, findCut } from "../agent/compaction.ts";
import { runSingle, runTurn } from "../agent/loop.ts";
import { coordinatorPrompt, systemPrompt } from "../agent/prompt.ts";
import { realPath } from "../platform/files.ts";
import { leastOf } from "../policy/limits.ts";
import { typedCommand } from "../protocol/messages.ts";
import type { Mode } from "../protocol/modes.ts";
import { type Means, toolbox } from "../tools/toolbox.ts";
import { imageReader } from "./attachments/images.ts";
import { chooseModel, contextTokens } from "./choose-model.ts";
import { execTool, keystrokesTool } from "./exec/tools.ts";
import { TurnFleet } from "./fleet/turn-fleet.ts";
import { admitWork } from "./gate/admission.ts";
import { type Standing, TurnGate } from "./gate/gate.ts";
import { prepareSandbox } from "./gate/launch.ts";
import { PathGate } from "./gate/path-gate.ts";
import type { DaemonParts } from "./methods.ts";
import { everySkill, forModel, loadSkill } from "./project/skills.ts";
import { reverse } from "./project/undo/reverse.ts";
import { machineInstructions, promptFacts } from "./prompt-facts.ts";
import type { TurnRunner } from "./sessions/active-sessions.ts";
import { filesOf } from "./sessions/files.ts";
import type { SessionLog } from "./sessions/log.ts";
import type { Message } from "./sessions/turn-queue.ts";

/** Gives the agent loop this machine's model, tools and gate. */
export function turnRunner(parts: Omit<DaemonParts, "sessions">): TurnRunner {
  const { jobs, audit, listing, changes, mcp, leases } = parts;
  // The prompt is nearly always the last turn's, and masking it would hold up the first token.
  let prompt = { raw: "", masked: "" };
  function maskPrompt(raw: string): string {
    if (raw !== prompt.raw) prompt = { raw, masked: parts.machine.masker.mask(raw) };
    return prompt.masked;
  }
  return {
    admit(row, message) {
      const once = message.terms.builtIn?.name === "review" || undefined;
      const asked = {
        session: row.id,
        directory: row.directory,
        mode: once ? "plan" : (message.terms.mode ?? row.mode),
      };
      const machine = listing.machineFor(row, () => message.author.id);
      const { mode, lowered } = admitWork(machine, writerOf(message), asked, audit);
      return { mode, lowered, once };
    },

    async run(session, { message, signal, joined, takeQueued }) {
      const { row, log } = session;
      const writer = () => {
        // Among equals it is the one who joined, who must not borrow the first writer's approvals or grant.
        const [first = message, ...rest] = [
          ...joined.filter(({ author }) => author.id !== message.author.id),
          message,
          ...joined,
        ];
        return leastOf(writerOf(first), ...rest.map(writerOf));
      };
      const machine = listing.machineFor(row, () => writer().person.id);
      const standing: Standing = () => {
        const { person, role, approver, via } = writer();
        const place = {
          directory: realPath(row.directory),
          ownFiles: realPath(filesOf(row.id, machine.paths)),
        };
        return {
          person,
          role,
          approver,
          via,
          mode: message.terms.builtIn?.name === "review" ? "plan" : currentMode(log),
          ...place,
        };
      };
      const bench = {
        journal: log,
        signal,
        gate: new TurnGate({ machine, session, signal }, standing, audit, leases),
      };
      const pathGate = () =>
        new PathGate(machine, standing(), { person: writer().person, session: row.id }, audit);
      const choice = () => {
        const { model, effort } = log.summary();
        return {
          // Whoever began the turn pays for it, whoever joins.
          model: chooseModel(machine, model, message.reach),
          contextTokens: contextTokens(machine, model),
          effort: effort ?? undefined,
        };
      };
      const report = (text: string) => void log.append([{ type: "report", text }]);

      const { exec, builtIn } = message.terms;
      if (builtIn?.name === "undo" || builtIn?.name === "redo") {
        const reversal = await reverse(builtIn.name, changes.journalOf(row.id), pathGate());
        report(reversal.report);
        if (reversal.failure) throw reversal.failure;
        return;
      }
      if (builtIn?.name === "compact") {
        const cut = findCut(log.history());
        return cut
          ? compact(cut, { ...bench, ...choice() }, builtIn.argument)
          : report("There is nothing to compact.");
      }
      if (exec) {
        const { shell, typed } = exec;
        const tool =
          shell === undefined ? execTool(parts, exec) : keystrokesTool(parts, shell, message.author.id);
        return runSingle(
          { tool: tool.name, input: { command: message.text }, typed },
          { ...bench, tools: [tool] },
        );
      }

      const targets = log.history().find((event) => event.type === "session")?.targets;
      const fleet = new TurnFleet(machine, () => writer().message, targets);
      const toolsWith = (means: Omit<Means, "jobs" | "fleet">) =>
        toolbox({ jobs, fleet, ...means }).map((tool) => changes.watching(tool, message, jobs));
      const command = typedCommand(message.text);
      if (command !== undefined) {
        const call = { tool: "execute_command", input: { command }, typed: true };
        return runSingle(call, { ...bench, tools: toolsWith({}) });
      }
      // A coordinator has nothing that touches its own machine.
      if (!targets) prepareSandbox(machine, standing(), machine.policy());
      const skills = targets ? [] : everySkill(pathGate()).filter(({ problem }) => !problem);
      const [offered, onOthers] = await Promise.all([
        targets ? undefined : mcp.offer(signal),
        fleet.abilities(),
      ]);
      const tools = toolsWith({
        onOthers,
        search: machine.config().search,
        skills: skills.length > 0 ? (name, file) => loadSkill(pathGate(), name, file) : undefined,
      });
      tools.push(...(offered?.tools ?? []));
      for (const problem of offered?.problems ?? []) {
        if (!log.history().some((event) => event.type === "report" && event.text === problem))
          log.append([{ type: "report", text: problem, warning: true }]);
      }
      const system = targets
        ? coordinatorPrompt(
            targets.map(({ hostname }) => hostname),
            machineInstructions(machine),
          )
        : systemPrompt({
            ...(await promptFacts(machine, standing())),
            skills: forModel(skills),
          });
      return runTurn({
        ...bench,
        tools: builtIn ? tools.filter(({ name }) => name !== "propose_plan") : tools,
        // What arrives during a review is not part of it, and must not be held to its mode.
        takeQueued: builtIn ? () => undefined : takeQueued,
        session: row.id,
        system: maskPrompt(system),
        choice,
        images: () => imageReader(log.history()),
      }).finally(() => fleet.close());
    },
  };
}

function writerOf(message: Message) {
  const { role, approver, via } = message.terms;
  return { message, person: message.author, role, approver, via };
}

/** The mode that the running turn was last given. One that was lowered stays lowered, as its windows show it. */
function currentMode(log: SessionLog): Mode {
  const latest = log
    .history()
    .findLast((event) => event.type === "turn" || (event.type === "settings" && event.mode));
  return (latest && "mode" in latest && latest.mode) || "plan";
}
