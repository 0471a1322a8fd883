import { LIMITS } from "../../protocol/limits.ts";
import type { Confinement, Mode } from "../../protocol/policy.ts";
import { effectiveMode } from "../limits.ts";
import { knownChange } from "../shell/known-programs.ts";
import type { CommandAccess, Decision, Policy, Situation, Verdict } from "../types.ts";
import { type CommandFacts, commandFacts, everyPlace, type Step } from "./command-facts.ts";
import { commandFloor } from "./command-floor.ts";
import { commandRestriction, coveredByAlways, ruleAllowing } from "./command-rules.ts";
import { decideFile, decidePath } from "./path.ts";
import {
  allowedBy,
  byMode,
  deniedByLimits,
  restrictionOn,
  rulesApply,
  strictest,
  unmatchedVerdict,
} from "./verdicts.ts";

/** How many repositories one line may have checked, since each check is costly. */
const MAX_REPOSITORIES = 8;

/** A line that names a temporary folder may change nothing else, so it is tried read-only first. */
const TEMPORARY = /TMPDIR|\bmktemp\b/;

/** One way in which a line could run, and what that way needs. */
interface RunOption {
  verdict: Verdict;
  confinement: Confinement;
  /** It may write only the files that it redirects to, and has no network. */
  narrow?: boolean;
  /** The steps that run unconfined because they are known to be read-only. */
  trusted?: Step[];
  /** The steps that an allow rule names. */
  named?: Step[];
}

export function decideCommand(access: CommandAccess, situation: Situation, policy: Policy): Decision {
  if (access.command.length > LIMITS.commandBytes) {
    return deniedByLimits("A command can be 120 kB at most. Write a script, and run that.");
  }
  const facts = commandFacts(access.command, situation.directory, policy);
  const closed = commandFloor(facts, situation, policy);
  if (closed) return closed;

  if (access.keystrokes) return decideKeystrokes(situation, policy);

  const judge = new CommandJudge(access, facts, situation, policy);
  const option = judge.choose();
  const reads = facts.steps.flatMap((step) =>
    step.reads.map((file) => ({ file, vouched: option.named?.includes(step) ?? false })),
  );
  const files = [...facts.redirects.map((file) => ({ file, vouched: false })), ...reads];
  const restricted = rulesApply(situation, policy) ? commandRestriction(facts, policy) : undefined;
  const onFiles = [...new Map(files.map((entry) => [JSON.stringify(entry), entry])).values()].map(
    ({ file, vouched }) => decideFile("execute_command", file, situation, policy, vouched),
  );
  const verdict = strictest(
    option.verdict,
    judge.known ? judge.readsRestriction() : undefined,
    policy.sandbox === "missing" ? sandboxMissing(policy) : undefined,
    restricted,
    judge.attemptDenial(),
    ...onFiles,
  );
  const { confinement, trusted = [] } = option;
  // If a card is only about the line's files, approving it opens those files and keeps the sandbox.
  const staysConfined = judge.mode === "plan" || (option.verdict.decision === "allow" && !restricted);
  const onlyByMode = restricted === undefined && onFiles.every(({ decision }) => decision === "allow");
  return {
    ...verdict,
    run: {
      confinement,
      approved: staysConfined ? confinement : "none",
      files: files.map(({ file }) => file),
      narrow: option.narrow,
      readOnly: judge.known && !facts.redirects.some(({ kind }) => kind === "write"),
      trees: trusted.flatMap(({ reading, reads }) => (reading?.deep ? reads.map(({ path }) => path) : [])),
      covers: onlyByMode ? coveredByAlways(facts, situation.directory) : undefined,
    },
  };
}

/** Finds the way to run a line that asks least of people. */
class CommandJudge {
  readonly mode: Mode;
  /** Every command in the line is on the read-only list. */
  readonly known: boolean;
  private readonly own: Step[];
  private readonly repositories = new Map<string, boolean>();

  constructor(
    private readonly access: CommandAccess,
    private readonly facts: CommandFacts,
    private readonly situation: Situation,
    private readonly policy: Policy,
  ) {
    this.mode = effectiveMode(situation.mode, situation.role, policy);
    this.own = facts.steps.filter(({ wrapped }) => !wrapped);
    this.known = facts.plain && this.own.every(({ reading }) => reading);
  }

