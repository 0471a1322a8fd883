import type { CommandFacts } from "./command-facts.ts";

/**
 * The subcommands whose further arguments "always" may leave open. None of them runs what its arguments say or
 * deletes by them. `*` is a word that picks the script or the service, and is kept.
 */
const SUBCOMMANDS = [
  ...["npm", "pnpm", "yarn", "bun"].flatMap((tool) =>
    ["test", "ci", "install", "outdated", "audit", "run *"].map((words) => `${tool} ${words}`),
  ),
  ...["build", "test", "check", "clippy", "fmt"].map((word) => `cargo ${word}`),
  ...["build", "test", "vet", "fmt"].map((word) => `go ${word}`),
  ...["add", "commit", "fetch", "pull", "switch"].map((word) => `git ${word}`),
  ...["build", "inspect", "compose build", "compose up", "restart *"].map((words) => `docker ${words}`),
  ...["get", "describe", "logs", "top"].map((word) => `kubectl ${word}`),
  ...["start *", "restart *", "reload *"].map((words) => `systemctl ${words}`),
  ...["make *", "mvn *", "gradle *", "terraform plan", "pytest", "apt update", "apt-get update"],
].map((command) => command.split(" "));

const SIMPLE_WORD = /^[\w@%+=:,./-]+$/;

/**
 * What "always" on this line's card would cover, as the card shows it: its one command that is not read-only, with
 * "…" for any further arguments. Filters after that command don't matter. Undefined: only this very line.
 */
export function coveredByAlways(
  { plain, fed, redirects, steps }: CommandFacts,
  directory: string,
): string | undefined {
  const own = steps.filter(({ wrapped }) => !wrapped);
  const [main, ...after] = own.slice(own[0]?.words[0]?.text === "cd" ? 1 : 0);
  const onlyFilters = after.every(({ reading }) => reading?.files.length === 0 && !reading.repository);
  if (!plain || fed || redirects.length > 0 || !main || main.reading || !onlyFilters) return undefined;
  const [place, ...otherPlaces] = main.places;
  if (place === undefined || otherPlaces.length > 0 || main.words.some(({ matched }) => matched))
    return undefined;

  const words = main.words.map(({ text }) => text);
  const start = SUBCOMMANDS.find((known) =>
    known.every((word, at) => (word === "*" ? /^\w[\w:.@-]*$/.test(words[at] ?? "") : word === words[at])),
  );
  const command = start ? `${words.slice(0, start.length).join(" ")} …` : words.map(quoted).join(" ");
  return place === directory ? command : `cd ${quoted(place)} && ${command}`;
}

function quoted(word: string): string {
  return SIMPLE_WORD.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
