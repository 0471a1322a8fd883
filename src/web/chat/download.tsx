import { Download } from "lucide-react";
import { createContext, type ReactNode, use, useState } from "react";
import { messageOf } from "../../base/errors.ts";
import { revealText } from "../../present/text.ts";
import { urlOf } from "../data/api.ts";
import { useHub } from "../data/hub.tsx";
import { InlineCode } from "../markdown/markdown.tsx";
import { Button } from "../ui/button.tsx";
import { Notice } from "../ui/status.tsx";
import { looksLikeFile } from "./file-names.ts";

/** The chat whose files the reader can ask for. Absent: there is none, as for someone who only watches. */
export const FilesOf = createContext<string | undefined>(undefined);

const StartDownload = createContext<((path: string) => void) | undefined>(undefined);

/** Lets the paths in its children be downloaded, and says under them why one was refused. */
export function Downloads({ children }: { children: ReactNode }) {
  const session = use(FilesOf);
  const { connection } = useHub();
  const [refusal, setRefusal] = useState<string>();

  async function start(session: string, path: string) {
    setRefusal(undefined);
    try {
      // A browser says only "failed" of a download that is refused, so the machine is asked first.
      await connection.call("copy.check", { session, path });
      const href = urlOf("files.download", { session, path });
      Object.assign(document.createElement("a"), { href, download: "" }).click();
    } catch (error) {
      setRefusal(messageOf(error));
    }
  }

  return (
    <StartDownload value={session === undefined ? undefined : (path) => void start(session, path)}>
      <InlineCode value={MaybePath}>{children}</InlineCode>
      {refusal && (
        <div ref={bringIntoView}>
          <Notice
            tone="warning"
            action={
              <Button look="quiet" onClick={() => setRefusal(undefined)}>
                Dismiss
              </Button>
            }
          >
            {revealText(refusal)}
          </Notice>
        </div>
      )}
    </StartDownload>
  );
}

/** The end of a long reply can be far from the path that was clicked. */
function bringIntoView(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

/** `disabled` keeps the button's place until there is something to download, so that nothing moves. */
export function DownloadButton({ path, disabled }: { path: string; disabled: boolean }) {
  const start = use(StartDownload);
  if (!start) return null;
  return (
    <Button
      look="quiet"
      icon={Download}
      label={`Download ${revealText(path)}`}
      disabled={disabled}
      className="mr-0.5 *:size-3.5"
      onClick={() => start(path)}
    />
  );
}

function MaybePath({ text }: { text: string }) {
  const start = use(StartDownload);
  if (!start || !looksLikeFile(text)) return <code>{text}</code>;
  return (
    <code>
      {text}
      <button
        type="button"
        aria-label={`Download ${text}`}
        title={`Download ${text}`}
        className="-my-1.5 -mr-1.5 -ml-0.5 rounded p-1.5 align-middle text-muted hover:text-accent"
        onClick={() => start(text)}
      >
        <Download className="size-3" />
      </button>
    </code>
  );
}
