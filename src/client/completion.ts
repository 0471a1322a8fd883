import { mentionOf, typedCommand } from "../protocol/messages.ts";
import type { Params } from "../protocol/methods.ts";
import type { CommandInfo } from "../protocol/records.ts";
import type { Connection } from "./connection.ts";

/** The commands that every client carries out itself. */
export const CLIENT_COMMANDS = {
  new: { description: "Start a new chat" },
  rename: { description: "Give this chat a title", hint: "<title>" },
  model: { description: "Switch the model" },
  mode: { description: "Switch the mode" },
  effort: { description: "Set how hard the model reasons" },
  help: { description: "Show the keys and commands" },
} satisfies Record<string, Omit<CommandInfo, "name">>;

export interface Suggestion {
  label: string;
  description?: string;
  /** The heading that the suggestion stands under. */
  group?: string;
  /** The whole draft once the suggestion is taken, and where the cursor goes. */
  text: string;
  cursor: number;
  /** Where the mention that it replaces begins. Absent: it replaces the whole draft. */
  start?: number;
  /** Enter sends the draft too: it is a command that takes nothing more, or it was typed out already. */
  sends: boolean;
}

export interface Draft {
  text: string;
  cursor: number;
}

const OPEN_MENTION = /(?<![^\s(])@(?:"([^"\n]{0,1000})|([^\s"#]{0,1000}))$/;
/** What follows the cursor where a bare mention ends, and where a quoted one does not. */
const AFTER_MENTION = /^[).,;:!?]*(?:\s|$)/;
const REST_OF_QUOTED = /^[^"\n@]*"(?![\p{L}\p{N}])/u;

/** What could follow the `/` or `@` at the cursor. A machine that can't be asked suggests nothing; sending says why. */
export async function suggest(
  connection: Connection,
  place: Params<"commands.list">,
  own: Record<string, Omit<CommandInfo, "name">>,
  { text, cursor }: Draft,
): Promise<Suggestion[]> {
  if (/^\/[^\s/]*$/.test(text)) {
    const listed = await connection.call("commands.list", place).catch(() => []);
    return suggestCommands(text.slice(1).toLowerCase(), [
      ...Object.entries(own).map(([name, command]) => ({ ...command, name })),
      ...listed.flatMap((command) =>
        Object.hasOwn(own, command.name) ? [] : { ...command, group: "On the device" },
      ),
    ]);
  }
  const [typed, quoted, bare] = OPEN_MENTION.exec(text.slice(Math.max(0, cursor - 1_003), cursor)) ?? [];
  if (typed === undefined || typedCommand(text) !== undefined) return [];
  const rest = text.slice(cursor);
  // Completing the first half of a mention would leave its second half behind.
  if (!AFTER_MENTION.test(rest) || (quoted !== undefined && REST_OF_QUOTED.test(rest))) return [];
  const paths = await connection
    .call("files.search", { ...place, query: quoted ?? bare ?? "" })
    .catch(() => []);
  const suggestions = paths.map((path) => {
    // A directory stays open, so that the person can go on into it.
    const whole = mentionOf(path) + (rest === "" ? " " : "");
    const mention = path.endsWith("/") ? mentionOf(path).replace(/"$/, "") : whole;
    const start = cursor - typed.length;
    const head = text.slice(0, start) + mention;
    return { label: path, start, text: head + rest, cursor: head.length, sends: mentionOf(path) === typed };
  });
  // A path that is typed out comes first, so that Enter can't swap it for another.
  return suggestions.toSorted((a, b) => Number(b.sends) - Number(a.sends));
}

/** A name that is typed out is the only suggestion, so that Enter on `/mode` can't run `/model`. */
function suggestCommands(typed: string, all: (CommandInfo & Pick<Suggestion, "group">)[]): Suggestion[] {
  const tests = [
    (name: string) => name === typed,
    (name: string) => name.startsWith(typed),
    (name: string) => name.includes(typed),
  ];
  const found =
    tests.map((fits) => all.filter(({ name }) => fits(name))).find((some) => some.length > 0) ?? [];
  return found.map(({ name, hint, description, group }) => {
    const text = `/${name} `;
    const sends = !hint || name === typed;
    return { label: text + (hint ?? ""), description, group, text, cursor: text.length, sends };
  });
}
