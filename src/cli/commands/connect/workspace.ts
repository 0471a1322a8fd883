import type { Command } from "commander";
import { FarhandError } from "../../../base/errors.ts";
import { readCredentials, writeCredentials } from "../../../config/credentials.ts";
import { farhandPaths } from "../../../config/paths.ts";
import { type ClientOptions, withHub } from "../../connections/hub.ts";
import { withClientOptions } from "../../parsing/options.ts";
import { oneLine, printJson, printOutcome, printTable } from "../../process/output.ts";

export function workspaceCommand(workspace: Command): void {
  workspace.description("Choose the workspace that names are resolved in");
  withClientOptions(workspace.command("list")).description("List your workspaces").action(list);
  withClientOptions(workspace.command("use <name>")).description("Make one active").action(use);
}

async function list(options: ClientOptions): Promise<void> {
  const all = await workspaces(options);
  if (options.json) return printJson(all);
  printTable(
    ["name", "state"],
    all.map(({ name, active, signed_in }) => [
      name,
      active ? "active" : signed_in ? "signed in" : "no login here",
    ]),
  );
}

async function use(name: string, options: ClientOptions): Promise<void> {
  const paths = farhandPaths();
  const all = await workspaces(options);
  const saved = readCredentials(paths);
  const wanted = all.find((found) => found.name.toLowerCase() === name.trim().toLowerCase());
  if (!wanted || !saved) {
    throw new FarhandError(
      "not_found",
      `You are in no workspace "${name}". Yours are ${all.map((found) => found.name).join(", ")}.`,
    );
  }
  if (!wanted.signed_in) {
    throw new FarhandError(
      "auth",
      `A key is for one workspace. Run "farhand login ${saved.hub} --no-enrol", and approve it in ${wanted.name}.`,
    );
  }
  writeCredentials(paths, { ...saved, workspace: wanted.id });
  printOutcome(options, { ...wanted, active: true }, oneLine(`Now in ${wanted.name}.`));
}

async function workspaces(options: ClientOptions) {
  const saved = readCredentials(farhandPaths());
  const all = await withHub(options, (hub) => hub.call("workspaces.list", {}));
  return all.map((found) => ({
    ...found,
    active: found.id === saved?.workspace,
    signed_in: saved?.logins[found.id] !== undefined,
  }));
}
