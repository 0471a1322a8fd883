import { Config } from "../../config/config.ts";
import { PermissionsFile } from "../../config/permissions.ts";
import { jsonSchemaOf } from "../../config/yaml-file.ts";
import { print } from "../output/terminal.ts";

const FILES = { config: Config, permissions: PermissionsFile };

export function printSchema(file: keyof typeof FILES): void {
  print(JSON.stringify({ title: `Farhand's ${file}.yaml`, ...jsonSchemaOf(FILES[file]) }, null, 2));
}
