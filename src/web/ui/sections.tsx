import { createContext, type ReactNode, use } from "react";
import type { Fetched } from "../data/queries.ts";
import { useDialog } from "./dialog.tsx";
import { MenuItem } from "./menu.tsx";
import { Loaded } from "./status.tsx";

export function Section(props: {
  title: string;
  text?: ReactNode;
  action?: ReactNode;
  children?: ReactNode;
}) {
  const { title, text, action, children } = props;
  return (
    <section aria-label={title} className="space-y-4">
      <div className="flex flex-wrap items-start justify-between gap-x-6 gap-y-3">
        <div className="min-w-56 max-w-2xl flex-1 space-y-1">
          <h2 className="font-semibold text-[15px]">{title}</h2>
          {text && <p className="wrap-anywhere text-[13px] text-muted leading-5">{text}</p>}
        </div>
        {action}
      </div>
      {children}
    </section>
  );
}

export function Facts({ children }: { children: ReactNode }) {
  return <dl className="divide-y rounded-lg border text-[13px]">{children}</dl>;
}

/** A name and its value. With no value, it is left out of the list. */
export function Fact({ name, children }: { name: string; children: ReactNode }) {
  if (!children) return null;
  return (
    <div className="flex min-h-10 items-center gap-3 px-3 py-2">
      <dt className="w-24 shrink-0 text-muted">{name}</dt>
      <dd className="wrap-anywhere min-w-0 flex-1">{children}</dd>
    </div>
  );
}

export interface Column<Row> {
  title: string;
  cell(row: Row): ReactNode;
  /** `main` takes the room that is left. `menu` shows no title. */
  kind?: "main" | "number" | "menu";
  /** The column is left out of a narrow table. */
  minor?: boolean;
}

const COLUMN_STYLES = {
  main: "wrap-anywhere w-full min-w-28",
  plain: "whitespace-nowrap",
  number: "whitespace-nowrap text-right tabular-nums",
  menu: "py-0! pr-1.5! pl-0!",
};

/** A row is known by its id, or by its name if it has none. */
type Keyed = { id: string } | { name: string };

interface TableProps<Row> {
  label: string;
  columns: Column<NoInfer<Row>>[];
  /** Shown in place of a table with no rows. */
  empty?: ReactNode;
}

export function Table<Row extends Keyed>(props: TableProps<Row> & { rows: Row[]; total?: Row }) {
  const { label, rows, columns, empty, total } = props;
  if (rows.length === 0) return <div className="flex rounded-lg border py-4">{empty}</div>;
  const classOf = ({ kind, minor }: Column<Row>) =>
    `px-3 py-2 ${COLUMN_STYLES[kind ?? "plain"]} ${minor ? "@max-2xl:hidden" : ""}`;
  const cells = (row: Row) =>
    columns.map((column) => (
      <td key={column.title} className={classOf(column)}>
        {column.cell(row)}
      </td>
    ));
  return (
    <div className="@container relative overflow-x-auto rounded-lg border">
      <table aria-label={label} className="w-full text-left text-[13px]">
        <thead className="bg-panel text-muted text-xs">
          <tr>
            {columns.map((column) => (
              <th key={column.title} scope="col" className={`font-medium ${classOf(column)}`}>
                <span className={column.kind === "menu" ? "sr-only" : ""}>{column.title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={"id" in row ? row.id : row.name} className="h-10 border-t">
              {cells(row)}
            </tr>
          ))}
        </tbody>
        {total && (
          <tfoot className="border-t bg-panel font-medium">
            <tr>{cells(total)}</tr>
          </tfoot>
        )}
      </table>
    </div>
  );
}

const OpenDialog = createContext<(dialog: ReactNode) => void>(() => undefined);

/** A table of a query's rows, each with a menu. A dialog from a menu stays open even if a refresh takes its row away. */
export function QueryTable<Row extends Keyed>(
  props: TableProps<Row> & { query: Fetched<Row[]>; menu(row: NoInfer<Row>): ReactNode },
) {
  const { query, columns, menu, ...table } = props;
  const [dialog, open] = useDialog();
  const actions: Column<Row> = { title: "Actions", kind: "menu", cell: menu };
  return (
    <OpenDialog value={open}>
      <Loaded query={query}>
        {(rows) => <Table {...table} rows={rows} columns={[...columns, actions]} />}
      </Loaded>
      {dialog}
    </OpenDialog>
  );
}

/** An item in a `QueryTable`'s menu, which opens the dialog inside it. */
export function DialogItem({
  text,
  danger,
  children,
}: {
  text: string;
  danger?: boolean;
  children: ReactNode;
}) {
  const open = use(OpenDialog);
  return (
    <MenuItem danger={danger} onClick={() => open(children)}>
      {text}
    </MenuItem>
  );
}

/** A row's name, its badges, and a line about it. */
export function RowTitle({ name, note, children }: { name: string; note?: ReactNode; children?: ReactNode }) {
  return (
    <>
      <div className="flex flex-wrap items-center gap-x-1.5 gap-y-0.5">
        <span className="font-medium">{name}</span>
        {children}
      </div>
      {note && <div className="text-muted text-xs leading-5">{note}</div>}
    </>
  );
}
