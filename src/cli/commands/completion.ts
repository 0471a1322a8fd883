import { Argument, type Command, type Option } from "commander";
import { untilAborted } from "../../base/async.ts";
import { examples, loadCommand } from "../parsing/lazy-command.ts";
import { choicesOf } from "../parsing/values.ts";
import { print } from "../process/output.ts";

/** Each script asks `farhand __complete` with the words before the cursor, and falls back on file names. */
const SCRIPTS = {
  bash: `_farhand() {
  local IFS=$'\\n'
  COMPREPLY=($(compgen -W "$(farhand __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)" -- "$2"))
}
complete -o default -F _farhand farhand`,
  zsh: `_farhand() {
  compadd -- \${(f)"$(farhand __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"} || _files
}
compdef _farhand farhand`,
  fish: `function __farhand_complete
  set -l typed (commandline -ct)
  farhand __complete -- (commandline -opc)[2..] "$typed" 2>/dev/null; or __fish_complete_path "$typed"
end
complete -c farhand -f -a '(__farhand_complete)'`,
};

const HUB_PATIENCE_MS = 2_000;
/** bash expands what it is offered, so a name that holds anything else is left out. */
const PLAIN_WORD = /^[\p{L}\p{N}_.,-]+$/u;

export function completionCommand(command: Command): void {
  command
    .description("Print a shell's completion script, which knows machine names")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .addHelpText("after", examples("completion fish > ~/.config/fish/conf.d/farhand.fish"))
    .action((shell: keyof typeof SCRIPTS) => print(SCRIPTS[shell]));
}

export function __completeCommand(command: Command): void {
  command.argument("[words...]").action((words) => complete(command.parent ?? command, words));
}

/** Prints the completions of the last word. Exits with 1 if there is nothing to offer. */
async function complete(program: Command, words: string[]): Promise<void> {
  const typed = words.at(-1) ?? "";
  const offered = (await candidates(program, words.slice(0, -1), typed)).filter(
    (word) => word.startsWith(typed) && PLAIN_WORD.test(word),
  );
  // A hub that never answered would keep the process, and the shell with it.
  process.stdout.write(offered.map((word) => `${word}\n`).join(""), () =>
    process.exit(offered.length > 0 ? 0 : 1),
  );
}

async function candidates(program: Command, before: string[], typed: string): Promise<string[]> {
  let [command, given] = [program, 0];
  let awaited: Option | undefined;
  for (const word of before) {
    if (word === "--") return [];
    const inner = command.commands.find((known) => known.name() === word);
    if (awaited) awaited = undefined;
    else if (word.startsWith("-"))
      awaited = command.options.find(
        (option) => option.required && [option.long, option.short].includes(word),
      );
    else if (inner && given === 0) {
      command = inner;
      await loadCommand(command);
    } else given++;
  }
  if (awaited) return awaited.long === "--machine" ? machineNames(typed) : choicesOf(awaited);
  const help = command.createHelp();
  if (typed.startsWith("-")) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  const subcommands = given === 0 ? help.visibleCommands(command).map((inner) => inner.name()) : [];
  const argument = command.registeredArguments[given];
  // "farhand connect MACHINE" stands for "farhand connect shell MACHINE".
  const wantsMachine =
    /^machines?$/.test(argument?.name() ?? "") || (command.name() === "connect" && given === 0);
  return [
    ...subcommands,
    ...(argument?.argChoices ?? []),
    ...(wantsMachine ? await machineNames(typed) : []),
  ];
}

/** The machines' names, if a hub is in reach. Each follows what is typed up to the last comma or `!`, since a list is one word. */
async function machineNames(typed: string): Promise<string[]> {
  const { withHub } = await import("../connections/hub.ts");
  const { allMachines } = await import("../../client/lists.ts");
  const listing = withHub({ key: process.env.FARHAND_API_KEY }, allMachines);
  const machines = await untilAborted(listing, AbortSignal.timeout(HUB_PATIENCE_MS)).catch(() => []);
  const listed = /^(.*,)?!?/s.exec(typed)?.[0] ?? "";
  return [...new Set(machines.flatMap(({ hostname, name }) => [hostname, name ?? []].flat()))].map(
    (name) => listed + name,
  );
}
