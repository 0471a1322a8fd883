import { homedir } from "node:os";
import { join, resolve } from "node:path";

export type Paths = ReturnType<typeof farhandPaths>;

/** Everything is under `FARHAND_HOME` if that is set, and in the XDG directories otherwise. */
export function farhandPaths(env: NodeJS.ProcessEnv = process.env) {
  const home = env.FARHAND_HOME ? absolutePath(env.FARHAND_HOME) : undefined;
  const xdg = (variable: string, usual: string) => join(env[variable] || join(homedir(), usual), "farhand");
  const config = home ?? xdg("XDG_CONFIG_HOME", ".config");
  const state = home ? join(home, "state") : xdg("XDG_STATE_HOME", ".local/state");
  const hub = home ? join(home, "hub") : xdg("XDG_DATA_HOME", ".local/share");
  return {
    folders: [config, state, hub],
    config: join(config, "config.yaml"),
    permissions: join(config, "permissions.yaml"),
    instructions: join(config, "AGENTS.md"),
    commands: join(config, "commands"),
    skills: join(config, "skills"),
    serviceEnvironment: join(config, "service.env"),
    credentials: join(config, "credentials.json"),
    trusted: join(config, "trusted.json"),
    identity: join(state, "machine.json"),
    maskKey: join(state, "mask-key.json"),
    sessions: join(state, "sessions.db"),
    sessionFiles: join(state, "files"),
    partials: join(state, "partials"),
    undo: join(state, "undo"),
    snapshots: join(state, "snapshots"),
    undone: join(state, "undone"),
    recentFiles: join(state, "recent-files.json"),
    promptHistory: join(state, "prompt-history.json"),
    serviceLog: join(state, "service.log"),
    audit: join(state, "audit"),
    password: join(config, "password.json"),
    unlocks: join(state, "unlocks.json"),
    codeCache: join(state, "code-cache"),
    shellIntegration: join(state, "shell-integration"),
    askpass: join(state, "askpass"),
    runs: join(state, "runs"),
    onDemandLock: join(state, "on-demand.lock"),
    takeoverLock: join(state, "takeover.lock"),
    onDemand: join(state, "on-demand.log"),
    lock: join(state, "daemon.lock"),
    keepers: join(state, "keep"),
    socket: join(state, "daemon.sock"),
    hubDatabase: join(hub, "hub.db"),
    hubLock: join(hub, "hub.lock"),
    hubSecret: join(hub, "secret.json"),
  };
}

/** Expands a leading `~`, as a shell would have. */
export function absolutePath(path: string, base = process.cwd()): string {
  return resolve(base, path.replace(/^~(?=\/|$)/, homedir));
}
