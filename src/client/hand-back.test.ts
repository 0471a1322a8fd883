import { expect, test } from "vitest";
import { asOneDraft } from "./hand-back.ts";

test.each([
  [["!ls", ""], "!ls"],
  [["one", "two"], "one\n\ntwo"],
  [["!cd /srv", "! ls"], "!cd /srv\nls"],
  [["!ls", "reboot is not needed"], " !ls\n\nreboot is not needed"],
  [["/undo", "then look"], " /undo\n\nthen look"],
])("%j go back to the composer as %j", (texts, draft) => {
  expect(asOneDraft(texts)).toBe(draft);
});
