import type {
  AgentContext,
  ClientCapabilities,
  ContentBlock,
  NoticeSeverity,
  SessionConfigOption,
  SessionModeState,
  SessionUpdate,
} from "@agentclientprotocol/sdk";
import { randomId } from "../../base/ids.ts";
import { capitalised, type Setting, type SettingChoice } from "../../present/settings.ts";

/** The editor's side of one session. */
export class Editor {
  constructor(
    readonly client: AgentContext,
    readonly capabilities: ClientCapabilities,
    readonly sessionId: string,
  ) {}

  /** Sends an update. Updates are written in the order given, and before the answer to any request that ends later. */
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

const CATEGORIES: Record<Setting, string> = { mode: "mode", model: "model", effort: "thought_level" };

export const SETTINGS = ["mode", "model", "effort"] as const satisfies Setting[];

/** A session's settings as ACP has them. Newer editors read `configOptions`, and older ones only `modes`. */
export function settingsOf(choices: Record<Setting, SettingChoice[]>): {
  modes: SessionModeState;
  configOptions: SessionConfigOption[];
} {
  const offered = (setting: Setting) =>
    choices[setting]
      .filter(({ disabled, current }) => current || !disabled)
      .map(({ name, label, description }) => ({ value: name, name: label, description }));
  const currentOf = (setting: Setting) => choices[setting].find(({ current }) => current)?.name;
  return {
    modes: {
      currentModeId: currentOf("mode") ?? "",
      availableModes: offered("mode").map(({ value, ...mode }) => ({ id: value, ...mode })),
    },
    configOptions: SETTINGS.flatMap((setting) => {
      const currentValue = currentOf(setting);
      const named = { id: setting, name: capitalised(setting), category: CATEGORIES[setting] };
      return currentValue === undefined
        ? []
        : { ...named, type: "select", currentValue, options: offered(setting) };
    }),
  };
}
