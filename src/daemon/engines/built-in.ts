import { compact, findCut } from "../../agent/compaction.ts";
import type { ChangeRecorder } from "../project/undo/recorder.ts";
import { reverse } from "../project/undo/reverse.ts";
import type { Engine, Turn } from "./engine.ts";
import { modelChoiceFor } from "./models.ts";

/** Runs the slash commands that the machine carries out itself: /compact, /undo and /redo. */
export class BuiltInEngine implements Engine {
  constructor(private readonly changes: ChangeRecorder) {}

  async run(turn: Turn): Promise<void> {
    const { row, log } = turn.session;
    const { name, argument } = turn.message.builtIn ?? {};
    if (name === "undo" || name === "redo") {
      const { report, failure } = await reverse(name, this.changes.journalOf(row.id), turn.pathGate());
      log.append([{ type: "report", text: report }]);
      if (failure) throw failure;
      return;
    }
    const cut = findCut(log.history());
    if (cut) await compact(cut, { ...turn.callContext, ...modelChoiceFor(turn) }, argument);
    else log.append([{ type: "report", text: "There is nothing to compact." }]);
  }
}
