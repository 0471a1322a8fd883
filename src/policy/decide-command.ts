import type { Confinement } from "../protocol/effects.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Mode } from "../protocol/modes.ts";
import { type CommandFacts, commandFacts, everyPlace, type Step } from "./command-facts.ts";
import { commandFloor } from "./command-floor.ts";
import { commandRestriction, ruleAllowing } from "./command-rules.ts";
import { decideKeystrokes } from "./decide-keystrokes.ts";
import { decidePath } from "./decide-path.ts";
import { effectiveMode } from "./limits.ts";
import { byMode } from "./mode-table.ts";
import { allowedBy, gate, isBound, restriction, strictest } from "./steps.ts";
import type { CommandAccess, Decision, Policy, Situation, Verdict } from "./types.ts";

/** Looking at one runs git. */
const MAX_REPOSITORIES = 8;

/** One way in which a line could run, and what that way needs. */
interface Way {
  verdict: Verdict;
  confinement: Confinement;
  /** It may write only beside the files that it redirects to, and has no network. */
  narrow?: boolean;
  /** The steps that run unconfined on the strength of being read-only. */
  trusted?: Step[];
  /** The steps that an allow rule names. */
  named?: Step[];
}

export function decideCommand(
  access: CommandAccess,
  typed: boolean,
  situation: Situation,
  policy: Policy,
): Decision {
  if (access.command.length > LIMITS.commandBytes) {
    return {
      decision: "deny",
      source: "limits",
      reason: "A command can be 120 kB at most. Write a script, and run that.",
    };
  }
  const facts = commandFacts(access.command, situation.directory, policy);
  const closed = commandFloor(facts, situation, policy);
  if (closed) return closed;

  if (access.keystrokes) return decideKeystrokes(situation, policy);

  const judge = new CommandJudge(facts, situation, policy);
  const way = judge.choose(access.unconfined === true, typed);
  const reads = facts.steps.flatMap((step) =>
    step.reads.map((file) => ({ file, vouched: way.named?.includes(step) ?? false })),
  );
  const files = [...facts.redirects.map((file) => ({ file, vouched: false })), ...reads];
  const verdict = strictest(
    way.verdict,
    judge.known ? judge.readsRestriction() : undefined,
    policy.sandbox === "missing" ? sandboxMissing(policy) : undefined,
    isBound(situation, policy) ? commandRestriction(facts, policy) : undefined,
    ...[...new Map(files.map((entry) => [JSON.stringify(entry), entry])).values()].map(({ file, vouched }) =>
      decidePath("execute_command", file, situation, policy, vouched),
    ),
  );
  const { confinement, trusted = [] } = way;
  return {
    ...verdict,
    run: {
      confinement,
      // No approval lets a command change things in plan mode.
      approved: judge.mode === "plan" ? confinement : "none",
      files: files.map(({ file }) => file),
      narrow: way.narrow,
      readOnly: judge.known && !facts.redirects.some(({ kind }) => kind === "write"),
      trees: trusted.flatMap(({ reading, reads }) => (reading?.deep ? reads.map(({ path }) => path) : [])),
    },
  };
}

/** Finds the way to run a line that asks least of people while giving true answers. */
class CommandJudge {
  readonly mode: Mode;
  /** Every command in the line is on the read-only list. */
  readonly known: boolean;
  private readonly own: Step[];
  private readonly repositories = new Map<string, boolean>();

  constructor(
    private readonly facts: CommandFacts,
    private readonly situation: Situation,
    private readonly policy: Policy,
  ) {
    this.mode = effectiveMode(situation.mode, situation.role, policy);
    this.own = facts.steps.filter(({ wrapped }) => !wrapped);
    this.known = facts.plain && this.own.every(({ reading }) => reading);
  }

