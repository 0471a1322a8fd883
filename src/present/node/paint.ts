import { styleText } from "node:util";

export type Style =
  "bold" | "dim" | "italic" | "underline" | "strikethrough" | "red" | "green" | "yellow" | "cyan";

export function paint(style: Style, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  const colourful = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  return colourful ? styleText(style, text, { validateStream: false }) : text;
}
