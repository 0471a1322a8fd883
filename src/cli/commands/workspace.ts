import { FarhandError } from "../../base/errors.ts";
import { readCredentials, writeCredentials } from "../../config/credentials.ts";
import { farhandPaths } from "../../config/paths.ts";
import { type WindowOptions, withHub } from "../hub-access.ts";
import { failingAsJson } from "../output/failure.ts";
import { oneLine, print, printJson, printTable } from "../output/terminal.ts";

export function list(options: WindowOptions): Promise<void> {
  return failingAsJson(options.json, async () => {
    const all = await workspaces(options);
    if (options.json) return printJson(all);
    printTable(
      ["name", "state"],
      all.map(({ name, active, signed_in }) => [
        name,
        active ? "active" : signed_in ? "signed in" : "no login here",
      ]),
    );
  });
}

export function use(name: string, options: WindowOptions): Promise<void> {
  return failingAsJson(options.json, async () => {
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
    if (options.json) printJson({ ...wanted, active: true });
    else print(oneLine(`Now in ${wanted.name}.`));
  });
}

async function workspaces(options: WindowOptions) {
  const saved = readCredentials(farhandPaths());
  const all = await withHub(options, (hub) => hub.call("workspaces.list", {}));
  return all.map((found) => ({
    ...found,
    active: found.id === saved?.workspace,
    signed_in: saved?.logins[found.id] !== undefined,
  }));
}
