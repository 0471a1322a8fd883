import type { Command } from "commander";
import { FarhandError } from "../../base/errors.ts";
import { machineOf } from "../../base/ids.ts";
import { hubAccess, requireAccess } from "../../client/node/hub-access.ts";
import { describeOccurrence } from "../../present/routines.ts";
import { plainText } from "../../present/text.ts";
import type { Routine, RoutineNotice, Schedule } from "../../protocol/routes/routines.ts";
import type { Input, RouteName } from "../../protocol/routes/table.ts";
import { type ClientOptions, callHubWithKey, withHub } from "../connections/hub.ts";
import { followRun } from "../fleet/run.ts";
import { examples } from "../parsing/lazy-command.ts";
import { machineList } from "../parsing/machine-list.ts";
import { withClientOptions } from "../parsing/options.ts";
import { choices } from "../parsing/values.ts";
import { print, printJson, printOutcome, printTable, remark } from "../process/output.ts";
import { shortSessionId } from "../sessions/ids.ts";

const ANSWER_MS = 30_000;
const MACHINES = "whole names, globs or labels: a,b or prod-* or env=prod,!web-3";
const NOTIFY = [
  "--notify <url>",
  "also post its notices to this webhook of Slack's or Mattermost's",
] as const;

type Kind = "schedule" | "trigger";

interface AddOptions extends ClientOptions {
  ask?: string;
  choices?: string[];
  notify?: string;
  cron: string;
  timeZone?: string;
}

export function schedulesCommand(schedules: Command): void {
  schedules
    .description("Ask or run something on a timetable, and hear only of what changes")
    .addHelpText(
      "after",
      examples(
        "schedules add units env=prod --cron '*/10 * * * *' -- systemctl --failed --no-legend",
        "schedules add disks 'web-*' --cron '0 7 * * *' --ask 'Is any disk over 85% full?' --choices yes,no",
      ),
    );
  withClientOptions(schedules.command("add <name>"))
    .description("Add a schedule, and try it")
    .argument("<machines>", MACHINES, machineList)
    .argument("[command...]", "after --; it may only look")
    .requiredOption("--cron <expression>", "when, such as '*/15 * * * *' or @daily")
    .option("--time-zone <zone>", "the expression's (default: this computer's)")
    .option("--ask <prompt>", "a question for each machine's agent, in place of a command")
    .option("--choices <a,b,c>", "have each agent answer with one of these", choices)
    .option(...NOTIFY)
    .action(addSchedule);
  withClientOptions(schedules.command("run <name>"))
    .description("Run a schedule now, notices included")
    .action(async (name, options) => follow((await call(options, "schedules.run", { name })).run, options));
  addCommonCommands(schedules, "schedule");
}

export function triggersCommand(triggers: Command): void {
  triggers
    .description("Have a machine's agent look into each alert that is posted to a URL")
    .addHelpText("after", examples("triggers add pages env=prod --ask 'Find the cause, and propose a fix.'"));
  withClientOptions(triggers.command("add <name>"))
    .description("Add a trigger, and print the secret URL to post to")
    .argument("<machines>", MACHINES, machineList)
    .requiredOption("--ask <prompt>", "what the agent is to do with an alert")
    .option(...NOTIFY)
    .action(async (name, machines, { ask, notify, ...options }) => {
      const added = await call(options, "triggers.add", { name, machines, prompt: ask, notify });
      printOutcome(options, added, added.url);
    });
  addCommonCommands(triggers, "trigger");
}

export function noticesCommand(notices: Command): void {
  withClientOptions(notices)
    .description("Show the latest notices of your schedules and triggers")
    .option("--all", "also those that you have dismissed")
    .option("--dismiss", "then take them out of your inbox")
    .action(showNotices);
}

function addCommonCommands(parent: Command, kind: Kind): void {
  const command = (usage: string, description: string) =>
    withClientOptions(parent.command(usage, { isDefault: usage === "list" })).description(description);
  command("list", `List your ${kind}s`).action((options) => list(kind, options));
  command("history <name>", "List what it has done lately").action((name, options) =>
    showHistory(kind, name, options),
  );
  for (const [verb, paused] of [
    ["pause", true],
    ["resume", false],
  ] as const) {
    command(
      `${verb} <name>`,
      paused ? "Start nothing until it is resumed" : "Go on, with your access",
    ).action(async (name, options) => {
      await call(options, `${kind}s.update`, { name, paused });
      printOutcome(options, { name, paused }, `${name} is ${paused ? "paused" : "active"}.`);
    });
  }
  command("remove <name>", `Remove a ${kind}`).action(async (name, options) => {
    await call(options, `${kind}s.remove`, { name });
    printOutcome(options, { name }, `Removed ${name}.`);
  });
}

