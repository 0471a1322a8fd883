import { isUtf8 } from "node:buffer";
import { constants } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { encodingOf } from "../output/text.ts";

const SNIFFED_BYTES = 8_000;
/** Random bytes are about a tenth control characters, and text next to none. */
const MAX_CONTROL_SHARE = 0.05;

interface NotText {
  type: "image/png" | "image/jpeg" | "image/gif" | "image/webp" | "pdf" | "docx" | "binary";
  /** Completes "The file is …", and says how to read it. */
  description: string;
}

export type Format = { type: "text" } | NotText;

const BY_MENTION = "You are shown it if the person mentions it with @ or attaches it.";
const AS_DOCUMENT = "You are given its text if the person mentions it with @ or attaches it.";

/** The formats that models take and those that servers are full of, each by how its files begin. */
// biome-ignore-start lint/suspicious/noControlCharactersInRegex: signatures are bytes
const SIGNATURES: [RegExp, NotText["type"], string][] = [
  [/^\x89PNG\r\n/, "image/png", `a PNG image. ${BY_MENTION}`],
  [/^\xff\xd8\xff/, "image/jpeg", `a JPEG image. ${BY_MENTION}`],
  [/^GIF8[79]a/, "image/gif", `a GIF image. ${BY_MENTION}`],
  [/^RIFF.{4}WEBP/s, "image/webp", `a WebP image. ${BY_MENTION}`],
  [/^%PDF-/, "pdf", `a PDF. Read it with pdftotext FILE -, if that is installed. ${AS_DOCUMENT}`],
  [/^\x1f\x8b/, "binary", "gzip data. Read it with zcat, or search it with the grep tool."],
  [/^BZh\d1AY&SY/, "binary", "bzip2 data. Read it with bzcat."],
  [/^\xfd7zXZ\0/, "binary", "xz data. Read it with xzcat."],
  [/^\x28\xb5\x2f\xfd/, "binary", "Zstandard data. Read it with zstdcat."],
  [/^PK\x03\x04/, "binary", "a ZIP archive. List it with unzip -l, and read a member with unzip -p."],
  [
    /^.{257}ustar[\0 ]{2}|^.{257}ustar\x0000/s,
    "binary",
    "a tar archive. List it with tar -tf, and read a member with tar -xOf.",
  ],
  [/^SQLite format 3\0/, "binary", "an SQLite database. Query it with sqlite3 -readonly."],
  [/^LPKSHHRH/, "binary", "a systemd journal. Read it with journalctl --file."],
  [/^\x7fELF/, "binary", "an ELF program, library or core dump. Look at it with file, readelf or strings."],
  [
    /^\0{1000}/,
    "binary",
    "NUL bytes at its start, like a log that was truncated while in use. Read any text after them with tr -d '\\0' < FILE | tail.",
  ],
  [
    /^(?:[^\0]\0){16}|^(?:\0[^\0]){16}/,
    "binary",
    "probably UTF-16 with no byte order mark. Read it with iconv -f UTF-16LE (or UTF-16BE) -t UTF-8.",
  ],
];
const CONTROLS = /[\x01-\x06\x0e-\x1a\x1c-\x1f]/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: signatures are bytes

/** Opens without following a link, since the gate judged this very path, and without blocking, as some /proc files do. */
export function openToRead(path: string): Promise<FileHandle> {
  return open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
}

export async function formatOfFile(path: string): Promise<Format> {
  const file = await openToRead(path);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(SNIFFED_BYTES)).finally(() => file.close());
  return formatOf(buffer.subarray(0, bytesRead), path);
}

/** Tells a file's format from its first bytes. */
export function formatOf(bytes: Buffer, path: string): Format {
  if (encodingOf(bytes) !== "utf-8") return { type: "text" };
  const start = bytes.toString("latin1", 0, SNIFFED_BYTES);
  if (start.startsWith("PK") && /\.docx$/i.test(path))
    return {
      type: "docx",
      description: `a Word document. Its text is in unzip -p FILE word/document.xml. ${AS_DOCUMENT}`,
    };
  const [, type, description = ""] = SIGNATURES.find(([signature]) => signature.test(start)) ?? [];
  if (type) return { type, description };
  if (!isBinary(start)) return { type: "text" };
  return { type: "binary", description: "binary data, not text. Look at it with file, strings or od -c." };
}

/** NULs alone don't make a file binary: they part the words of /proc/PID/cmdline, and a crash leaves them in logs. */
function isBinary(start: string): boolean {
  const controls = start.match(CONTROLS)?.length ?? 0;
  if (!start.includes("\0")) return controls > start.length * MAX_CONTROL_SHARE && !isUtf8Start(start);
  return controls > 0 || start.startsWith("\0") || !isUtf8Start(start);
}

/** Whether the start of a file is UTF-8, allowing for a last character that was cut short. */
function isUtf8Start(start: string): boolean {
  return isUtf8(Buffer.from(start.replace(/[\xc0-\xff][\x80-\xbf]{0,2}$/, ""), "latin1"));
}
