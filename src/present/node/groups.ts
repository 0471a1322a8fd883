import { formGroups, type Group, outcomeOf, outputOf, remarksOf, summarise } from "../../fleet/grouping.ts";
import type { FleetResult, FleetStatus } from "../../protocol/fleet.ts";
import { nameOf } from "../../protocol/records.ts";
import { AGAINST_LARGEST, COMMON_LINES, type GroupView, viewGroups } from "../groups.ts";
import { plainText } from "../text.ts";
import { formatDiff } from "./card.ts";
import { paint, type Style } from "./paint.ts";

/** Groups of one line each make a table, if there are this many and their names are this short. */
const TABLE = { rows: 3, nameWidth: 32 };

const STYLES: Partial<Record<FleetStatus, Style>> = {
  ok: "green",
  stopped: "yellow",
  skipped: "yellow",
  pending: "dim",
  running: "dim",
};

/** The groups under their summary. `whereReplies` says how to read the replies that a short answer stands for. */
export function formatGroups(groups: Group[], stream: NodeJS.WriteStream, whereReplies?: string): string {
  const { common, viewOf } = viewGroups(groups);
  const views = groups.map((group) => ({
    group,
    names: plainText(group.names.join(", ")),
    ...viewOf(group),
  }));
  const fitting = views.filter((view) => isRow(view, common !== undefined));
  const rows = new Set(fitting.length >= TABLE.rows ? fitting : []);
  const width = [...rows].reduce((most, { names }) => Math.max(most, names.length), 0);

  const table = [...rows].map(({ names, output, difference }) => {
    const line = difference ? formatDiff(plainText(difference), stream) : plainText(output);
    return `${paint("bold", names.padEnd(width), stream)}  ${line}`;
  });
  const blocks = views
    .filter((view) => !rows.has(view))
    .map(({ group, names, outcome, output, difference, remarks }) =>
      lines(
        formatHeading(names, outcome, group, stream),
        indent(plainText(output)),
        difference && !common && indent(paint("dim", AGAINST_LARGEST, stream)),
        difference && indent(formatDiff(plainText(difference), stream)),
        indent(plainText(remarks)),
      ),
    );
  // The common lines start in the column that the marked lines do, so that a table's heading stands over its rows.
  const shared = common && lines(paint("dim", COMMON_LINES, stream), indent(plainText(common), width + 4));
  const hint =
    whereReplies && views.some(({ hidesReplies }) => hidesReplies) && paint("dim", whereReplies, stream);
  return [paint("bold", summarise(groups), stream), lines(shared, ...table), ...blocks, hint]
    .filter(Boolean)
    .join("\n\n");
}

/** Every machine's own words, whole and in the order asked. */
export function formatEach(results: readonly FleetResult[], stream: NodeJS.WriteStream): string {
  const blocks = results.map((result) =>
    lines(
      formatHeading(plainText(nameOf(result)), outcomeOf(result), result, stream),
      indent(plainText(outputOf(result))),
      indent(plainText(remarksOf(result))),
    ),
  );
  return [paint("bold", summarise(formGroups(results)), stream), ...blocks].join("\n\n");
}

function isRow(view: GroupView & { group: Group; names: string }, hasCommon: boolean): boolean {
  const { names, outcome, output, difference, remarks } = view;
  const line = hasCommon ? difference : output;
  const isPlain = outcome === "ok" && !remarks && names.length <= TABLE.nameWidth;
  return isPlain && !view.group.answer && !!line && !line.includes("\n");
}

function formatHeading(
  names: string,
  outcome: string,
  { status, answer, rollback }: Pick<Group, "status" | "answer" | "rollback">,
  stream: NodeJS.WriteStream,
): string {
  const style = rollback ? (rollback.status === "ok" ? "yellow" : "red") : (STYLES[status] ?? "red");
  const ending =
    answer === undefined
      ? paint(style, outcome, stream)
      : `${paint("dim", "answer:", stream)} ${paint("cyan", plainText(answer), stream)}`;
  const also = answer !== undefined && outcome !== "ok" ? `  ${paint(style, outcome, stream)}` : "";
  return `${paint("bold", names, stream)}  ${ending}${also}`;
}

function indent(text: string, columns = 2): string {
  return text === "" ? "" : text.replace(/^/gm, " ".repeat(columns));
}

function lines(...all: (string | false | undefined)[]): string {
  return all.filter(Boolean).join("\n");
}