  choose(): RunOption {
    const { mode, facts, own, known } = this;
    const { role, approver, typed } = this.situation;
    const { command, unconfined, attempt } = this.access;
    const writes = facts.redirects.some(({ kind }) => kind === "write");
    const changes = facts.steps.map(({ words }) => knownChange(words));
    // A command typed by an approver runs unconfined, since they could approve it anyway.
    const typedToRun = typed && mode !== "plan" && (approver || (!known && mode !== "auto"));
    const sandboxed = this.policy.sandbox === "working";
    const confinable = sandboxed && !unconfined && !typedToRun && !changes.includes("machine");
    const mayOnlyRead = confinable && !attempt && !(changes.includes("files") && !TEMPORARY.test(command));
    const free = mode === "auto" && role === "local";

    // With a sandbox, the read-only list is used only for a status command that can't work inside it.
    const beyondSandbox = attempt ? !attempt.overCap : !confinable;
    const asksService =
      own.every(({ reading }) => !reading?.repository && !reading?.deep) &&
      own.some(({ reading }) => reading?.service || (reading?.status && beyondSandbox));
    const trusted = () => (known && (asksService || !sandboxed) ? this.asKnownReadOnly() : undefined);
    const writing = (): RunOption | undefined =>
      mayOnlyRead && known && writes
        ? { verdict: this.readOnlyVerdict(true), confinement: "roots", narrow: true }
        : undefined;
    const readOnly = (): RunOption | undefined =>
      mayOnlyRead && !writes ? { verdict: this.readOnlyVerdict(), confinement: "read-only" } : undefined;
    const inAuto = (): RunOption | undefined =>
      mode === "auto" && (free || (confinable && attempt?.confinement !== "roots"))
        ? { verdict: this.otherVerdict(), confinement: free ? "none" : "roots" }
        : undefined;
    const order =
      !known || free ? [inAuto, trusted, readOnly, writing] : [trusted, readOnly, writing, inAuto];

    const options: RunOption[] = [];
    for (const next of [() => this.byAllowRule(), ...order]) {
      const option = next();
      if (option?.verdict.decision === "allow") return option;
      if (option) options.push(option);
    }
    const beyondRoots = changes.includes("machine") || attempt?.confinement === "roots";
    return (
      options.find(({ verdict }) => verdict.decision === "ask") ?? options[0] ?? this.lastResort(beyondRoots)
    );
  }

  /** What a deny or ask rule on `reads` says of a call that counts as read-only. */
  readsRestriction(): Verdict | undefined {
    return restrictionOn(this.situation, (list) => this.policy.rules.onReads(list), this.policy);
  }

  /** The floor and the deny rules also bind a write that only the sandbox brought to light. */
  attemptDenial(): Verdict | undefined {
    const path = this.access.attempt?.writes;
    if (path === undefined) return undefined;
    const policy: Policy = { ...this.policy, remote: { ...this.policy.remote, roots: ["/"] } };
    const access = { kind: "write", path, named: path } as const;
    const verdict = decidePath("execute_command", access, this.situation, policy);
    return verdict.decision === "deny" && ["floor", "rule"].includes(verdict.source) ? verdict : undefined;
  }

  /** Every command is named by an allow rule or is read-only, and one at least is named. */
  private byAllowRule(): RunOption | undefined {
    if (!this.facts.plain) return undefined;
    const rules = new Map(this.own.map((step) => [step, ruleAllowing(step, this.policy)]));
    const named = this.own.filter((step) => rules.get(step));
    const rule = named[0] && rules.get(named[0]);
    const trusted = this.own.filter((step) => this.mode === "plan" || !rules.get(step));
    if (!rule || !trusted.every((step) => this.isSafeUnconfined(step))) return undefined;
    return { verdict: allowedBy(rule), confinement: "none", trusted, named };
  }

