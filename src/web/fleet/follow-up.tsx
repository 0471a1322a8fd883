import { useId, useMemo, useState } from "react";
import { useLocation } from "wouter";
import { isKind } from "../../base/errors.ts";
import { mintSessionId, randomId } from "../../base/ids.ts";
import { ClientSession } from "../../client/session.ts";
import { resolveMachine } from "../../fleet/targets.ts";
import { type Machine, nameOf } from "../../protocol/records.ts";
import { PasswordForm } from "../cards/card-frame.tsx";
import { DraftStore } from "../data/drafts.ts";
import { useHub } from "../data/hub.tsx";
import { Modal } from "../ui/dialog.tsx";
import { Field, Form } from "../ui/form.tsx";
import { handOver } from "./hand-over.ts";
import { machinesCounted } from "./names.tsx";
import type { ShownRun } from "./use-run.ts";

const SUGGESTIONS = 50;
/** A coordinator's prompt names each of its machines, so a larger run gets a chat that is not tied to any. */
const MAX_TARGETS = 500;

/** Opens a coordinator for a run's machines. The results are attached to its draft, and go with the person's first message. */
export function FollowUp({ run, machines }: { run: ShownRun; machines: Machine[] }) {
  const { account, connection, awaitChat } = useHub();
  const [, navigate] = useLocation();
  const suggestionsId = useId();
  const suggested = useMemo(() => {
    const online = machines.filter((machine) => machine.online);
    const own = online.filter(({ owner }) => owner?.id === account.user.id);
    return [...own, ...online.filter(({ owner }) => !owner)].slice(0, SUGGESTIONS).map(nameOf);
  }, [machines, account.user.id]);
  const [locked, setLocked] = useState<Machine>();
  const isTied = run.targets.length <= MAX_TARGETS;

  async function start(name: string): Promise<void> {
    const machine = resolveMachine(machines, name);
    const session = mintSessionId(machine.id);
    const targets = isTied ? run.targets.map(({ id, hostname }) => ({ id, hostname })) : undefined;
    try {
      await new ClientSession({ connection, session }).create({ kind: "agent", targets });
    } catch (error) {
      if (!isKind(error, "password_required")) throw error;
      return setLocked(machine);
    }
    const clip = { id: randomId(), name: `run-${run.id}.txt`, text: handOver(run) };
    new DraftStore(`${account.user.id} ${session}`).change({ clips: [clip] });
    await awaitChat(session);
    navigate(`/chats/${session}`);
  }

  return (
    <Modal title="Follow up in a chat">
      <p className="text-muted leading-relaxed">
        The task and its results are attached to your first message.{" "}
        {isTied
          ? `The agent can ask the run's ${machinesCounted(run.targets.length)}, and has no files or shell of its own.`
          : "The agent can ask any machine, and can work on its own."}
      </p>
      <Form submit="Open the chat" onSubmit={({ text }) => start(text("machine"))}>
        <Field
          label="Machine that hosts the chat"
          name="machine"
          required
          list={suggestionsId}
          defaultValue={suggested[0]}
        />
        <datalist id={suggestionsId}>
          {suggested.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
      </Form>
      {locked && <PasswordForm machine={locked} onUnlocked={() => setLocked(undefined)} />}
    </Modal>
  );
}
