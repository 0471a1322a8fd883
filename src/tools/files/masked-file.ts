import { randomBytes } from "node:crypto";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { LIKE_A_MASK, type Masker, masksIn, valueBehind } from "../../secrets/masker.ts";
import { checkUtf16, encodeLike, encodingOf, isLegacy } from "../output/text.ts";
import type { Change } from "./change.ts";

/** Writes a number in four control characters, which nothing that a model writes will match. */
function inControlCharacters(number: number): string {
  return number.toString(4).replace(/\d/g, (digit) => String.fromCharCode(2 + Number(digit)));
}

interface Secret {
  mask: string;
  /** As the file's text holds it. */
  value: string;
  /** How often the file had it. */
  count: number;
  /** The text around it marks it as a secret. False: it is masked only because its value is known. */
  recognised: boolean;
}

/**
 * A file with stand-ins for its secrets, so that a change can't damage one, guess at one or write its mask.
 * The change is made to `bytes`, and `finish` then puts the values back. A stand-in is not the mask itself,
 * since an edit of "secret" or "1" would match inside that.
 */
export class MaskedFile {
  private readonly start = `\x01${inControlCharacters(randomBytes(4).readUInt32BE())}\x01`;
  private readonly byStandIn = new Map<string, Secret>();
  private readonly standIns = new Map<string, string>();
  private readonly text: string;
  private readonly isLegacy: boolean;
  readonly bytes: Buffer;

  /** `input` is the call's, whose masks may have come from a view with less context than the whole file. */
  constructor(
    private readonly original: Buffer,
    input: unknown,
    private readonly masker: Masker,
  ) {
    this.isLegacy = isLegacy(original);
    const text = this.decode(original);
    const spans = masker.find(text);
    const found = new Set(spans.map(({ start, end }) => text.slice(start, end)));
    const others = masksIn(input)
      .flatMap((mask) => masker.valueOf(mask) ?? [])
      .filter((value) => !found.has(value) && text.includes(value));
    let [hidden, at] = ["", 0];
    for (const { start, end } of others.length > 0 ? masker.find(text, others) : spans) {
      const value = text.slice(start, end);
      const secret = this.secretOf(value, found.has(value));
      secret.count++;
      hidden += text.slice(at, start) + this.standIns.get(value);
      at = end;
    }
    this.text = text;
    if (at > 0 && encodingOf(original) !== "utf-8") checkUtf16(original, text);
    this.bytes = at === 0 ? original : this.encode(hidden + text.slice(at));
  }

  /** A model's text with stand-ins for its masks. One that the file itself holds as text stays text. */
  translate(written: string): string {
    const own = new Map([...this.byStandIn].map(([standIn, { mask }]) => [mask, standIn]));
    return written.replace(LIKE_A_MASK, (mask) => {
      if (!own.has(mask) && this.text.includes(mask)) return mask;
      return own.get(mask) ?? this.standInFor(valueBehind(mask, this.masker));
    });
  }

  /** Like `translate`, for text to find. A model may quote a whole secret that it was told; a part of one finds nothing. */
  translateSought(written: string): string {
    const sought = this.translate(written);
    const values = [...this.standIns].filter(([value]) => sought.includes(value));
    if (values.length === 0 || this.decode(this.bytes).replaceAll("\r\n", "\n").includes(sought))
      return sought;
    return values.reduce((text, [value, standIn]) => {
      // In "user: app, password: app" only the second is the secret.
      const at = text.lastIndexOf(value);
      return at === -1 ? text : text.slice(0, at) + standIn + text.slice(at + value.length);
    }, sought);
  }

  finish(changed: Buffer): Pick<Change, "after" | "shown" | "moves"> {
    if (this.byStandIn.size === 0)
      return { after: changed, shown: { before: this.bytes, after: changed }, moves: [] };
    const text = this.decode(changed);
    const placed: { secret: Secret; at: number }[] = [];
    let growth = 0;
    const restored = this.fill(text, (secret, standIn, at) => {
      placed.push({ secret, at: at + growth });
      growth += secret.value.length - standIn.length;
      return secret.value;
    });

    const spans = this.masker.find(restored);
    const counts = new Map<Secret, number>();
    let next = 0;
    const moved = placed.filter(({ secret, at }) => {
      const count = (counts.get(secret) ?? 0) + 1;
      counts.set(secret, count);
      while ((spans[next]?.end ?? Number.POSITIVE_INFINITY) < at + secret.value.length) next++;
      return count > secret.count || (secret.recognised && (spans[next]?.start ?? at + 1) > at);
    });
    const masked = (hidden: string) => this.encode(this.fill(hidden, ({ mask }) => mask));
    return {
      after: this.encode(restored),
      shown: { before: masked(this.decode(this.bytes)), after: masked(text) },
      moves: [...new Set(moved.map(({ secret }) => secret.mask))],
    };
  }

  private fill(text: string, put: (secret: Secret, standIn: string, at: number) => string): string {
    return text.replace(new RegExp(`${this.start}[\x02-\x05]+\x06`, "g"), (standIn, at) => {
      const secret = this.byStandIn.get(standIn);
      return secret ? put(secret, standIn, at) : standIn;
    });
  }

  private standInFor(foreign: string): string {
    const value = this.isLegacy ? Buffer.from(foreign).toString("latin1") : foreign;
    this.secretOf(value, true);
    return this.standIns.get(value) ?? "";
  }

  private secretOf(value: string, recognised: boolean): Secret {
    const standIn = this.standIns.get(value) ?? `${this.start}${inControlCharacters(this.standIns.size)}\x06`;
    // The mask is of the value as read_file decodes it.
    const secret = this.byStandIn.get(standIn) ?? {
      mask: this.masker.maskOf(this.isLegacy ? Buffer.from(value, "latin1").toString() : value),
      value,
      count: 0,
      recognised,
    };
    this.standIns.set(value, standIn);
    this.byStandIn.set(standIn, secret);
    return secret;
  }

  private decode(bytes: Buffer): string {
    if (encodingOf(this.original) !== "utf-8") return legacyHookDecode(bytes);
    return bytes.toString(this.isLegacy ? "latin1" : "utf8");
  }

  private encode(text: string): Buffer {
    if (encodingOf(this.original) !== "utf-8") return encodeLike(this.original, text);
    return Buffer.from(text, this.isLegacy ? "latin1" : "utf8");
  }
}
