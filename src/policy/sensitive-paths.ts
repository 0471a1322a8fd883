import { credentialName } from "./credential-files.ts";
import type { PathAccess } from "./paths.ts";
import { isUnder, lastSegment } from "./paths.ts";
import type { Policy } from "./types.ts";

/** What is written to these later runs or instructs an agent, with nobody having asked for it. */
const SELF_STARTING = [
  /\/(\.git|\.githooks|\.husky|\.farhand|\.claude|\.vscode|\.devcontainer|\.github\/workflows|LaunchAgents)(?:\/|$)/i,
  /\/(AGENTS\.md|CLAUDE\.md|\.mcp\.json|\.gitlab-ci\.yml|\.pre-commit-config\.yaml|\.yarnrc(?:\.yml)?)$/i,
  /^\/(?:etc|run|lib|usr\/lib|usr\/local\/lib)\/(systemd|udev)\//,
  /^\/(?:etc|var\/spool)\/((?:ana)?cron[^/]*)/,
  /^\/etc\/(profile[^/]*|bash[^/]*|zsh|environment|init\.d|rc[^/]*|sudoers[^/]*|pam\.d|ld\.so[^/]*|logrotate[^/]*|apt|gitconfig|ssh|passwd|group)(?:\/|$)/,
];

export interface Sensitivity {
  holds: "credentials" | "instructions";
  /** The part of the path that makes it so, which an allow rule must spell out to cover it. */
  name: string;
}

/** Why a path needs a card short of auto mode, although those around it don't. */
export function sensitivityOf(
  { kind, path, named, names }: PathAccess,
  policy: Policy,
): Sensitivity | undefined {
  if (names) return undefined;
  const credentials = credentialName(path) ?? credentialName(named);
  if (credentials)
    return { holds: "credentials", name: /^\.env/i.exec(credentials)?.[0] ?? spelt(credentials) };
  const name = kind === "write" ? (selfStarting(path, policy) ?? selfStarting(named, policy)) : undefined;
  return name ? { holds: "instructions", name } : undefined;
}

/** A rule on `*.key` names each such file well enough. */
function spelt(name: string): string {
  return /\.\w+$/.exec(name)?.[0] ?? lastSegment(name);
}

function selfStarting(path: string, { homes, searchPath }: Policy): string | undefined {
  const known = SELF_STARTING.map((pattern) => pattern.exec(path)?.[1]).find(Boolean);
  const inHome = homes.flatMap(
    (home) => (isUnder(path, home) && path.slice(home.length).split("/")[1]) || [],
  );
  const folder = path.slice(0, path.lastIndexOf("/"));
  return (
    known ??
    inHome.find((name) => name.startsWith(".")) ??
    (searchPath.includes(folder) ? lastSegment(folder) : undefined)
  );
}
