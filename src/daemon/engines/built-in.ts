import { compact, findCut } from "../../agent/compaction.ts";
import type { BuiltInName } from "../../protocol/events.ts";
import type { ChangeRecorder } from "../project/undo/recorder.ts";
import { reverse } from "../project/undo/reverse.ts";
import type { Engine, Turn } from "./engine.ts";
import { modelChoiceFor } from "./models.ts";

/** Runs the slash commands that the machine carries out itself. */
export class BuiltInEngine implements Engine {
  private readonly actions: Record<BuiltInName, (turn: Turn, argument: string) => Promise<void>> = {
    compact: compactChat,
    undo: (turn) => this.reverse("undo", turn),
    redo: (turn) => this.reverse("redo", turn),
  };

  constructor(private readonly changes: ChangeRecorder) {}

  async run(turn: Turn): Promise<void> {
    const { builtIn } = turn.message;
    if (builtIn && builtIn.name !== "review") await this.actions[builtIn.name](turn, builtIn.argument);
  }

  private async reverse(direction: "undo" | "redo", turn: Turn): Promise<void> {
    const { row, log } = turn.session;
    const { report, failure } = await reverse(direction, this.changes.journalOf(row.id), turn.pathGate());
    log.append([{ type: "report", text: report }]);
    if (failure) throw failure;
  }
}

async function compactChat(turn: Turn, whatToKeep: string): Promise<void> {
  const { log } = turn.session;
  const cut = findCut(log.history());
  if (cut) await compact(cut, { ...turn.callContext, ...modelChoiceFor(turn) }, whatToKeep);
  else log.append([{ type: "report", text: "There is nothing to compact." }]);
}
