import { useEffect, useState } from "react";
import { useHub } from "../data/hub.tsx";
import { useLists, useRouteMutation } from "../data/queries.ts";
import { Copyable } from "../ui/button.tsx";
import { Modal } from "../ui/dialog.tsx";
import { ErrorNotice, Notice, PresenceDot, Spinner } from "../ui/status.tsx";

const ONE_MACHINE = { kind: "enrol", name: "Add a machine", single_use: true, expires_in: 3_600 } as const;

export default function AddMachine() {
  const { account } = useHub();
  const { lists } = useLists();
  const [before] = useState(lists);
  const { mutate: createKey, data, error } = useRouteMutation("keys.create");
  useEffect(() => createKey(ONE_MACHINE), [createKey]);

  const url = account.hub.url ?? document.baseURI;
  const line = `farhand login ${quoted(url)} --key ${data?.key} && farhand remote enable --root . --read /var/log --scope system && farhand daemon`;
  const added = lists?.machines.find(({ id }) => !before?.machines.some((known) => known.id === id));

  return (
    <Modal title="Add a machine">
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
      <ErrorNotice error={error} />
      {data && <Copyable text={line} label="Copy the command" />}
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
