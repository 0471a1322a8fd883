import { useEffect, useState } from "react";
import { request } from "../live/api.ts";
import { useHubView } from "../live/context.tsx";
import { PresenceDot, Spinner } from "../ui/marks.tsx";
import { Modal } from "../ui/modal.tsx";
import { Notice } from "../ui/notice.tsx";
import { Copyable } from "../ui/secret.tsx";
import { useAction } from "../ui/use-action.ts";

const ONE_MACHINE = { kind: "enrol", name: "Add a machine", single_use: true, expires_in: 3_600 } as const;

export default function AddMachine({ onClose }: { onClose(): void }) {
  const view = useHubView();
  const [{ account, lists: before }] = useState(view);
  const [key, setKey] = useState<string>();
  const { problem, run } = useAction();
  useEffect(
    () => void run(async () => setKey((await request("keys.create", ONE_MACHINE, account)).key)),
    [account, run],
  );

  const url = account.hub.url ?? document.baseURI;
  const line = `farhand login ${quoted(url)} --key ${key} && farhand remote enable --root . --read /var/log --scope system && farhand daemon`;
  const added = view.lists?.machines.find(({ id }) => !before?.machines.some((known) => known.id === id));

  return (
    <Modal title="Add a machine" onClose={onClose}>
      {account.hub.url === null && (
        <Notice tone="warning">
          This hub listens on loopback only, so other machines can't reach it. Start it with{" "}
          <code className="whitespace-nowrap">--host 0.0.0.0</code> to listen on the network, and with{" "}
          <code className="whitespace-nowrap">--public-url</code> to give the address that they will use, such
          as an HTTPS proxy's.
        </Notice>
      )}
      <p className="text-muted leading-relaxed">
        Install Farhand on the machine, go to the directory that the agent may work in, and paste this. The
        agent can also read /var/log. The machine dials out, so it needs no open port.
      </p>
      {problem && <Notice tone="error">{problem}</Notice>}
      {key && <Copyable text={line} label="Copy the command" />}
      <p role="status" className="flex items-center gap-2 text-[13px] text-muted">
        {added ? <PresenceDot online={added.online} /> : <Spinner label="Waiting" />}
        {added
          ? `${added.hostname} ${added.online ? "is online" : "has enrolled, and its daemon has not linked yet"}.`
          : "Waiting for a machine. The key works once, within an hour."}
      </p>
    </Modal>
  );
}

function quoted(word: string): string {
  return /^[\w:/.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
