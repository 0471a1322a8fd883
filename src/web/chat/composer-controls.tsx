import { Paperclip, X } from "lucide-react";
import { useRef } from "react";
import { randomId } from "../../base/ids.ts";
import type { LocalAttachment, SettingsChange } from "../../client/session.ts";
import { capitalised, type Setting, type SettingChoice } from "../../present/settings.ts";
import type { Upload } from "../../protocol/events.ts";
import { formatBytes } from "../../protocol/messages.ts";
import type { SavedDraft } from "../data/drafts.ts";
import { Button } from "../ui/button.tsx";

export function pickedFile(file: File): LocalAttachment {
  return { id: randomId(), name: file.name, bytes: file.size, content: file };
}

export function attachmentOf({ id, name, text }: SavedDraft["clips"][number]): LocalAttachment {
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

export function AttachedFiles({ files, onRemove }: { files: Upload[]; onRemove(id: string): void }) {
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
            onClick={() => onRemove(file.id)}
          />
        </li>
      ))}
    </ul>
  );
}

const SETTINGS = ["mode", "model", "effort"] as const;

interface Props {
  choices: Record<Setting, SettingChoice[]>;
  disabled: boolean;
  onSwitch(change: SettingsChange): void;
}

export function SettingSelects({ choices, disabled, onSwitch }: Props) {
  return SETTINGS.map((setting) => {
    const current = choices[setting].find((choice) => choice.current);
    if (!current) return null;
    return (
      <select
        key={setting}
        aria-label={capitalised(setting)}
        title={current.description}
        disabled={disabled}
        className={`field-sizing-content h-8 min-w-0 truncate rounded-md bg-raised px-1.5 text-muted text-xs enabled:hover:bg-wash ${setting === "mode" ? "shrink-0" : ""}`}
        value={current.name}
        onChange={({ target }) => onSwitch(choices[setting][target.selectedIndex]?.change ?? {})}
      >
        {choices[setting].map(({ name, label, disabled }) => (
          <option key={name} value={name} disabled={disabled}>
            {label}
          </option>
        ))}
      </select>
    );
  });
}

/** A direct chat uses the machine's own settings, so it shows them and offers no choice. */
export function SettingsSummary({ choices }: { choices: Record<Setting, SettingChoice[]> }) {
  const [mode, model] = [choices.mode, choices.model].map((all) => all.find(({ current }) => current));
  return (
    <span title={mode?.description} className="truncate px-1.5 text-muted text-xs">
      {[mode && `${mode.label} mode`, model?.label].filter(Boolean).join(" · ")}
    </span>
  );
}
