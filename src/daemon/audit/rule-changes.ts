import { existsSync, unwatchFile, watchFile } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { messageOf } from "../../base/errors.ts";
import { LOCAL_PERSON } from "../../base/ids.ts";
import type { Paths } from "../../config/paths.ts";
import { parsePermissions, permissionsPlace, permissionsText } from "../../config/permissions.ts";
import { readCache, writeCache } from "../../platform/files.ts";
import { FILE_LISTS } from "../../policy/rule-grammar.ts";
import { askedBy } from "./entries.ts";
import type { AuditLog } from "./log.ts";

const POLL_MS = 1_000;

/** What the audit log last knew of permissions.yaml: a line for each setting and rule, and any mistake in it since. */
const Recorded = z.object({ lines: z.array(z.string()), mistake: z.string().optional() });
type Recorded = z.infer<typeof Recorded>;

/** Puts each change of permissions.yaml into the audit log, also one that was made while no daemon ran. */
export class RuleChanges {
  private readonly file: string;
  private lastText?: string;
  private editor?: { name: string };

  constructor(
    private readonly paths: Paths,
    private readonly audit: AuditLog,
  ) {
    this.file = join(paths.audit, "rules.json");
  }

  /** Credits later changes to the account that is using `farhand permissions`, until it is `gone`. Undefined: nobody is. */
  setEditor(name: string | undefined, gone?: Promise<unknown>): void {
    this.record();
    const editor = name === undefined ? undefined : { name };
    this.editor = editor;
    void gone?.then(() => {
      if (this.editor === editor) this.editor = undefined;
    });
  }

  private record(): void {
    const { editor } = this;
    const place = permissionsPlace(this.paths);
    const text = permissionsText(place);
    if (text === this.lastText) return;
    // If the record is damaged, every rule is logged as new, so that no change goes unseen.
    const before = existsSync(this.file) ? (readCache(this.file, Recorded) ?? { lines: [] }) : undefined;
    const now = describe(place.path, text, before?.lines ?? []);
    const change = before && describeChange(before, now);
    if (change) {
      this.audit.append({
        ...askedBy({ person: { id: LOCAL_PERSON, name: editor?.name ?? "unknown" }, role: "local" }),
        tool: "permissions",
        command: change,
        path: place.path,
        decision: "change",
        source: editor ? "cli" : "file",
        reason: now.mistake ?? (editor ? 'Changed with "farhand permissions".' : "The file was edited."),
      });
    }
    if (change || !before) writeCache(this.file, now);
    this.lastText = text;
  }

  /** Records changes as they are made, and gives a function that stops that. */
  watch(onFailure: (error: unknown) => void): () => void {
    const check = () => {
      try {
        this.record();
      } catch (error) {
        onFailure(error);
      }
    };
    check();
    watchFile(this.paths.permissions, { interval: POLL_MS, persistent: false }, check);
    // The log must show a change before the first decision that it affects.
    this.audit.beforeDecision = check;
    return () => unwatchFile(this.paths.permissions, check);
  }
}

function describe(path: string, text: string, lastReadable: string[]): Recorded {
  try {
    const permissions = parsePermissions(path, text);
    const rules = FILE_LISTS.flatMap((list) => permissions[list].map((rule) => `${list}: ${rule.text}`));
    return { lines: [`mode: ${permissions.mode}`, `self: ${permissions.self}`, ...rules] };
  } catch (error) {
    return { lines: lastReadable, mistake: messageOf(error) };
  }
}

/** Describes a change as a diff does: `-` for what went, and `+` for what came. Empty if only comments or order changed. */
function describeChange(before: Recorded, now: Recorded): string {
  const only = (some: Recorded, others: Recorded, mark: string) => {
    const known = new Set(others.lines);
    const mistakes = some.mistake && !others.mistake ? ["a mistake"] : [];
    return [...some.lines.filter((line) => !known.has(line)), ...mistakes].map((line) => `${mark} ${line}`);
  };
  return [...only(before, now, "-"), ...only(now, before, "+")].join("\n");
}
