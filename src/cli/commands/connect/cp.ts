import type { Command } from "commander";
import { FarhandError } from "../../../base/errors.ts";
import { nameOfSource } from "../../../client/node/copy/transfer.ts";
import { COPY } from "../../../protocol/files.ts";
import { type Copy, type CopyOptions, runCopy } from "../../copy/run.ts";
import { examples } from "../../parsing/lazy-command.ts";
import { machineList } from "../../parsing/machine-list.ts";
import { modeOption, withClientOptions } from "../../parsing/options.ts";
import { count } from "../../parsing/values.ts";

const FORMS = `
To machines:    farhand connect cp [-r] LOCAL... MACHINES:PATH
From machines:  farhand connect cp [-r] MACHINES:PATH... LOCAL

A relative PATH starts where "connect exec" does. From several machines, LOCAL gets a folder for each.`;

export function cpCommand(command: Command): void {
  withClientOptions(command)
    .description("Copy files to or from one machine or many")
    .argument("<paths...>", "the sources, and then the target")
    .option("-r, --recursive", "copy folders, with all that they hold")
    .addOption(modeOption())
    .option("--max-parallel <n>", "how many machines at once (default: 64)", count)
    .addHelpText("after", FORMS)
    .addHelpText(
      "after",
      examples(
        "connect cp app.conf web-1:/etc/app/",
        "connect cp -r dist 'web-*:releases/42'",
        "connect cp env=prod:/var/log/app.log logs",
      ),
    )
    .action((paths: string[], options: CopyOptions) => runCopy(copyOf(paths), options));
}

/** As for scp, a path is on a machine if a colon comes before any slash, but for those in an @FILE. */
function locate(word: string): { machines?: string; path: string } {
  const [, machines, path] = /^([^/:]+|(?:[^/:]*,)?!?@[^:]+):(.*)$/s.exec(word) ?? [];
  if (word === "") throw new FarhandError("invalid", 'A path is empty. Write "." for this directory.');
  return machines ? { machines, path: path || "." } : { path: word };
}

function copyOf(words: string[]): Copy {
  const refusal = (why: string) => new FarhandError("invalid", why);
  const from = words.map(locate);
  const to = from.pop();
  if (!to || from.length === 0)
    throw refusal('Give a source and a target, as in "connect cp app.conf web-1:".');
  const [first, ...others] = new Set(from.map(({ machines }) => machines));
  const machines = to.machines ?? first;
  const colon = "A local name with a colon in it needs ./ in front.";
  if (!machines) throw refusal("Neither side is on a machine. Write one of them as MACHINE:PATH.");
  if (others.length > 0)
    throw refusal(`The sources must be all local, or all on the same machines. ${colon}`);
  if (first && to.machines)
    throw refusal(`Both sides are on machines. Copy to this computer, and then on. ${colon}`);
  if (from.length > COPY.sources)
    throw refusal(`A copy can name ${COPY.sources} sources. Copy their folder with -r.`);

  const isHome = (path: string) => first !== undefined && /^~\/*$/.test(path);
  const sources = from.map(({ path }) => (isHome(path) ? "~/." : path));
  const seen = new Set<string | null>();
  for (const name of sources.map(nameOfSource)) {
    if (name && seen.has(name))
      throw refusal(`Two sources are called ${name}, and one would replace the other.`);
    seen.add(name);
  }
  return {
    direction: to.machines ? "to" : "from",
    machines: machineList(machines),
    sources,
    target: to.path,
  };
}
