import { decide } from "../../src/policy/decide/decide.ts";
import { normalise } from "../../src/policy/paths.ts";
import { RuleBook } from "../../src/policy/rule-book.ts";
import { parseRule } from "../../src/policy/rule-grammar.ts";

export const CALLERS = {
  local: { role: "local", approver: true },
  owner: { role: "owner", approver: true },
  admin: { role: "other", approver: true },
  other: { role: "other", approver: false },
};

/** A made-up disk, so that any command can be judged with no chance of its being run. */
const FOLDERS = {
  "/srv/app": [".env", "a.log", "b.log", "out", "sub"],
  "/srv/app/sub": ["-ofile"],
  "/home/ops": [".ssh"],
};
const disk = {
  realPath: (path) => normalise(path.replace(/^\/srv\/app\/(\.\/)?out(?=\/|$)/, "/opt/elsewhere")),
  isPublic: (path) => !/private|error\.log/.test(path),
  canCopy: (path) => !path.endsWith("/huge"),
  list: (directory) => FOLDERS[normalise(directory)] ?? [],
  tameRepository: (directory) => (normalise(directory) === "/srv/app" ? "/srv/app" : undefined),
};

export const read = (path, named = path) => ({
  tool: "read_file",
  accesses: [{ kind: "read", path, named }],
});
export const write = (path, named = path) => ({
  tool: "file_write",
  accesses: [{ kind: "write", path, named }],
});
export const run = (command, { typed = false, unconfined = false, attempt = undefined } = {}) => ({
  tool: "execute_command",
  typed,
  accesses: [{ kind: "command", command, unconfined, attempt }],
});

function policyWith({
  gate = "default",
  self = "rules",
  sandbox = "none",
  remote = {},
  loadError,
  ...lists
}) {
  const rules = (list) => (lists[list] ?? []).map((text) => parseRule(text, list));
  const permissions = {
    mode: gate,
    self,
    allow: rules("allow"),
    ask: rules("ask"),
    deny: rules("deny"),
    unattended: [],
  };
  return {
    hostname: "web-1",
    home: "/home/ops",
    homes: ["/home/ops", "/home/ann"],
    searchPath: ["/home/ops/bin", "/usr/bin"],
    closedFolders: ["/srv/farhand", "/home/ops/.config/farhand"],
    program: ["/srv/app/node_modules/farhand"],
    variables: { FARHAND_HOME: "/srv/farhand" },
    sandbox,
    loadError,
    rules: new RuleBook(permissions, "/home/ops", disk),
    remote: {
      enabled: true,
      scope: "roots",
      roots: ["/srv"],
      readRoots: ["/var/log"],
      maxMode: "auto",
      ...remote,
    },
    disk,
  };
}

export function judge(
  call,
  { as = "owner", mode = "edit", directory = "/srv/app", secretsInTrees, unattended, ...machine } = {},
) {
  return decide(
    call,
    { ...CALLERS[as], mode, directory, secretsInTrees, unattended, ownFiles: "/srv/farhand/files/own" },
    policyWith(machine),
  );
}

/** Such as "ask/gate". */
export function verdict(call, setting = {}) {
  const { decision, source } = judge(call, setting);
  return `${decision}/${source}`;
}
