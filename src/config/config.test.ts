import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../../test/support/scratch.ts";
import { editRemote, readConfig } from "./config.ts";

const saved = (text) => join(scratch({ "config.yaml": text }), "config.yaml");

const CLEAN = "mode: edit\nsandbox: off\nremote:\n  enabled: true\n  roots: [~/code]\n";

test("a clean file is read, with the defaults filled in", () => {
  expect(readConfig(saved(CLEAN))).toMatchObject({
    sandbox: "off",
    remote: { enabled: true, roots: [join(homedir(), "code")], max_mode: "edit", approval_timeout: 600 },
  });
});

test.for([
  ["CRLF and a BOM", `\uFEFF${CLEAN.replaceAll("\n", "\r\n")}`],
  ["CR line ends after a comment", `# mine\n${CLEAN}`.replaceAll("\n", "\r")],
  ["capitals", CLEAN.replace("edit", "Edit").replace("true", "True")],
  ["yes for true", CLEAN.replace("true", "yes")],
  ["one root with a slash after it", CLEAN.replace("[~/code]", "~/code/")],
  ["comments and empty keys", `# mine\nmodel:\nproviders:\n${CLEAN}  read_roots: # none\n`],
])("a file with %s reads the same", ([, text]) => {
  expect(readConfig(saved(text))).toEqual(readConfig(saved(CLEAN)));
});

test("no file and an empty file take no remote work", () => {
  for (const path of [join(scratch(), "absent.yaml"), saved("")])
    expect(readConfig(path).remote.enabled).toBe(false);
});

test.for([
  ["remote:\n  enabled: true\n  rootz: [/srv]\n", ':3: remote.rootz: unknown key. Did you mean "roots"?'],
  ["\nmode: yolo\n", ":2: mode: expected one of plan, manual, edit, auto"],
  [
    "remote:\n  roots:\n    - /srv\n    - code\n",
    ":4: remote.roots.1: expected a path that starts with / or ~/",
  ],
  ["remote:\n  approval_timeout: 10m\n", ":2: remote.approval_timeout: expected a whole number"],
  ["retention:\n  transcripts: 0\n", ":2: retention.transcripts: expected a number of days"],
  ["model: locl/qwen\n", ':1: model: there is no provider "locl"'],
  ["providers:\n  a:\n    type: openai-compatible\n", ":2: providers.a.base_url: this is required"],
  ["providers:\n  a: {type: openai, api_key_env: sk-123}\n", "expected the name of an environment variable"],
  ["mode: edit\nmode: auto\n", ":2: Map keys must be unique"],
  ["remote:\n\tenabled: true\n", ":2: Tabs are not allowed"],
  ["# mine\rmode: edit\rsandbx: off\r", ":3: sandbx: unknown key"],
  ["\n# mine\u2028mode: plan\n", ":2: this line has the invisible character U+2028"],
  [Buffer.from("# mine\nmode: plan\n", "utf16le").toString(), ":1: this file is not UTF-8"],
  ["remote:\n  terminal_users:\n    - !ada lovelace\n", ":3: Unresolved tag: !ada"],
  ["```yaml\nmode: edit\n```\n", ":1: remove the ``` lines"],
  ["mode: edit\nremote:\u00a0\n  enabled: true\n  max_mode: plan\n", ":2: this line has a no-break space"],
])("%j is refused with its line and key", ([text, message]) => {
  expect(() => readConfig(saved(text))).toThrow(message);
});

test("an edit keeps comments and other keys", () => {
  const path = saved("# my server\nmode: manual # careful\nremote:\n  # who knows\n  max_mode: plan\n");
  editRemote(path, { enabled: "true", roots: ["/srv/a: b #1"] });
  expect(readFileSync(path, "utf8")).toMatch(
    /# my server\nmode: manual # careful\nremote:\n {2}# who knows\n/,
  );
  expect(readConfig(path).remote).toMatchObject({ enabled: true, max_mode: "plan", roots: ["/srv/a: b #1"] });
});

test("an edit makes a private file, and leaves a broken one as it is", () => {
  const fresh = join(scratch(), "new/config.yaml");
  editRemote(fresh, { enabled: "false" });
  expect(statSync(fresh).mode & 0o777).toBe(0o600);
  const broken = saved("remote: [");
  expect(() => editRemote(broken, { enabled: "true" })).toThrow("config.yaml:1");
  expect(readFileSync(broken, "utf8")).toBe("remote: [");
});

test("an edit of a file with CR line ends keeps its settings", () => {
  const path = saved("# my server\rmode: manual\r");
  editRemote(path, { enabled: "true" });
  expect(readConfig(path)).toMatchObject({ mode: "manual", remote: { enabled: true } });
});
