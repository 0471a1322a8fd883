import { Command, type CommandOptions, type HelpContext } from "commander";

/** Gives a command its description, arguments, options and action. */
type Declare = (command: LazyCommand) => void;

/**
 * A command that has only its name until it is run, completed or shown in help. Its module is loaded then,
 * so that no command pays for another's imports.
 */
export class LazyCommand extends Command {
  /** Adds what all the lazy subcommands share, after each has declared itself. */
  extendSubcommand?: (subcommand: Command) => void;
  private loading?: Promise<void>;

  constructor(
    name: string,
    private readonly declareSelf = async () => {},
  ) {
    super(name);
    this.hook("preSubcommand", (_self, subcommand) => loadCommand(subcommand));
  }

  /** Adds a subcommand that its module's export `NAMECommand` declares. */
  lazy<Name extends string>(
    name: Name,
    importModule: () => Promise<Record<`${NoInfer<Name>}Command`, Declare>>,
    options?: CommandOptions,
  ): this {
    const subcommand: LazyCommand = new LazyCommand(name, async () => {
      (await importModule())[`${name}Command`](subcommand);
      this.extendSubcommand?.(subcommand);
    });
    return this.addCommand(subcommand.copyInheritedSettings(this), options);
  }

  load(): Promise<void> {
    this.loading ??= this.declareSelf();
    return this.loading;
  }

  /** Help describes each subcommand. Commander can't wait for them to load, so the text follows when they have. */
  override outputHelp(context?: unknown): void {
    void this.load()
      .then(() => Promise.all(this.commands.map(loadCommand)))
      .then(() => super.outputHelp(context as HelpContext));
  }
}

export async function loadCommand(command: Command): Promise<void> {
  if (command instanceof LazyCommand) await command.load();
}

/** The examples at the end of a command's help. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  farhand ${line}`).join("\n")}`;
}
