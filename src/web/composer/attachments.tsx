import { Paperclip, X } from "lucide-react";
import { useRef } from "react";
import { randomId } from "../../base/ids.ts";
import type { LocalAttachment } from "../../client/upload.ts";
import { checkAttachments, formatBytes } from "../../protocol/attachments.ts";
import { Button } from "../ui/button.tsx";
import type { Saved } from "./drafts.ts";

/** Throws, before any is read, if they would be too much for one message. */
export function withFiles(earlier: readonly LocalAttachment[], added: FileList): LocalAttachment[] {
  const all = [
    ...earlier,
    ...Array.from(added, (file) => ({ id: randomId(), name: file.name, bytes: file.size, content: file })),
  ];
  checkAttachments(all);
  return all;
}

export function attachmentOf({ id, name, text }: Saved["clips"][number]): LocalAttachment {
  const content = new Blob([text]);
  return { id, name, content, bytes: content.size };
}

export function AttachButton({ onFiles }: { onFiles(files: FileList): void }) {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button look="quiet" icon={Paperclip} label="Attach files" onClick={() => input.current?.click()} />
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          if (target.files) onFiles(target.files);
          target.value = "";
        }}
      />
    </>
  );
}

export function AttachedFiles({
  files,
  onRemove,
}: {
  files: readonly LocalAttachment[];
  onRemove(file: LocalAttachment): void;
}) {
  return (
    <ul aria-label="Attachments" className="flex flex-wrap gap-1.5 text-xs empty:hidden">
      {files.map((file) => (
        <li key={file.id} className="flex max-w-full items-center gap-1.5 rounded-md bg-wash pl-2">
          <span className="truncate">{file.name}</span>
          <span className="shrink-0 text-muted">{formatBytes(file.bytes)}</span>
          <Button
            look="quiet"
            icon={X}
            label={`Remove ${file.name}`}
            className="size-6!"
            onClick={() => onRemove(file)}
          />
        </li>
      ))}
    </ul>
  );
}
