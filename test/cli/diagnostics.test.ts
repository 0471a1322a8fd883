import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { startFleet, startMachines } from "../support/fleet.ts";
import { newHost } from "../support/host.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram } from "../support/programs.ts";
import { writeFiles } from "../support/scratch.ts";
import { KEYS, openTerminal } from "../support/terminal.ts";

/** Puts `farhand` on a PATH, as a global install does. */
function installed({ home, farhand }) {
  mkdirSync(join(home, "bin"));
  symlinkSync(farhand[1], join(home, "bin/farhand"));
  return { PATH: `${home}/bin:${process.env.PATH}` };
}

async function diagnose(host, env = {}) {
  const { code, stdout } = await host.start(["doctor", "--json"], { env }).exited;
  const said = JSON.parse(stdout).map(({ check, status, message, fix }) => [
    check,
    `${status}: ${message} ${fix ?? ""}`,
  ]);
  return { code, ...Object.fromEntries(said) };
}

const saying = (patterns) =>
  Object.fromEntries(
    Object.entries(patterns).map(([check, pattern]) => [check, expect.stringMatching(pattern)]),
  );

test("doctor finds each fault, and gives its fix", async () => {
  useProcesses();
  const { hub, machine, model } = await startFleet({ config: { sandbox: "off" } });
  model.passTrial();
  expect(await diagnose(machine, installed(machine))).toMatchObject({
    code: 0,
    ...saying({
      config: /^ok/,
      hub: /^ok.* as ops/,
      clock: /^ok/,
      model: /^ok.*made a tool call/,
      path: /^ok/,
    }),
    ...saying({ sandbox: /^warn.*sandbox: auto/, service: /^warn.*farhand service install/ }),
  });

  const keyed = { local: { type: "openai-compatible", base_url: model.url, api_key_env: "LOCAL_KEY" } };
  machine.configure({ providers: keyed, remote: { roots: ["~/gone"] } });
  await Promise.all([machine.crash(), hub.succeed("hub", "set", "agents", "off")]);
  writeFiles(machine.home, { "fast.cjs": "const { now } = Date; Date.now = () => now() + 600_000;" });
  expect(await diagnose(machine, { NODE_OPTIONS: `--require ${machine.home}/fast.cjs` })).toMatchObject({
    code: 1,
    ...saying({
      config: /^fail.*gone does not exist/,
      hub: /^fail.*hub set agents on/,
      clock: /^warn.* s ahead/,
    }),
    ...saying({
      model: /^fail: LOCAL_KEY is not set.*service.env/,
      service: /^fail: No daemon/,
      path: /^warn/,
    }),
  });

  await hub.crash();
  machine.configure({ model: "local/other" });
  model.passTrial();
  machine.setRules({ deny: ["execute_comand(rm *)"] });
  expect(await diagnose(machine)).toMatchObject(
    saying({
      config: /^fail.*permissions.yaml:2.*Did you mean/,
      hub: /^fail: Could not reach/,
      model: /^warn.*Listed: scripted/,
    }),
  );
  machine.configure({ mode: "quick" });
  expect((await machine.run("doctor")).stdout).toMatch(
    /^fail {2}config .*config.yaml:\d+: mode.*\n +Correct that file/,
  );
});

const SET_UP = {
  bash: ["--norc", 'eval "$(farhand completion bash)"'],
  zsh: ["-f", 'autoload -U compinit; compinit -u; eval "$(farhand completion zsh)"'],
  fish: ["--no-config", "farhand completion fish | source"],
};

test.for(Object.keys(SET_UP))("%s completes commands, options and machine names", async (shell, context) => {
  const [flag, line] = SET_UP[shell];
  const program = needProgram(context, shell);
  const { hub, machines, laptop } = await startMachines(["web-1"]);
  await hub.api("machines.update", { machine: machines[0].id, name: "$(touch hit)" });
  const terminal = openTerminal(
    { ...laptop, farhand: [program], environment: { ...laptop.environment, ...installed(laptop) } },
    [flag],
  );
  terminal.type(`${line}; echo ready-$?\r`.replace("$?", shell === "fish" ? "$status" : "$?"));
  await terminal.shows("ready-0");
  let typed = "";
  for (const [start, whole] of [
    ["farhand conn", "farhand connect"],
    ["ex", "exec"],
    ["--mode man", "--mode manual"],
    ["--can", "--canary"],
    ["1 ", "1 web-1"],
  ]) {
    terminal.type(`${start}\t`);
    typed += `${whole} `;
    await terminal.shows(typed.trim());
  }
  terminal.type(KEYS.ctrlC);
  expect(readdirSync(laptop.work)).toEqual([]);
});

test.for([
  ["config", "configuration.md", ["mode: quick", "remote: {root: /srv}", "remote: {approval_timeout: soon}"]],
  ["permissions", "permissions.md", ["mode: lax", "allowed: [reads]", "deny: [{rm: all}]"]],
])(
  "the schema of %s.yaml takes the manual's example, and refuses mistakes",
  async ([file, page, mistakes]) => {
    const fits = new Ajv({ strict: false, validateFormats: false }).compile(
      JSON.parse(await newHost().succeed("schema", file)),
    );
    const [, example] = /```yaml\n(.*?)```/s.exec(
      readFileSync(join(import.meta.dirname, "../../docs", page), "utf8"),
    );
    expect(fits(parse(example)) || fits.errors).toBe(true);
    expect(mistakes.filter((text) => fits(parse(text)))).toEqual([]);
  },
);
