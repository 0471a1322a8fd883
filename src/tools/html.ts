import type { FormatCallback } from "html-to-text";

/** Parts a table's cells, which the library would run together so that 12 beside 34 read as 1234. */
const cell: FormatCallback = (element, walk, builder) => {
  builder.addInline(" | ");
  walk(element.children, builder);
};

const spaced: FormatCallback = (element, walk, builder) => {
  walk(element.children, builder);
  builder.addInline(" ");
};

/** Marks struck-out words, which would otherwise read as if they still held. */
const struck: FormatCallback = (element, walk, builder) => {
  builder.addInline("~~");
  walk(element.children, builder);
  builder.addInline("~~");
};

/** A page or a document as plain text, with each link's address, and a table's rows as lines. */
export async function htmlToText(html: string): Promise<string> {
  const { convert } = await import("html-to-text");
  return convert(html, {
    wordwrap: false,
    limits: { maxDepth: 100, ellipsis: "[nested too deeply to show]" },
    formatters: { cell, spaced, struck },
    selectors: [
      { selector: "img", format: "skip" },
      ...["td", "th"].flatMap((tag) => [
        { selector: tag, format: "cell" },
        { selector: `${tag} > p`, format: "spaced" },
        { selector: `${tag} > p > br`, format: "spaced" },
      ]),
      ...["tr", "dt", "dd"].map((selector) => ({
        selector,
        format: "block",
        options: { leadingLineBreaks: 1, trailingLineBreaks: 1 },
      })),
      ...["s", "del"].map((selector) => ({ selector, format: "struck" })),
      ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, options: { uppercase: false } })),
    ],
  });
}
