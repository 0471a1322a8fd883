import { isUtf8 } from "node:buffer";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { FarhandError } from "../../base/errors.ts";

/** The remark on text that lost characters in decoding. Legacy encodings can't be told apart, so none is guessed. */
export const NOT_UTF8 =
  "This is not all UTF-8, and each \uFFFD stands for bytes that could not be read. It may be in a legacy " +
  "encoding such as Windows-1252, which iconv -f WINDOWS-1252 -t UTF-8 converts";

/** The UTF-16 that a byte order mark announces, and otherwise UTF-8. */
export function encodingOf(start: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  return getBOMEncoding(start) ?? "utf-8";
}

/** A whole file's text, with Unix line endings. `lossy`: some of its bytes were not UTF-8. */
export function decodeFile(bytes: Uint8Array): { text: string; lossy: boolean } {
  const text = showNuls(legacyHookDecode(bytes).replace(/\r\n?/g, "\n"));
  return { text, lossy: isLegacy(bytes) };
}

/** Text in the UTF-16 of the file that it replaces, with that file's byte order mark, or else in UTF-8. */
export function encodeLike(original: Uint8Array, text: string): Buffer {
  const encoding = encodingOf(original);
  if (encoding === "utf-8") return Buffer.from(text);
  const bytes = Buffer.from(`\uFEFF${text.replace(/^\uFEFF/, "")}`, "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}

/** Throws unless a UTF-16 file's decoded text encodes back to the same bytes, so that a change loses nothing. */
export function checkUtf16(file: Buffer, text: string): void {
  if (encodeLike(file, text).equals(file)) return;
  const message = "The file starts as UTF-16, but is not valid UTF-16. Change it with a command.";
  throw new FarhandError("invalid", message);
}

/** Whether a file is in neither UTF-8 nor UTF-16, so that decoding it loses characters. */
export function isLegacy(bytes: Uint8Array): boolean {
  return encodingOf(bytes) === "utf-8" && !isUtf8(bytes);
}

/** Some providers and databases refuse a NUL, so it is shown as its symbol. */
export function showNuls(text: string): string {
  return text.replaceAll("\0", "␀");
}

/** Puts a tool's remark on a line of its own after the output. */
export function withRemark(output: string, remark: string): string {
  return `${output}${output === "" || output.endsWith("\n") ? "" : "\n"}[${remark}]`;
}

/** The same for several remarks, of which some may be absent. */
export function withRemarks(output: string, remarks: (string | false | undefined)[]): string {
  return remarks.filter((remark) => typeof remark === "string").reduce(withRemark, output);
}
