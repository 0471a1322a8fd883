import type { Failure } from "../../base/errors.ts";
import { timeAgo } from "../../base/time.ts";
import type { SessionView } from "../../client/follower.ts";
import type { Machine } from "../../protocol/records.ts";
import { PasswordForm } from "../cards/password.tsx";
import { useHubView, useServices } from "../live/context.tsx";
import { Notice } from "../ui/notice.tsx";

interface Props {
  machine: Machine;
  view: SessionView;
  refusal?: Failure;
  diverged?: boolean;
}

/** The first thing that stands between this window and the agent, if anything does. */
export function ChatStatus({ machine, view, refusal, diverged }: Props) {
  const { status } = useHubView();
  const { hub } = useServices();
  const { hostname, online, last_seen } = machine;
  if (status.state === "closed")
    return <Notice tone="error">{status.problem.message} Reload the page.</Notice>;
  if (status.state === "connecting") {
    return <Notice tone="warning">Reconnecting to the hub. Work on the machine goes on.</Notice>;
  }
  if (!online) {
    return (
      <Notice tone="info">
        {hostname} is offline{last_seen ? `, last seen ${timeAgo(last_seen)}` : ""}.{" "}
        {view.transcript.seq > 0 ? "This is the hub's copy of the chat." : "Start farhand daemon there."}
      </Notice>
    );
  }
  if (refusal?.kind === "password_required")
    return <PasswordForm machine={machine} onUnlocked={() => hub.refresh()} />;
  const problem = view.state === "failed" ? view.problem?.message : refusal?.message;
  if (problem) return <Notice tone="warning">{problem}</Notice>;
  if (!diverged) return null;
  return (
    <Notice tone="warning">
      {hostname} lacks a part of this chat that the hub has, as after a restored disk. The hub keeps its copy
      as it was.
    </Notice>
  );
}
