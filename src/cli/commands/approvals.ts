import { type Command, Option } from "commander";
import { FarhandError, isKind, messageOf } from "../../base/errors.ts";
import { answerCard } from "../../client/cards.ts";
import type { Connection } from "../../client/connection.ts";
import { allMachines } from "../../client/lists.ts";
import { hubAccess } from "../../client/node/hub-access.ts";
import { machineIdentity, thisHostname } from "../../config/credentials.ts";
import { farhandPaths } from "../../config/paths.ts";
import { findMachine } from "../../fleet/targets.ts";
import { replyTo, sudoPrompt } from "../../present/cards.ts";
import { formatCard } from "../../present/node/card.ts";
import { paint } from "../../present/node/paint.ts";
import type { Answer, SudoCard } from "../../protocol/cards.ts";
import type { Target } from "../../protocol/fleet.ts";
import type { Result } from "../../protocol/methods.ts";
import type { Mode } from "../../protocol/policy.ts";
import { type Named, nameOf } from "../../protocol/records.ts";
import { openRunningDaemon } from "../connections/daemon.ts";
import { type ClientOptions, openHub } from "../connections/hub.ts";
import { examples } from "../parsing/lazy-command.ts";
import { withClientOptions } from "../parsing/options.ts";
import { oneOf } from "../parsing/values.ts";
import { hasTerminal, readSecret } from "../process/input.ts";
import { print, printJson, printOutcome, remark } from "../process/output.ts";

type Waiting = Result<"cards.list">[number] & { hostname: string; name: string; via: Connection };
type Options = ClientOptions & { machine?: string };

const HOW_TO_ANSWER = {
  approval: "allow ID [--always | --command C], or deny ID [--note N]",
  question: "reply ID TEXT, or dismiss ID",
  plan: "accept ID [--mode M], reply ID NOTES, or dismiss ID",
  password: "allow ID once it is unlocked, or dismiss ID",
  sudo: "allow ID, which asks for the password, or dismiss ID",
  relayed: "list",
};

export function approvalsCommand(approvals: Command): void {
  const command = (usage: string, description: string, isDefault = false) =>
    withClientOptions(approvals.command(usage, { isDefault }))
      .description(description)
      .option("--machine <name>", "only on this machine");

  approvals
    .description("List and answer the cards that are waiting")
    .addHelpText(
      "after",
      examples("approvals", "approvals allow 3f2a", 'approvals deny 3f2a --note "Not in prod"'),
    );
  command("list", "List the cards that you can see", true).action(list);
  command("allow <id>", "Allow a call, or give sudo its password")
    .addOption(new Option("--always", "and the same call for the rest of its session").conflicts("command"))
    .option("--command <command>", "run this command in its place")
    .action((id, options) => answer(id, "allow", options));
  command("deny <id>", "Deny a call")
    .option("--note <text>", "what to tell the agent")
    .action((id, options) => answer(id, "deny", options));
  command(
    "reply <id> <text...>",
    "Answer a question by an option's number or in words, or send a plan back",
  ).action((id, words, options) => answer(id, "reply", { ...options, note: words.join(" ") }));
  command("accept <id>", "Carry out a plan")
    .option("--mode <mode>", "edit or manual (default: manual)", oneOf(["edit", "manual"]))
    .action((id, options) => answer(id, "accept", options));
  command("dismiss <id>", "Dismiss a question, a plan or sudo's prompt").action((id, options) =>
    answer(id, "dismiss", options),
  );
}

function list(options: Options): Promise<void> {
  return withWaiting(options, async (all) => {
    if (options.json)
      return printJson(all.map(({ card, via: _via, name: _name, ...place }) => ({ ...card, ...place })));
    if (all.length === 0) return remark("No card is waiting.");
    const blocks = all.map(({ card, name, answerable }) => {
      const next = answerable ? `farhand approvals ${HOW_TO_ANSWER[card.kind]}` : "It waits for an approver.";
      return `${paint("cyan", card.id)}\n${formatCard(card, name, process.stdout, answerable)}\n${paint("dim", next)}`;
    });
    print(blocks.join("\n\n"));
  });
}

function answer(
  id: string,
  given: Answer["answer"],
  options: Options & { always?: boolean; command?: string; note?: string; mode?: Mode },
): Promise<void> {
  return withWaiting(options, async (all) => {
    const [found, another] = all.filter(({ card }) => id !== "" && card.id.startsWith(id));
    if (!found)
      throw new FarhandError("not_found", `No card "${id}" is waiting. "farhand approvals" lists them.`);
    if (another)
      throw new FarhandError("ambiguous", `"${id}" could be ${found.card.id} or ${another.card.id}.`);
    const { card, session, via, name } = found;
    const { always, command, mode } = options;
    const note = card.kind === "question" && options.note ? replyTo(card, options.note) : options.note;
    const chosen = { answer: always ? ("always" as const) : given, command, mode, note };
    const asks = card.kind === "sudo" && chosen.answer === "allow" && found.answerable;
    await answerCard(via, found, {
      ...chosen,
      password: asks ? await readPassword(card, name) : undefined,
    });
    printOutcome(options, { id: card.id, session, ...chosen }, `Answered ${card.id}.`);
  });
}

/** The password is never an argument, which other accounts and the shell's history would see. */
async function readPassword(card: SudoCard, name: string): Promise<string> {
  if (!hasTerminal())
    throw new FarhandError(
      "invalid",
      "sudo's password is typed at a terminal, and there is none. Use the web app.",
    );
  process.stderr.write(`${formatCard(card, name, process.stderr, true)}\n`);
  const password = await readSecret(`${sudoPrompt([{ card }])} `);
  if (password) return password;
  throw new FarhandError("invalid", "No password was typed, so the card still waits.");
}

/** The cards on this machine, as its local user, and on the workspace's machines, as whoever is signed in. */
async function withWaiting(options: Options, work: (all: Waiting[]) => Promise<void>): Promise<void> {
  const paths = farhandPaths();
  // With no daemon running here there are no cards here.
  const daemon = options.machine ? undefined : await openRunningDaemon(paths).catch(() => undefined);
  let hub: Connection | undefined;
  try {
    const own = daemon ? machineIdentity(paths).id : "";
    const local = daemon ? await cardsOn(daemon, { id: own, hostname: thisHostname(paths) }) : [];
    if (daemon && !hubAccess(options)) return await work(local);
    hub = await openHub(options).catch((error) => {
      if (!daemon || !isKind(error, "offline")) throw error;
      remark(`${error.message} Only this machine's cards are known.`, "yellow");
      return undefined;
    });
    await work(hub ? [...local, ...(await cardsInWorkspace(hub, own, options.machine))] : local);
  } finally {
    hub?.close();
    daemon?.close();
  }
}

async function cardsInWorkspace(
  hub: Connection,
  except: string,
  name: string | undefined,
): Promise<Waiting[]> {
  if (name !== undefined) return cardsOn(hub, await findMachine(hub, name));
  const lists = (await allMachines(hub))
    .filter(({ id, online }) => online && id !== except)
    .map((machine) =>
      cardsOn(hub, machine).catch((error) => {
        remark(`${nameOf(machine)}: ${messageOf(error)}`, "yellow");
        return [];
      }),
    );
  return (await Promise.all(lists)).flat();
}

async function cardsOn(via: Connection, machine: Target & Named): Promise<Waiting[]> {
  const place = { hostname: machine.hostname, name: nameOf(machine), via };
  return (await via.call("cards.list", { machine: machine.id })).map((waiting) => ({ ...waiting, ...place }));
}
