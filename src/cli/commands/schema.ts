import { Argument, type Command } from "commander";
import { Config } from "../../config/config.ts";
import { PermissionsFile } from "../../config/permissions.ts";
import { jsonSchemaOf } from "../../config/yaml-file.ts";
import { examples } from "../parsing/lazy-command.ts";
import { print } from "../process/output.ts";

const FILES = { config: Config, permissions: PermissionsFile };

export function schemaCommand(command: Command): void {
  command
    .description("Print the JSON Schema of config.yaml or permissions.yaml")
    .addArgument(new Argument("<file>").choices(Object.keys(FILES)))
    .addHelpText("after", examples("schema config > ~/.config/farhand/config.schema.json"))
    .action((file: keyof typeof FILES) =>
      print(JSON.stringify({ title: `Farhand's ${file}.yaml`, ...jsonSchemaOf(FILES[file]) }, null, 2)),
    );
}
