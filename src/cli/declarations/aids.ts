import { Argument, type Command } from "commander";
import { examples } from "./shared.ts";

export function addAids(program: Command): void {
  program
    .command("doctor")
    .description("Check the config, hub, clock, model, sandbox, PATH and service")
    .option("--json", "print JSON")
    .action(async (options) => (await import("../commands/doctor.ts")).doctor(options));

  program
    .command("schema")
    .description("Print the JSON Schema of config.yaml or permissions.yaml")
    .addArgument(new Argument("<file>").choices(["config", "permissions"]))
    .addHelpText("after", examples("schema config > ~/.config/farhand/config.schema.json"))
    .action(async (file) => (await import("../commands/schema.ts")).printSchema(file));

  const load = () => import("../commands/completion.ts");
  program
    .command("completion")
    .description("Print a shell's completion script, which knows machine names")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .addHelpText("after", examples("completion fish > ~/.config/fish/conf.d/farhand.fish"))
    .action(async (shell) => (await load()).printScript(shell));
  program
    .command("__complete [words...]", { hidden: true })
    .action(async (words) => (await load()).complete(program, words));
}
