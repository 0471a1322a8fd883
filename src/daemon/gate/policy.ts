import { homedir } from "node:os";
import { join } from "node:path";
import { FarhandError, messageOf } from "../../base/errors.ts";
import { absolutePath } from "../../config/paths.ts";
import {
  NO_RULES,
  type PermissionsPlace,
  parsePermissions,
  permissionsText,
} from "../../config/permissions.ts";
import { trustedDirectories } from "../../config/trust.ts";
import { realPath } from "../../platform/files.ts";
import { commandPath } from "../../platform/processes/environment.ts";
import { peoplesHomes } from "../../platform/system.ts";
import type { PathAccess } from "../../policy/paths.ts";
import { RuleBook } from "../../policy/rule-book.ts";
import type { Access, Policy } from "../../policy/types.ts";
import type { Effect } from "../../protocol/effects.ts";
import type { ThisMachine } from "../machine.ts";
import { DISK } from "./disk.ts";

/** A rule's directory can be a link that a deployment moves, so compiled rules are not kept for long. */
const RULES_FRESH_MS = 1_000;

/** The bundle's folder, and what Node reads beside it. */
const PROGRAM = [".", "../node_modules", "../package.json"].map((path) =>
  realPath(join(import.meta.dirname, path)),
);

const SEARCH_PATH = commandPath().map(DISK.realPath);

/** Gathers from the disk what the pure `decide()` needs. */
export function gatherPolicy(machine: ThisMachine): Policy {
  const { paths } = machine;
  const { remote } = machine.config();
  // A dotfile manager may keep these elsewhere and link to them.
  const linkable = [
    paths.config,
    paths.permissions,
    paths.instructions,
    absolutePath("~/.ssh"),
    absolutePath("~/.gnupg"),
  ];
  const real = (path: string) => realPath(path);
  const { FARHAND_HOME, XDG_CONFIG_HOME, XDG_STATE_HOME, XDG_DATA_HOME } = process.env;
  return {
    hostname: machine.hostname(),
    home: real(homedir()),
    homes: peoplesHomes(),
    searchPath: SEARCH_PATH,
    closedFolders: [...new Set([...paths.folders, ...linkable].flatMap((path) => [real(path), path]))],
    program: PROGRAM,
    variables: { FARHAND_HOME, XDG_CONFIG_HOME, XDG_STATE_HOME, XDG_DATA_HOME },
    sandbox: sandboxState(machine),
    ...machine.rules(),
    remote: {
      enabled: remote.enabled,
      scope: remote.scope,
      roots: remote.roots.map(real),
      readRoots: remote.read_roots.map(real),
      maxMode: remote.max_mode,
      trusted: remote.require_trust ? trustedDirectories(paths) : undefined,
    },
    disk: DISK,
  };
}

function sandboxState(machine: ThisMachine): Policy["sandbox"] {
  const wanted = machine.config().sandbox;
  if (whyUnconfined(machine) === undefined) return "working";
  return wanted === "require"
    ? "missing"
    : wanted === "auto" && process.platform === "linux"
      ? "broken"
      : "none";
}

export function whyUnconfined({ config, sandbox }: ThisMachine): string | undefined {
  if (config().sandbox === "off") return 'config.yaml says "sandbox: off"';
  return typeof sandbox === "string" ? sandbox : undefined;
}

/** Gives a function that reads the rules as they are now, and parses them only when the file has changed. */
export function rulesReader(place: () => PermissionsPlace): ThisMachine["rules"] {
  let parsed = { text: "", permissions: NO_RULES };
  let compiled: { rules: RuleBook; at: number } | undefined;
  return () => {
    try {
      const where = place();
      const text = permissionsText(where);
      if (text !== parsed.text) {
        parsed = { text, permissions: parsePermissions(where.path, text) };
        compiled = undefined;
      }
    } catch (error) {
      return { rules: new RuleBook(NO_RULES, homedir(), DISK), loadError: messageOf(error) };
    }
    if (!compiled || performance.now() - compiled.at > RULES_FRESH_MS) {
      compiled = { rules: new RuleBook(parsed.permissions, homedir(), DISK), at: performance.now() };
    }
    return { rules: compiled.rules };
  };
}

export function locateEffect(effect: Effect, directory: string): Access {
  return "path" in effect ? { ...effect, ...locatePath(effect.kind, effect.path, directory) } : effect;
}

export function locatePath(kind: PathAccess["kind"], path: string, directory: string): PathAccess {
  if (path.includes("\0")) throw new FarhandError("invalid", "A path can't hold a NUL.");
  const named = absolutePath(path, directory);
  return { kind, named, path: realPath(named) };
}
