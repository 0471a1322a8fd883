import { PermissionsFile } from "../../daemon/gate/permissions-file.ts";
import { Config } from "../../platform/config.ts";
import { jsonSchemaOf } from "../../platform/yaml-file.ts";
import { print } from "../output/terminal.ts";

const FILES = { config: Config, permissions: PermissionsFile };

export function printSchema(file: keyof typeof FILES): void {
  print(JSON.stringify({ title: `Farhand's ${file}.yaml`, ...jsonSchemaOf(FILES[file]) }, null, 2));
}
