import { stringify } from "csv-stringify/sync";

/** Rows for a spreadsheet. `columns` has each field's heading, and `continues` leaves the headings out. */
export function toCsv(rows: object[], columns: Record<string, string>, { continues = false } = {}): string {
  // The BOM makes Excel read it as UTF-8, and a person's text must never run as a formula.
  return stringify(rows, {
    columns,
    header: !continues,
    bom: !continues,
    escape_formulas: true,
    record_delimiter: "windows",
    // A bare line break is no delimiter here, so it would be left unquoted, and a spreadsheet would start a row at it.
    quoted_match: /[\r\n]/,
    cast: { boolean: String },
  });
}
