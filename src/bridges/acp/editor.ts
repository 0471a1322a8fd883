import type {
  AgentContext,
  ClientCapabilities,
  ContentBlock,
  NoticeSeverity,
  SessionUpdate,
} from "@agentclientprotocol/sdk";
import { randomId } from "../../base/ids.ts";

/** The editor's side of one session. */
export class Editor {
  constructor(
    readonly client: AgentContext,
    readonly capabilities: ClientCapabilities,
    readonly sessionId: string,
  ) {}

  /** Updates are written in the order given, and before the answer to any request that ends later. */
  show(update: SessionUpdate): void {
    // A failure means that the editor has gone, and the agent is on its way out.
    this.client.notify("session/update", { sessionId: this.sessionId, update }).catch(() => undefined);
  }

  /** Says something in Farhand's own voice. An editor that has no place for that shows it among the replies. */
  remark(title: string, severity: NoticeSeverity = "warning"): void {
    this.show(
      this.capabilities.session?.notices
        ? { sessionUpdate: "notice", severity, title }
        : {
            sessionUpdate: "agent_message_chunk",
            messageId: randomId(),
            content: textBlock(`\n\n${title.replace(/^/gm, "> ")}\n\n`),
          },
    );
  }
}

export function textBlock(text: string): ContentBlock {
  return { type: "text", text };
}
