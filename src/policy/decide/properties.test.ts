import fc from "fast-check";
import { expect, test } from "vitest";
import { CALLERS, judge, read, run, write } from "../../../test/support/policy.ts";
import { MODES, SCOPES } from "../../protocol/policy.ts";
import { GATE_MODES, SELF_MODES } from "../rule-grammar.ts";

const SEEDED = { seed: 31_337, numRuns: 3_000 };
const oneOf = (values) => fc.constantFrom(...values);

const PATHS = [
  "/srv/app/a.log",
  "/srv/app/.env",
  "/srv/app/.git/config",
  "/srv/other/b",
  "/var/log/syslog",
  "/etc/hosts",
];
const COMMANDS = [
  "df -h",
  "cat a.log",
  "cat .env",
  "git log",
  "git push",
  "make",
  "rm x",
  "echo a > b",
  "make > b",
  "cd sub",
  "$x",
  "grep -r x",
];
const RULES = [
  ...[
    "reads",
    "read_file",
    "read_file(/srv/**)",
    "read_file(.env)",
    "file_write",
    "file_write(/srv/app/*)",
    "execute_command",
  ],
  ...["git *", "git push *", "make", "rm *", "cat *", "echo *", "df *"].map(
    (pattern) => `execute_command(${pattern})`,
  ),
];

const line = fc.tuple(
  fc.array(oneOf(COMMANDS), { minLength: 1, maxLength: 3 }),
  oneOf([" | ", " && ", "; "]),
);
const calls = fc.oneof(
  oneOf(PATHS).map((path) => read(path)),
  oneOf(PATHS).map((path) => write(path)),
  {
    weight: 4,
    arbitrary: fc
      .tuple(line, fc.boolean())
      .map(([[parts, joint], unconfined]) => run(parts.join(joint), { unconfined })),
  },
);
const someRules = (maxLength) => fc.array(oneOf(RULES), { maxLength });
const settings = fc.record({
  as: oneOf(Object.keys(CALLERS)),
  mode: oneOf(MODES),
  gate: oneOf(GATE_MODES),
  self: oneOf(SELF_MODES),
  sandbox: oneOf(["working", "none", "broken"]),
  remote: fc.record({ scope: oneOf(SCOPES) }),
  allow: someRules(4),
  ask: someRules(1),
  deny: someRules(1),
});

const leeway = (call, setting) => ["deny", "ask", "allow"].indexOf(judge(call, setting).decision);

test("adding a deny rule never allows more", () => {
  fc.assert(
    fc.property(calls, settings, oneOf(RULES), (call, setting, rule) => {
      expect(leeway(call, { ...setting, deny: [...setting.deny, rule] })).toBeLessThanOrEqual(
        leeway(call, setting),
      );
    }),
    SEEDED,
  );
});

test("lowering the mode or max_mode never allows more", () => {
  fc.assert(
    fc.property(calls, settings, (call, setting) => {
      const byMode = MODES.map((mode) => leeway(call, { ...setting, mode }));
      const byCeiling = MODES.map((maxMode) =>
        leeway(call, { ...setting, remote: { ...setting.remote, maxMode } }),
      );
      for (const rising of [byMode, byCeiling]) expect(rising).toEqual(rising.toSorted());
    }),
    SEEDED,
  );
});

test("the order of the rules never matters", () => {
  fc.assert(
    fc.property(calls, settings, (call, setting) => {
      expect(leeway(call, { ...setting, allow: setting.allow.toReversed() })).toBe(leeway(call, setting));
    }),
    SEEDED,
  );
});

const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** These take a simple command and give one. */
const PREFIXES = [
  "sudo",
  "sudo -u ops --",
  "env A=1",
  "env -i",
  "timeout -k 1 5",
  "nice -n 5",
  "nohup",
  "xargs -n1",
  "/usr/bin/time -p",
  "stdbuf -oL",
  "flock /tmp/l",
  "command",
];

/** These take any line and give one. */
const ENCLOSURES = [
  (inner) => `echo a | { ${inner}; }`,
  (inner) => `true && ${inner} || false`,
  (inner) => `( ${inner} )`,
  (inner) => `echo "$( ${inner} )"`,
  (inner) => `x=$( ${inner} )`,
  (inner) => `echo \${y:-$( ${inner} )}`,
  (inner) => `cat <( ${inner} )`,
  (inner) => `echo a > "$( ${inner} )"`,
  (inner) => `[[ -n $( ${inner} ) ]]`,
  (inner) => `for n in 1; do ${inner}; done`,
  (inner) => `case a in a) ${inner};; esac`,
  (inner) => `f() { ${inner}; }; f`,
  (inner) => `sh -c ${quote(inner)}`,
  (inner) => `sudo bash -o pipefail -ec ${quote(inner)}`,
  (inner) => `su ops -c ${quote(inner)}`,
  (inner) => `find . -exec sh -c ${quote(inner)} \\;`,
  (inner) => `watch -n 1 ${quote(inner)}`,
];

test("no wrapping of a denied command gets it past the rule", () => {
  const spellings = oneOf(["rm x", "/bin/rm -f x", "'rm' x", "r\\m", 'r""m x', "find . -exec rm {} +"]);
  const wrapped = fc
    .tuple(
      spellings,
      fc.array(oneOf(PREFIXES), { maxLength: 3 }),
      fc.array(oneOf(ENCLOSURES), { maxLength: 4 }),
    )
    .map(([command, prefixes, enclosures]) =>
      enclosures.reduce((inner, enclose) => enclose(inner), [...prefixes, command].join(" ")),
    );
  fc.assert(
    fc.property(wrapped, settings, (command, setting) => {
      expect(
        judge(run(command), { ...setting, self: "enforce", deny: ["execute_command(rm *)"] }).decision,
      ).toBe("deny");
    }),
    SEEDED,
  );
});