function call<Name extends RouteName>(options: ClientOptions, route: Name, input: Input<Name>) {
  return callHubWithKey(requireAccess(hubAccess(options)), route, input, AbortSignal.timeout(ANSWER_MS));
}

function follow(run: string, options: ClientOptions): Promise<void> {
  return withHub(options, (hub) => followRun(hub, run, { json: options.json }));
}

async function addSchedule(
  name: string,
  machines: string,
  words: string[],
  options: AddOptions,
): Promise<void> {
  const {
    ask: prompt,
    choices,
    cron,
    notify,
    timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone,
  } = options;
  if ((prompt === undefined) === (words.length === 0))
    throw new FarhandError("invalid", "Give either a question with --ask, or a command after --.");
  const task = prompt === undefined ? { command: words.join(" ") } : { prompt };
  const { run, next } = await call(options, "schedules.add", {
    name,
    machines,
    cron,
    time_zone: timeZone,
    notify,
    choices,
    ...task,
  });
  remark(
    `Added ${name}, which next runs at ${new Date(next).toLocaleString("sv", { timeZone })} in ${timeZone}. Trying it now.`,
  );
  await follow(run, options);
  // The schedule is added, whatever its trial found.
  process.exitCode = 0;
  remark("From now on, it speaks only when this outcome changes.");
}

async function list(kind: Kind, options: ClientOptions): Promise<void> {
  const routines: (Routine & Partial<Schedule>)[] = await call(options, `${kind}s.list`, {});
  if (options.json) return printJson(routines);
  if (routines.length === 0) return remark(`You have no ${kind}s. "farhand ${kind}s --help" has an example.`);
  const timed = <T>(cells: T[]) => (kind === "schedule" ? cells : []);
  printTable(
    ["name", "state", "machines", ...timed(["cron", "next"]), "last", "task"],
    routines.map(({ name, state, machines, cron, time_zone, next, last, prompt = "", command }) => [
      name,
      { text: state, style: state === "active" ? "green" : "yellow" },
      machines,
      ...timed([`${cron} ${time_zone}`, next ?? ""]),
      last ? describeOccurrence(last) : "",
      command === undefined ? prompt : `$ ${command}`,
    ]),
  );
}

async function showHistory(kind: Kind, name: string, options: ClientOptions): Promise<void> {
  const history = await call(options, `${kind}s.history`, { name });
  if (options.json) return printJson(history);
  if (history.length === 0) return remark(`${name} has done nothing yet.`);
  printTable(
    ["time", "outcome", "run", "detail"],
    history.map((entry) => [entry.at, describeOccurrence(entry), entry.run ?? "", entry.detail]),
  );
}

async function showNotices(options: ClientOptions & { all?: boolean; dismiss?: boolean }): Promise<void> {
  const notices = await call(options, "notices.list", { all: options.all });
  if (options.json) printJson(notices);
  else if (notices.length === 0) remark("There are no notices.");
  for (const notice of options.json ? [] : notices.toReversed()) {
    const { at, title, body, page, webhook } = notice;
    const link = new URL(page, requireAccess(hubAccess(options)).hub);
    print(plainText(`${at}  ${title}\n${body}\n${link}\n${nextStep(notice)}`));
    if (webhook?.problem)
      remark(
        `Its webhook ${webhook.status === "failed" ? "failed" : "is tried again"}: ${webhook.problem}`,
        "yellow",
      );
  }
  if (options.dismiss) await call(options, "notices.dismiss", { ids: notices.map(({ id }) => id) });
}

/** The terminal's way to what a notice links to, as a line. */
function nextStep({ session, run }: RoutineNotice): string {
  if (!session) return run ? `To see it: farhand runs show ${run}\n` : "";
  return `To go on: farhand ask ${machineOf(session).slice(0, 8)} --session ${shortSessionId(session)} …\n`;
}
