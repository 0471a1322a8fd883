import type { Role } from "../protocol/events.ts";
import { MODES, type Mode } from "../protocol/policy.ts";
import { isUnderAny, type PathAccess } from "./paths.ts";
import type { Authority, Policy } from "./types.ts";

/** The machine's ceiling wins over a remote caller's higher request. */
export function effectiveMode(requested: Mode, role: Role, { remote }: Policy): Mode {
  return role === "local" || MODES.indexOf(requested) <= MODES.indexOf(remote.maxMode)
    ? requested
    : remote.maxMode;
}

/** A turn that several people wrote into has the authority of the least of them. */
export function leastAuthority<Writer extends Authority>(first: Writer, ...others: Writer[]): Writer {
  const standing = ({ role, approver }: Authority) =>
    ["other", "owner", "local"].indexOf(role) + Number(approver);
  return others.reduce((least, next) => (standing(next) < standing(least) ? next : least), first);
}

/** Why the machine takes no work from this caller, if it doesn't. */
export function callerRefusal(role: Role, { hostname, remote, loadError }: Policy): string | undefined {
  if (role !== "local" && !remote.enabled) {
    return `${hostname} takes no remote work. Run "farhand remote enable --root DIR" on that machine.`;
  }
  return loadError && `${hostname} takes no work until its rules are fixed. ${loadError}`;
}

/** Why the caller may not work in this directory, if they may not. */
export function directoryRefusal(directory: string, role: Role, policy: Policy): string | undefined {
  if (role === "local") return undefined;
  const { hostname, remote } = policy;
  if (!isUnderAny(directory, remote.roots)) {
    return outside(hostname, `work in ${directory}`, "remote.roots", remote.roots);
  }
  if (remote.trusted && !isUnderAny(directory, remote.trusted)) {
    return `${hostname} refused to work in ${directory}: it is not trusted. Run "farhand trust" in that directory there.`;
  }
  return undefined;
}

/** Whether a remote caller's path lies outside all that the machine lists for it. */
export function isBeyondRoots({ kind, path }: PathAccess, role: Role, { remote }: Policy): boolean {
  const listed = isUnderAny(path, remote.roots) || (kind === "read" && isUnderAny(path, remote.readRoots));
  return role !== "local" && !listed;
}

/** Why a path beyond the roots is refused under `scope: roots`. */
export function pathRefusal({ kind, path }: PathAccess, { hostname, remote }: Policy): string {
  const [keys, allowed] =
    kind === "read"
      ? ["remote.roots or remote.read_roots", [...remote.roots, ...remote.readRoots]]
      : ["remote.roots", remote.roots];
  const wider = 'With "farhand remote enable --scope system" the whole machine is in view.';
  return `${outside(hostname, `${kind} ${path}`, keys, allowed)} ${wider}`;
}

function outside(hostname: string, action: string, keys: string, allowed: readonly string[]): string {
  return (
    `${hostname} refused to ${action}: it is outside ${keys} (${allowed.join(", ") || "none set"}). ` +
    `Add the directory to ${keys} in that machine's config.yaml, or with "farhand remote enable" there.`
  );
}
