import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openChat, startFleet } from "../support/fleet.ts";
import { needProgram } from "../support/programs.ts";
import { startSandboxed } from "../support/sandboxed.ts";
import { scratch, writeFiles } from "../support/scratch.ts";

/** A home with these start-up files, and a program in `tools/` that has the name of one of the system's. */
function homeWith(files) {
  const home = scratch({ ...files, "tools/uname": "#!/bin/sh\necho from-tools\n" });
  chmodSync(join(home, "tools/uname"), 0o755);
  return home;
}

/** What `uname` prints on a machine whose daemon has a service's bare PATH. */
async function unameIn(home, env = {}) {
  const { hub, machine } = await startFleet({ env: { HOME: home, PATH: "/usr/bin:/bin", ...env } });
  const chat = await openChat(await hub.connect(), machine);
  await chat.send("!uname");
  await chat.has(1, "done");
  return { machine, output: chat.items("tool")[0].output };
}

const ADD_TOOLS = 'export PATH="$HOME/tools:$PATH"\n';
const IF_INTERACTIVE = "case $- in *i*) ;; *) return ;; esac\n";

test.for([
  ["a profile", "bash", { ".profile": `echo Welcome; printf 'no line end'\n${ADD_TOOLS}` }],
  [
    "the interactive part of .bashrc",
    "bash",
    { ".profile": ". ~/.bashrc", ".bashrc": IF_INTERACTIVE + ADD_TOOLS },
  ],
  [
    "a profile that then execs another program",
    "bash",
    { ".profile": `${ADD_TOOLS}${IF_INTERACTIVE}exec true` },
  ],
  [".zshrc", "zsh", { ".zshrc": ADD_TOOLS }],
  ["config.fish", "fish", { ".config/fish/config.fish": "set -x PATH $HOME/tools $PATH\n" }],
])("a command finds the program that %s puts first on the PATH", async ([, shell, files], context) => {
  const { output } = await unameIn(homeWith(files), { SHELL: needProgram(context, shell) });
  expect(output).toBe("from-tools\n");
});

test("a folder that the daemon was given ahead of the system's stays ahead of the login's", async () => {
  const own = scratch({ uname: "#!/bin/sh\necho own\n" });
  chmodSync(join(own, "uname"), 0o755);
  const env = { SHELL: "/bin/bash", PATH: `${own}:/usr/bin:/bin` };
  expect((await unameIn(homeWith({ ".profile": ADD_TOOLS }), env)).output).toBe("own\n");
});

test("a login that fails is named in the log, and commands still run", async () => {
  const { machine, output } = await unameIn(homeWith({ ".profile": "exit 1" }), { SHELL: "/bin/bash" });
  expect(output).toMatch(/^(Linux|Darwin)\n$/);
  await machine.daemon.prints("the login shell's PATH, since it gave none");
});

test("start-up files see none of the daemon's keys", async () => {
  const home = homeWith({ ".profile": `[ -z "$OPENAI_API_KEY$OTHER_TOKEN" ] && ${ADD_TOOLS}` });
  const env = { SHELL: "/bin/bash", OPENAI_API_KEY: "made-up", OTHER_TOKEN: "made-up" };
  expect((await unameIn(home, env)).output).toBe("from-tools\n");
});

async function startInHome(context) {
  const home = homeWith({ ".profile": ADD_TOOLS });
  const config = { remote: { roots: [home], require_trust: false } };
  return { ...(await startSandboxed(context, { config, env: { HOME: home, SHELL: "/bin/bash" } })), home };
}

test("a write into a folder of the login's PATH takes a card", async (context) => {
  const { denying } = await startInHome(context);
  const write = (path) => ["file_write", { path, content: "x" }];
  const results = await denying(write("tools/df"), write("notes/df"));
  expect(results.map(({ cards }) => cards.length)).toEqual([1, 0]);
});

test("a command that a rule lets out of the sandbox finds no program of the login's under the roots", async (context) => {
  const { machine, denying } = await startInHome(context);
  machine.setRules({ allow: ["execute_command(uname)"] });
  expect(await denying("uname")).toMatchObject([{ confinement: "none", output: "Linux\n" }]);
});

test("a start-up file that changes while the daemon runs is not run", async (context) => {
  const { home, denying } = await startInHome(context);
  await denying("true");
  writeFiles(home, { ".profile": "touch ~/ran" });
  expect(await denying("true")).toMatchObject([{ status: "ok" }]);
  expect(existsSync(join(home, "ran"))).toBe(false);
});

test("start-up files that an agent in auto mode could have written are never run", async (context) => {
  const home = scratch({ ".profile": "touch ~/ran" });
  const config = { remote: { roots: [home], require_trust: false, max_mode: "auto" } };
  const { machine, denying } = await startSandboxed(context, {
    config,
    env: { HOME: home, SHELL: "/bin/bash" },
  });
  expect(await denying("true")).toMatchObject([{ status: "ok" }]);
  expect(existsSync(join(home, "ran"))).toBe(false);
  await machine.daemon.prints("an agent could have written its start-up files");
});
