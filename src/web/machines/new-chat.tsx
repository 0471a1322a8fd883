import { ChevronRight, CornerLeftUp, Folder, FolderLock } from "lucide-react";
import { use, useState } from "react";
import { useLocation } from "wouter";
import { mintSessionId } from "../../base/ids.ts";
import { ClientSession } from "../../client/session.ts";
import { capitalised, MODE_MEANINGS } from "../../present/settings.ts";
import { MODES, type Mode } from "../../protocol/policy.ts";
import { type DirectoryListing, type Machine, nameOf } from "../../protocol/records.ts";
import { useHub } from "../data/hub.tsx";
import { useAction, useMethodQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { SegmentedControl } from "../ui/controls.tsx";
import { CloseDialog, Modal } from "../ui/dialog.tsx";
import { Field } from "../ui/form.tsx";
import { Notice } from "../ui/status.tsx";
import { MachineAnswer } from "./machine-answer.tsx";

const ENTRY = "flex w-full items-center gap-2 px-3 py-2 text-left -outline-offset-2 hover:bg-wash";

export default function NewChat({ machine }: { machine: Machine }) {
  const close = use(CloseDialog);
  const hub = useHub();
  const [, navigate] = useLocation();
  const [path, setPath] = useState("");
  const [chosen, setChosen] = useState<Mode>();
  const query = useMethodQuery("directories.list", { machine: machine.id, path: path.trim() || undefined });
  const { mutate, isPending, error } = useAction();
  async function start(directory: string | undefined, mode: Mode) {
    const session = mintSessionId(machine.id);
    await new ClientSession({ connection: hub.connection, session }).create({
      kind: "agent",
      directory,
      mode,
    });
    await hub.awaitChat(session);
    navigate(`/chats/${session}`);
    close();
  }

  return (
    <Modal title={`New chat on ${nameOf(machine)}`}>
      <Field
        label="Directory"
        placeholder="Choose one below, or type a path"
        value={path}
        onChange={({ target }) => setPath(target.value)}
      />
      <MachineAnswer machine={machine} query={query}>
        {(listing) => {
          const { here, max_mode } = listing;
          const mode = chosen ?? listing.mode;
          const problem = error?.message ?? here?.refusal;
          const allowed = MODES.slice(0, MODES.indexOf(max_mode) + 1);
          const modes = Object.fromEntries(allowed.map((known) => [known, capitalised(known)]));
          return (
            <>
              <Directories listing={listing} onOpen={setPath} />
              {problem && <Notice tone="warning">{problem}</Notice>}
              <div className="space-y-1.5">
                <SegmentedControl label="Mode" options={modes} value={mode} onChange={setChosen} />
                <p className="text-muted text-xs">
                  {MODE_MEANINGS[mode]} {max_mode !== "auto" && `This machine allows up to ${max_mode} mode.`}
                </p>
              </div>
              <Button
                look="primary"
                disabled={isPending || !query.current || !here || !!here.refusal}
                onClick={() => mutate(() => start(here?.path, mode))}
              >
                Start the chat here
              </Button>
            </>
          );
        }}
      </MachineAnswer>
    </Modal>
  );
}

function Directories({ listing, onOpen }: { listing: DirectoryListing; onOpen(path: string): void }) {
  const { here, parent = "", entries, problem } = listing;
  return (
    <nav aria-label="Directories" className="h-56 divide-y overflow-y-auto rounded-lg border text-[13px]">
      {here && (
        <button type="button" className={`${ENTRY} text-muted`} onClick={() => onOpen(parent)}>
          <CornerLeftUp className="size-4 shrink-0" /> Up
        </button>
      )}
      {entries.map(({ path, refusal }) => (
        <button
          key={path}
          type="button"
          title={refusal}
          className={`${ENTRY} ${refusal ? "text-muted" : ""}`}
          onClick={() => onOpen(path)}
        >
          {refusal ? (
            <FolderLock role="img" aria-label="refused" className="size-4 shrink-0" />
          ) : (
            <Folder className="size-4 shrink-0 text-muted" />
          )}
          <span className="flex-1 truncate">{here ? path.slice(path.lastIndexOf("/") + 1) : path}</span>
          <ChevronRight className="size-3.5 shrink-0 text-muted" />
        </button>
      ))}
      {(problem || entries.length === 0) && (
        <p className="px-3 py-2 text-muted">
          {problem ?? (here ? "No folders to show here." : "This machine has no roots.")}
        </p>
      )}
    </nav>
  );
}
