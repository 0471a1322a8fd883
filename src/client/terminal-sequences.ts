// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control sequences are what this file reads.

/** A whole CSI, OSC, string or plain escape; failing those, a stray ESC or a control that could start or ask something. */
const SEQUENCE =
  /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[PX^_][^\x1b]*\x1b\\|(?![[\]PX^_])[ -/]*[0-~])?|[\x05\x80-\x9f]/g;
const UNFINISHED = /\x1b(?:\[[0-?]*[ -/]*|\][^\x07\x1b]*\x1b?|[PX^_][^\x1b]*\x1b?|[ -/]*)$/;
const MAX_SEQUENCE_LENGTH = 256 * 1024;

/** An emulator repeats these as often as they say, which for a large count takes minutes. */
const HUGE_REPEAT = /^\x1b\[0*[1-9]\d{3}[\d;:]*([ILMSTZb])$/;

const DRAWING =
  /^\x1b(?:\[(?:[\d;:]*[@A-MPSTXZ`abd-hlmrsu]|\?\d*[JK]|\d* q|!p)|\](?:8|133);[ -~\xa0-\uffff]*(?:\x07|\x1b\\)|[78DEHMc=>]|[()][0AB])$/;
const PRIVATE_MODES = /^\x1b\[\?([\d;]+)([hl])$/;
/** Keys, cursor, wrapping, screens, mouse and paste. Not those that make a terminal report by itself, as focus does. */
const QUIET_MODES = new Set(
  "1 5 6 7 9 12 25 45 47 66 1000 1002 1003 1006 1047 1048 1049 2004 2026".split(" "),
);

/** Cuts output only between sequences, so that a window can start from any piece. */
export class WholeSequences {
  private held = "";

  next(chunk: string): string {
    const text = this.held + chunk;
    const unfinished = UNFINISHED.exec(text)?.[0] ?? "";
    this.held = unfinished.length < MAX_SEQUENCE_LENGTH ? unfinished : "";
    return text
      .slice(0, text.length - unfinished.length)
      .replace(SEQUENCE, (found) => (found.length === 1 ? "" : found.replace(HUGE_REPEAT, "\x1b[999$1")));
  }
}

/**
 * Keeps only what draws. The daemon has answered each query already, so no window may answer it again,
 * and nothing that a machine prints may reach the clipboard or the rest of the person's terminal.
 */
export function drawingOnly(text: string): string {
  return text.replace(SEQUENCE, (found) => {
    if (DRAWING.test(found)) return found;
    const [, modes = "", action] = PRIVATE_MODES.exec(found) ?? [];
    const quiet = modes.split(";").filter((mode) => QUIET_MODES.has(mode));
    return quiet.length > 0 ? `\x1b[?${quiet.join(";")}${action}` : "";
  });
}
