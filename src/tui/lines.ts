import {
  Markdown,
  type MarkdownTheme,
  truncateToWidth,
  visibleWidth,
  wrapTextWithAnsi,
} from "@mariozechner/pi-tui";
import { paint, type Style } from "../present/node/paint.ts";
import { plainText } from "../present/text.ts";

const styled = (style: Style) => (text: string) => paint(style, text);
export const [dim, bold, accent, warning, bad, good] = [
  styled("dim"),
  styled("bold"),
  styled("cyan"),
  styled("yellow"),
  styled("red"),
  styled("green"),
];

const MARKDOWN: MarkdownTheme = {
  heading: bold,
  link: accent,
  linkUrl: dim,
  code: accent,
  codeBlock: (text) => text,
  codeBlockBorder: dim,
  // What is copied from a block must run as it is.
  codeBlockIndent: "",
  quote: (text) => text,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic: styled("italic"),
  strikethrough: styled("strikethrough"),
  underline: styled("underline"),
};

/** Wraps text that is safe to show. Later lines stand under the first one's text, clear of `lead`. */
export function wrap(
  text: string,
  width: number,
  lead = "",
  rest = " ".repeat(visibleWidth(lead)),
): string[] {
  const lines = wrapTextWithAnsi(text.replaceAll("\t", "   "), Math.max(2, width - visibleWidth(lead)));
  return lines.map((line, at) => (at === 0 ? lead : rest) + line);
}

/** Makes untrusted text safe, and cuts it to one line that fits. */
export function fit(text: string, width: number): string {
  const line = plainText(text.slice(0, 2_000)).replace(/[\t\n]/g, " ");
  // Cutting adds a reset, which would end the colour that the caller puts around it.
  return plainText(truncateToWidth(line, Math.max(1, width), "…"));
}

export function markdown(text: string, width: number): string[] {
  try {
    return new Markdown(plainText(text), 0, 0, MARKDOWN).render(width).map((line) => line.trimEnd());
  } catch (error) {
    // Markdown that is nested deeply enough overflows the parser's stack.
    if (error instanceof RangeError) return wrap(plainText(text), width);
    throw error;
  }
}