  private asKnownReadOnly(): RunOption | undefined {
    const { own, facts } = this;
    if (!own.every((step) => this.isSafeUnconfined(step))) return undefined;
    // A line that does nothing but read and write the files that it names is as allowed as they are.
    const onlyFiles =
      !own.some(({ reading }) => reading?.status) &&
      (facts.redirects.length > 0 || own.some(({ reads }) => reads.length > 0));
    return { verdict: this.readOnlyVerdict(onlyFiles), confinement: "none", trusted: own };
  }

  /** How a line runs that no other option suits. `beyondRoots`: even the sandbox that writes under the roots won't do. */
  private lastResort(beyondRoots: boolean): RunOption {
    const { situation, policy, mode } = this;
    const verdict = this.otherVerdict();
    const needsApprover = (reason: string): RunOption => {
      const card: Verdict = { decision: "ask", source: "mode", reason, forApprover: true };
      return {
        verdict: mode === "auto" ? strictest(card, verdict) : strictest(verdict, card),
        confinement: "none",
      };
    };
    if (situation.role === "local") return { verdict, confinement: "none" };
    if (policy.sandbox === "broken" && mode === "auto")
      return needsApprover(`No sandbox works on ${policy.hostname}, so this needs approval.`);
    if (policy.sandbox !== "working") return { verdict, confinement: "none" };
    if (mode === "auto" || beyondRoots) return needsApprover("Leaving the sandbox needs approval.");
    return { verdict, confinement: "roots" };
  }

  private readOnlyVerdict(pastGate = false): Verdict {
    const { situation, policy } = this;
    const restricted = this.readsRestriction();
    if (restricted) return restricted;
    const rule = policy.rules.onReads("allow");
    if (rule) return allowedBy(rule);
    return strictest(byMode("read", this.mode), pastGate ? undefined : unmatchedVerdict(situation, policy));
  }

  private otherVerdict(): Verdict {
    return strictest(byMode("command", this.mode), unmatchedVerdict(this.situation, this.policy));
  }

  private isSafeUnconfined({ reading, places }: Step): boolean {
    if (!reading || (reading.deep && this.situation.secretsInTrees)) return false;
    const repositories = reading.repository ? everyPlace(reading.repository, places) : [];
    return repositories.every((directory) => this.mayUseRepository(directory));
  }

  /** Git obeys its repository's config, and reads all of the repository, which may begin above the roots. */
  private mayUseRepository(directory: string): boolean {
    const { repositories, situation, policy, facts } = this;
    if (!repositories.has(directory) && repositories.size < MAX_REPOSITORIES) {
      const top = policy.disk.tameRepository(directory);
      const readable = top && decidePath("execute_command", facts.locate("read", top), situation, policy);
      repositories.set(directory, readable ? readable.decision === "allow" : false);
    }
    return repositories.get(directory) ?? false;
  }
}

function sandboxMissing({ hostname }: Policy): Verdict {
  const reason = `${hostname} has "sandbox: require" in its config.yaml, and no sandbox works there. The daemon's log says why.`;
  return deniedByLimits(reason);
}

/** Judges keys typed into an open shell. They could do anything, so every deny or ask rule on commands matches them. */
function decideKeystrokes(situation: Situation, policy: Policy): Decision {
  const mode = effectiveMode(situation.mode, situation.role, policy);
  const ruled = restrictionOn(situation, (list) => policy.rules.onCommandStarting(list, ""), policy);
  const inShell = shellRestriction(mode, situation, policy);
  return {
    ...strictest(byMode("command", mode), inShell, ruled, unmatchedVerdict(situation, policy)),
    run: { readOnly: false, confinement: "none", approved: "none", files: [], trees: [] },
  };
}

/** An open shell is never sandboxed. */
function shellRestriction(
  mode: Mode,
  { role }: Situation,
  { sandbox, hostname }: Policy,
): Verdict | undefined {
  if (sandbox === "missing") return deniedByLimits(`${hostname} requires a sandbox, and a shell has none.`);
  if (sandbox !== "working" || mode !== "auto" || role === "local") return undefined;
  const reason = "A shell is outside the sandbox, so this needs approval.";
  return { decision: "ask", source: "mode", reason };
}
