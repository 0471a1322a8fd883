import { onTestFinished } from "vitest";
import { dialHub } from "../../src/platform/network/dial.ts";
import { ROUTES } from "../../src/protocol/http.ts";
import { Peer } from "../../src/protocol/peer.ts";

/** A link with no daemon behind it. It has no sessions, gives a window only these `answers`, and does not dial again. */
export async function linkBareMachine(hub, enrolled = undefined, answers = {}) {
  const { id, credential } = enrolled ?? (await hub.enrol());
  const socket = await dialHub(
    new URL(ROUTES.machineLink, hub.url),
    credential,
    new AbortController().signal,
  );
  const unanswered = [];
  const peer = new Peer(socket, {
    role: "dialler",
    onCall: (call) =>
      answers[call.method]?.() ?? (call.caller ? new Promise(() => unanswered.push(call)) : []),
  });
  onTestFinished(() => peer.close());
  await peer.call("link.open", { os: "bare", arch: "none", version: "0" });
  return { id, credential, socket, peer, unanswered };
}