  choose(unconfined: boolean, typed: boolean): Way {
    const { mode, facts, own, known } = this;
    const { role, approver, found } = this.situation;
    const writes = facts.redirects.some(({ kind }) => kind === "write");
    // What a person types is meant to take effect, where they could make it.
    const meant = typed && mode !== "plan" && (approver || (!known && mode !== "auto"));
    const confinable = this.policy.sandbox === "working" && !unconfined && !meant && !found?.unmaskable;
    const free = mode === "auto" && role === "local";

    // Where there is a sandbox, the read-only list is trusted only with what a sandbox would get wrong.
    const statusOnly =
      facts.redirects.length === 0 &&
      own.some(({ reading }) => reading?.status) &&
      own.every(({ reading, reads }) => reads.length === 0 && !reading?.repository);
    const trusted = () =>
      known && (statusOnly || this.policy.sandbox !== "working") ? this.trustedWay() : undefined;
    const writing = (): Way | undefined =>
      confinable && known && writes
        ? { verdict: this.readOnlyVerdict(true), confinement: "roots", narrow: true }
        : undefined;
    const readOnly = (): Way | undefined =>
      confinable && !writes ? { verdict: this.readOnlyVerdict(), confinement: "read-only" } : undefined;
    const inAuto = (): Way | undefined =>
      confinable && mode === "auto"
        ? { verdict: this.otherVerdict(), confinement: free ? "none" : "roots" }
        : undefined;
    const order =
      !known || free ? [inAuto, trusted, readOnly, writing] : [trusted, readOnly, writing, inAuto];

    const ways: Way[] = [];
    for (const attempt of [() => this.namedWay(), ...order]) {
      const way = attempt();
      if (way?.verdict.decision === "allow") return way;
      if (way) ways.push(way);
    }
    return ways.find(({ verdict }) => verdict.decision === "ask") ?? ways[0] ?? this.unconfinedWay();
  }

  /** What a deny or ask rule on `reads` says of a call that counts as read-only. */
  readsRestriction(): Verdict | undefined {
    const { situation, policy } = this;
    return isBound(situation, policy) ? restriction((list) => policy.rules.onReads(list), policy) : undefined;
  }

  /** Every command is named by an allow rule or is read-only, and one at least is named. */
  private namedWay(): Way | undefined {
    if (!this.facts.plain) return undefined;
    const rules = new Map(this.own.map((step) => [step, ruleAllowing(step, this.policy)]));
    const named = this.own.filter((step) => rules.get(step));
    const rule = named[0] && rules.get(named[0]);
    const trusted = this.own.filter((step) => this.mode === "plan" || !rules.get(step));
    if (!rule || !trusted.every((step) => this.isSafeUnconfined(step))) return undefined;
    return { verdict: allowedBy(rule), confinement: "none", trusted, named };
  }

  private trustedWay(): Way | undefined {
    const { own, facts } = this;
    if (!own.every((step) => this.isSafeUnconfined(step))) return undefined;
    // A line that does nothing but read and write the files that it names is as allowed as they are.
    const onlyFiles =
      !own.some(({ reading }) => reading?.status) &&
      (facts.redirects.length > 0 || own.some(({ reads }) => reads.length > 0));
    return { verdict: this.readOnlyVerdict(onlyFiles), confinement: "none", trusted: own };
  }

  private unconfinedWay(): Way {
    const { situation, policy, mode } = this;
    const verdict = this.otherVerdict();
    if (policy.sandbox !== "working" || situation.role === "local") return { verdict, confinement: "none" };
    if (mode !== "auto" && !situation.found?.unmaskable) {
      return { verdict, confinement: situation.approver ? "none" : "roots" };
    }
    const reason = situation.found?.unmaskable
      ? "The sandbox could not find all that it must hide here, so this would run outside it."
      : "Leaving the sandbox needs approval.";
    const leaving: Verdict = { decision: "ask", source: "mode", reason, forApprover: true };
    return { verdict: strictest(leaving, verdict), confinement: "none" };
  }

  private readOnlyVerdict(pastGate = false): Verdict {
    const { situation, policy } = this;
    const restricted = this.readsRestriction();
    if (restricted) return restricted;
    const rule = policy.rules.onReads("allow");
    if (rule) return allowedBy(rule);
    return strictest(byMode("read", this.mode), pastGate ? undefined : gate(situation, policy));
  }

  private otherVerdict(): Verdict {
    return strictest(byMode("command", this.mode), gate(this.situation, this.policy));
  }

  private isSafeUnconfined({ reading, places }: Step): boolean {
    if (!reading || (reading.deep && this.situation.found?.secretsInTrees)) return false;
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
  return { decision: "deny", source: "limits", reason };
}
