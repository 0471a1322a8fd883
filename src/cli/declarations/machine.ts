import { type Command, Option } from "commander";
import { MODES, SCOPES } from "../../protocol/modes.ts";
import { hubUrl, moment, oneOf } from "../arguments.ts";
import { addAids } from "./aids.ts";
import { examples } from "./shared.ts";

export function addMachineSetup(program: Command): void {
  program
    .command("login")
    .description("Sign in to a hub and enrol this machine")
    .argument("<url>", "the hub's URL", hubUrl)
    .addOption(
      new Option("--key <key>", "an API key or an enrolment key, in place of a browser").env(
        "FARHAND_API_KEY",
      ),
    )
    .option("--name <hostname>", "the hostname to enrol under")
    .addOption(new Option("--machine-only", "enrol, and keep no login here").conflicts("enrol"))
    .option("--no-enrol", "sign in, and leave this machine out")
    .addHelpText(
      "after",
      examples("login https://ops.example.com", "login https://ops.example.com --key fh_enrol_…"),
    )
    .action(async (url, options) => (await import("../commands/login.ts")).login(url, options));

  program
    .command("logout")
    .description("Forget the hub, and end this machine's credential")
    .action(async () => (await import("../commands/login.ts")).logout());

  program
    .command("trust [dir]")
    .description("Let remote callers work in a directory and its subfolders")
    .option("--remove", "withdraw the trust")
    .action(async (dir, options) => (await import("../commands/trust.ts")).trust(dir ?? ".", options));

  const load = () => import("../commands/remote.ts");
  const remote = program.command("remote").description("Say what remote callers may do here");
  remote
    .command("enable")
    .description("Take remote work, and trust the roots")
    .option("--root <dir...>", "where they may work and write; a direct chat starts in the first")
    .option("--read <dir...>", "where else they may read")
    .option("--scope <scope>", "roots: only those; system: the whole machine, with cards", oneOf(SCOPES))
    .option("--max-mode <mode>", `the highest mode: ${MODES.join(", ")}`, oneOf(MODES))
    .option("--terminal", "let its approvers open shells, which no rule or sandbox holds")
    .option("--no-terminal", "let nobody open a shell")
    .addHelpText("after", examples("remote enable --root /srv/app --read /var/log"))
    .action(async (options) => (await load()).enable(options));
  remote
    .command("disable")
    .description("Take no remote work")
    .action(async () => (await load()).disable());
  remote
    .command("status")
    .description("Show the limits on remote callers")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).status(options));

  addPermissions(
    program.command("permissions").description("Manage this machine's rules, and read its audit log"),
  );
  addAids(program);
}

function addPermissions(permissions: Command): void {
  const load = () => import("../commands/permissions.ts");
  permissions.addHelpText(
    "after",
    examples(
      "permissions allow 'execute_command(systemctl reload nginx)'",
      "permissions check execute_command 'rm -r build' --as other",
      "permissions audit --since 2h --decision deny",
    ),
  );
  permissions
    .command("list")
    .description("Show the rules")
    .option("--json", "print JSON")
    .action(async (options) => (await load()).list(options));
  const lists = {
    allow: "spare everyone the card",
    ask: "ask for an approver",
    deny: "refuse a call",
  } as const;
  for (const list of ["allow", "ask", "deny"] as const) {
    permissions
      .command(`${list} <rules...>`)
      .description(`Add rules that ${lists[list]}, each as tool or tool(pattern)`)
      .action(async (rules) => (await load()).add(list, rules));
  }
  permissions
    .command("remove <rules...>")
    .description("Remove rules")
    .action(async (rules) => (await load()).remove(rules));
  permissions
    .command("mode")
    .description("Show or set what becomes of a call that no rule matches")
    .argument("[mode]", "default (ask), strict (deny) or bypass", oneOf(["default", "strict", "bypass"]))
    .action(async (mode) => (await load()).setMode(mode));
  permissions
    .command("self")
    .description("Show or set whether the rules bind the owner and the local user")
    .argument("[self]", "rules, bypass or enforce", oneOf(["rules", "bypass", "enforce"]))
    .action(async (self) => (await load()).setSelf(self));

  permissions
    .command("check <tool> [argument...]")
    .description("Say how a call would be judged, and run nothing")
    .option("--as <caller>", "local, owner or other", oneOf(["local", "owner", "other"]), "local")
    .option("--mode <mode>", `the session's mode: ${MODES.join(", ")}`, oneOf(MODES))
    .option("--dir <dir>", "the session's directory (default: here, or for a remote caller the first root)")
    .option("--unconfined", "as when the agent asks to leave the sandbox")
    .option("--json", "print JSON")
    .action(async (tool, words, options) =>
      (await import("../commands/permissions-check.ts")).check(tool, words.join(" "), options),
    );
  permissions
    .command("audit")
    .description("Show the machine's decisions, oldest first")
    .option("--since <time>", "an age such as 2h, or a date", moment("00:00"))
    .option("--until <time>", "the same", moment("23:59:59.999"))
    .option("--tool <name>", "only calls of this tool")
    .option("--user <name>", "only this person's calls")
    .option(
      "--decision <decision>",
      "allow, ask or deny; change, for the rules' own",
      oneOf(["allow", "ask", "deny", "change"]),
    )
    .option("--verify", "check that no line was altered or removed")
    .option("--json", "print the entries as they are stored, one a line")
    .action(async (options) => (await import("../commands/permissions-audit.ts")).audit(options));
}
