import type { CommandFacts } from "./command-facts.ts";

/**
 * The subcommands whose further arguments "always" may leave open. Most run the project's own code, which the agent
 * can edit, so their arguments give it nothing more. `*` is the word that picks a script, and is kept.
 * `git fetch`, `apt update` and their like are not here, since an option of theirs runs any program.
 */
const SUBCOMMANDS = [
  ...["npm", "pnpm", "yarn", "bun"].flatMap((tool) => [`${tool} test`, `${tool} run *`]),
  ...["build", "test", "check", "clippy", "fmt"].map((word) => `cargo ${word}`),
  ...["go build", "go test", "go vet", "go fmt", "pytest", "git add", "git commit"],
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
  const onlyFilters = after.every(
    ({ reading }) => reading?.files.length === 0 && !reading.repository && !reading.status,
  );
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
