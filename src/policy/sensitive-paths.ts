import { isUnder, lastSegment, type PathAccess } from "./paths.ts";
import type { Policy } from "./types.ts";

/** Files that exist to hold credentials, and histories, which collect the ones that people type. */
const CREDENTIAL_FILES = [
  /\.env(?!\.(example|sample|template)$)[^/]*|[^/]+\.env/,
  /\.(pgpass|pg_service\.conf|my\.cnf|mylogin\.cnf|netrc|git-credentials|npmrc|pypirc|s3cfg|boto|vault-token|msmtprc)/,
  /\.?(htpasswd|htdigest|smbcredentials)|\.[\w.-]*_history|\.(histfile|dbshell)|fish_history/,
  /\.aws\/(credentials|(sso|cli)\/cache\/.*)|\.(azure|password-store)\/.*|gcloud\/.*|keyrings\/[^/]+\.keyring/,
  /\.docker\/config\.json|\.kube\/config|\.?kubeconfig|gh\/hosts\.yml|rclone\.conf|\.(cargo|gem)\/credentials(\.toml)?/,
  /\.?credentials(\.tfrc)?\.json|[^/]+\.tfstate(\.backup)?/,
  // Certificates also end in .pem, and are public.
  /id_(rsa|dsa|ecdsa|ed25519)(_sk)?|ssh_host_\w+_key|([^/]*[-_.])?(priv(ate)?[-_]?)?key\d*\.pem|[^/]+\.(key|p12|pfx|jks|ppk|keytab|kdbx)/,
  /etc\/(ssl\/private\/.+|mysql\/debian\.cnf|wireguard\/.+|kubernetes\/[\w-]+\.conf|rancher\/k3s\/k3s\.yaml|postfix\/sasl_passwd[^/]*)/,
  /run\/(secrets|credentials)\/.+|g?shadow\.bak/,
];

const CREDENTIAL_FILE = new RegExp(`/(${CREDENTIAL_FILES.map(({ source }) => source).join("|")})$`, "i");

/** Paths whose content later runs, or instructs an agent, without anyone asking for it. */
const AUTORUN_PATHS = [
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

export function holdsCredentials(path: string): boolean {
  return CREDENTIAL_FILE.test(path);
}

/** Why a path needs a card short of auto mode, although those around it don't. */
export function sensitivityOf(
  { kind, path, named, names }: PathAccess,
  policy: Policy,
): Sensitivity | undefined {
  if (names) return undefined;
  const credentials = (CREDENTIAL_FILE.exec(path) ?? CREDENTIAL_FILE.exec(named))?.[1];
  if (credentials)
    return { holds: "credentials", name: /^\.env/i.exec(credentials)?.[0] ?? extensionOrName(credentials) };
  const name = kind === "write" ? (autorunName(path, policy) ?? autorunName(named, policy)) : undefined;
  return name ? { holds: "instructions", name } : undefined;
}

/** What an allow rule must spell out. The extension is enough, as in `*.key`. */
function extensionOrName(name: string): string {
  return /\.\w+$/.exec(name)?.[0] ?? lastSegment(name);
}

function autorunName(path: string, { homes, searchPath }: Policy): string | undefined {
  const known = AUTORUN_PATHS.map((pattern) => pattern.exec(path)?.[1]).find(Boolean);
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
