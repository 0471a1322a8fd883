import { absolutePath } from "../../platform/paths.ts";
import { realPath } from "../../platform/real-path.ts";
import { trustedDirectories } from "../../platform/trust.ts";
import type { Access, PathAccess, Policy } from "../../policy/types.ts";
import type { Effect } from "../../protocol/effects.ts";
import type { ThisMachine } from "../machine.ts";

/** Gathers from the disk what the pure `decide()` needs. */
export function currentPolicy(machine: ThisMachine): Policy {
  const { paths } = machine;
  const { remote, sandbox } = machine.config();
  // A dotfile manager may keep these elsewhere and link to them.
  const linkable = [paths.config, paths.instructions, absolutePath("~/.ssh"), absolutePath("~/.gnupg")];
  const real = (path: string) => realPath(path);
  return {
    hostname: machine.hostname(),
    closedFolders: [...paths.folders, ...linkable].map(real),
    sandboxRequired: sandbox === "require",
    remote: {
      enabled: remote.enabled,
      roots: remote.roots.map(real),
      readRoots: remote.read_roots.map(real),
      maxMode: remote.max_mode,
      trusted: remote.require_trust ? trustedDirectories(paths) : undefined,
    },
  };
}

export function locateEffect(effect: Effect, directory: string): Access {
  return effect.kind === "command" ? effect : locatePath(effect.kind, effect.path, directory);
}

export function locatePath(kind: PathAccess["kind"], path: string, directory: string): PathAccess {
  const named = absolutePath(path, directory);
  return { kind, named, path: realPath(named) };
}
