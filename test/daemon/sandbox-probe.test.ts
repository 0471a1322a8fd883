import { expect, test } from "vitest";
import { newHost } from "../support/host.ts";
import { needProgram, needSandbox } from "../support/programs.ts";
import { startSandboxed } from "../support/sandboxed.ts";

test("a sandbox that is turned on while the daemon runs confines the next command", async (context) => {
  const { machine, denying } = await startSandboxed(context, { config: { sandbox: "off" } });
  machine.configure({ sandbox: "auto" });
  expect(await denying("echo hello")).toMatchObject([{ output: "hello\n", confinement: "read-only" }]);
});

/** What doctor says of the sandbox on a system that fails one call in this way. */
async function sandboxWhere(context, call, error) {
  await needSandbox(context);
  const strace = [needProgram(context, "strace"), "-f", "--seccomp-bpf", "-o", "/dev/null"];
  const under = [...strace, "-e", `trace=${call}`, "-e", `inject=${call}:error=${error}`];
  const { stdout } = await newHost().start(["doctor", "--json"], { under }).exited;
  const { message, fix } = JSON.parse(stdout).find(({ check }) => check === "sandbox");
  return `${message} | ${fix}`;
}

test.for([
  ["landlock_create_ruleset", "EOPNOTSUPP", /Landlock is switched off.* \| Boot it with "lsm=landlock,"/],
  ["process_vm_readv", "EPERM", /may not inspect its own commands.* \| Allow ptrace.*AppArmor/],
  ["seccomp", "EBUSY", /another sandbox.* \| Run the daemon outside/],
])("where %s fails with %s, doctor gives the cause and the step", async ([call, error, said], context) => {
  expect(await sandboxWhere(context, call, error)).toMatch(said);
});

test("the sandbox works where user namespaces are refused, as on Ubuntu 24.04", async (context) => {
  await needSandbox(context);
  const under = [needProgram(context, "bwrap"), "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"];
  const { stdout } = await newHost().start(["doctor"], { under }).exited;
  expect(stdout).toMatch(/^ok +sandbox/m);
});
