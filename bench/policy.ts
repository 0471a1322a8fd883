import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { farhandPaths } from "../src/config/paths.ts";
import { locateEffect } from "../src/daemon/gate/judge.ts";
import { thisMachine } from "../src/daemon/machine/machine.ts";
import { decide } from "../src/policy/decide/decide.ts";
import { describeHost, printHeading, report } from "./support/timing.ts";

const RULES = 1_000;

const top = realpathSync(mkdtempSync(join(tmpdir(), "farhand-bench-")));
const directory = join(top, "work");
const paths = farhandPaths({ FARHAND_HOME: join(top, "farhand") });
for (const folder of [directory, paths.folders[0]]) mkdirSync(folder);
writeFileSync(
  paths.config,
  JSON.stringify({ remote: { enabled: true, roots: [directory], require_trust: false } }),
);

const rules = (list) =>
  Array.from({ length: Math.ceil(RULES / 3) }, (_, n) =>
    n % 2
      ? `execute_command(${list}-${n} * --flag *)`
      : n % 4
        ? `read_file(**/*.${list}${n})`
        : `read_file(${directory}/${list}-${n}/**)`,
  );
writeFileSync(
  paths.permissions,
  JSON.stringify({ allow: [...rules("allow"), "reads"], ask: rules("ask"), deny: rules("deny") }),
);

const machine = await thisMachine(paths);
const situation = { role: "other", approver: false, mode: "edit", directory, ownFiles: join(top, "files") };
const command = (text) => ({ kind: "command", command: text });
const callOf = (effect) => ({ tool: "bench", accesses: [locateEffect(effect, directory)] });

console.log(`${describeHost()}, ${RULES} rules that bind the caller`);
printHeading();
const policy = machine.policy();
for (const [name, runs, effect] of [
  ["a read", 5_000, { kind: "read", path: "src/a.ts" }],
  ["a simple command", 5_000, command("systemctl reload nginx")],
  ["a pipeline of four", 5_000, command("tail -10000 access.log | awk '{print $9}' | sort | uniq -c")],
  ["a 1 MB line", 20, command(`echo ${"x".repeat(1_000_000)}`)],
  ["20,000 nested substitutions", 20, command(`${'"$('.repeat(20_000)}a${')"'.repeat(20_000)}`)],
  ["25,000 nested subshells", 20, command(`${"( ".repeat(25_000)}a${" )".repeat(25_000)}`)],
  ["a pipeline of 15,000", 20, command(Array.from({ length: 15_000 }, (_, n) => `a ${n}`).join("|"))],
  ["15,000 file operands", 20, command(`cat ${Array.from({ length: 15_000 }, (_, n) => `f${n}`).join(" ")}`)],
]) {
  const call = callOf(effect);
  await report(`decide: ${name}`, runs, () => decide(call, situation, policy));
}
await report("a read, with the files read afresh", 2_000, async () => {
  await setImmediate();
  decide(callOf({ kind: "read", path: "src/a.ts" }), situation, machine.policy());
});
rmSync(top, { recursive: true });
