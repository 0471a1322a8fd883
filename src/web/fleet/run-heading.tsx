import { Link } from "wouter";
import { RUN_STATUSES } from "../../present/runs.ts";
import { revealCommand, revealText } from "../../present/text.ts";
import type { RunPlan, RunStatus, RunSummary } from "../../protocol/runs.ts";
import { count } from "../ui/format.ts";
import { Fact, Facts } from "../ui/sections.tsx";

const COLOURS: Record<RunStatus, string> = {
  running: "text-accent",
  stopping: "text-warn",
  ok: "text-good",
  failed: "text-bad",
  stopped: "text-muted",
  rolled_back: "text-warn",
};

export function StatusMark({ status }: { status: RunStatus }) {
  return (
    <span className={`flex shrink-0 items-center gap-1.5 font-medium text-xs ${COLOURS[status]}`}>
      <span className="size-1.5 rounded-full bg-current" />
      {RUN_STATUSES[status]}
    </span>
  );
}

export function Title({ summary: { kind, title } }: { summary: RunSummary }) {
  return kind === "exec" ? <code className="text-[13px]">$ {revealText(title)}</code> : title;
}

/** What a run does and how, with nothing in its commands hidden. */
export function PlanFacts({ plan }: { plan: RunPlan }) {
  const { task, check, rollback, canary, batch, timeout, mode, unattended } = plan;
  const pace = [
    canary && `${count(canary)} first`,
    batch ? `${count(batch)} at a time` : canary && "the rest",
  ].filter(Boolean);
  const limits = [
    pace.join(", then "),
    !("upgrade" in task) && `${count(timeout)} s for each machine`,
    mode && `${mode} mode`,
    plan.input === "given" && "with standard input",
  ];
  return (
    <Facts>
      <Fact name="Begun by">
        {unattended && (
          <>
            One of your{" "}
            <Link href={`/${unattended}s`} className="text-accent underline underline-offset-2">
              {unattended}s
            </Link>
            , so it can only look.
          </>
        )}
      </Fact>
      {"command" in task && <Fact name="Command">{code(task.command)}</Fact>}
      {"upgrade" in task && <Fact name="Task">Upgrade to the hub's build</Fact>}
      {"prompt" in task && (
        <>
          <Fact name="Question">
            <span className="whitespace-pre-wrap">{task.prompt}</span>
          </Fact>
          <Fact name="Choices">{task.choices?.join(", ")}</Fact>
          <Fact name="Files">{task.attachments?.map(({ name }) => name).join(", ")}</Fact>
        </>
      )}
      <Fact name="Check">{check && code(check)}</Fact>
      <Fact name="Rollback">{rollback && code(rollback)}</Fact>
      <Fact name="Limits">{limits.filter(Boolean).join(" · ")}</Fact>
    </Facts>
  );
}

function code(command: string) {
  return <code className="whitespace-pre-wrap text-xs leading-5">{revealCommand(command)}</code>;
}
