import { isScalar, isSeq } from "yaml";
import * as z from "zod";
import { messageOf } from "../base/errors.ts";
import { readText } from "../platform/files.ts";
import {
  FILE_LISTS,
  type FileList,
  GATE_MODES,
  type Permissions,
  parseRule,
  type RuleList,
  SELF_MODES,
} from "../policy/rule-grammar.ts";
import { readCredentials } from "./credentials.ts";
import type { Paths } from "./paths.ts";
import { editYaml, listOf, oneOf, parseYaml } from "./yaml-file.ts";

/** The rules of a shared machine that has no file yet. A new file starts from them. */
const SHARED_DEFAULT = "allow:\n  - reads\n";

/** Two rules on one line, which would otherwise be read as one rule that matches nothing. */
const TWO_RULES = /^\w+\s*\([^()]*\)[\s,;-]*\w+\(.*\)$/s;

function rules(list: RuleList) {
  const rule = z.string('expected a rule. Quote one that holds ": "').transform((text, context) => {
    try {
      if (TWO_RULES.test(text))
        throw new Error(`"${text}" is more than one rule. Give each a line that starts with "- ".`);
      return parseRule(text, list);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error) });
      return z.NEVER;
    }
  });
  return listOf(rule);
}

export const PermissionsFile = z.strictObject({
  mode: oneOf(GATE_MODES).default("default"),
  self: oneOf(SELF_MODES).default("rules"),
  allow: rules("allow"),
  ask: rules("ask"),
  deny: rules("deny"),
  unattended: rules("allow"),
});

export const NO_RULES: Permissions = PermissionsFile.parse({});

export interface PermissionsPlace {
  path: string;
  /** The machine has no owner. */
  shared: boolean;
}

export function permissionsPlace(paths: Paths, credentials = readCredentials(paths)): PermissionsPlace {
  return { path: paths.permissions, shared: credentials?.machine?.owner === null };
}

export function permissionsText({ path, shared }: PermissionsPlace): string {
  return readText(path) ?? (shared ? SHARED_DEFAULT : "");
}

export function parsePermissions(path: string, text: string): Permissions {
  return parseYaml(path, text, PermissionsFile);
}

export interface PermissionsChange {
  set?: Partial<Pick<Permissions, "mode" | "self">>;
  /** These are taken out first. */
  remove?: { lists: readonly FileList[]; rules: string[] };
  add?: { list: FileList; rules: string[] };
}

export function editPermissions(place: PermissionsPlace, { set = {}, remove, add }: PermissionsChange): void {
  const edit: Parameters<typeof editYaml>[2] = (document) => {
    for (const [key, value] of Object.entries(set)) document.set(key, value);
    for (const list of FILE_LISTS) {
      const removed = remove?.lists.includes(list) ? remove.rules : [];
      const added = add?.list === list ? add.rules : [];
      const written = document.get(list, true);
      if (!written && added.length === 0) continue;
      const entries = isSeq(written)
        ? written
        : document.createNode(isScalar(written) && written.value ? [written] : []);
      entries.items = entries.items.filter(
        (item) => !(isScalar(item) && removed.includes(String(item.value).trim())),
      );
      for (const rule of added) entries.add(document.createNode(rule));
      if (added.length > 0) entries.flow = false;
      document.set(list, entries);
    }
  };
  editYaml(place.path, PermissionsFile, edit, permissionsText(place));
}
