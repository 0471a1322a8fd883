import { Paperclip } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";

interface Props {
  onFiles(files: FileList): void;
  onRefused(problem: string): void;
}

/** Takes files that are dropped anywhere on the page, where the browser would otherwise open them in its place. */
export function FileDrop({ onFiles, onRefused }: Props) {
  const [over, setOver] = useState(false);
  const take = useEffectEvent(({ items, files }: DataTransfer) => {
    const folder = Array.from(items, (item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
    if (folder) onRefused(`${folder.name} is a folder. Drop the files in it, or an archive of it.`);
    else onFiles(files);
  });
  useEffect(() => {
    const leaving = new AbortController();
    function follow(event: DragEvent) {
      const { type, dataTransfer, relatedTarget } = event;
      if (!dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setOver(type === "dragover" || (type === "dragleave" && relatedTarget !== null));
      if (type === "drop") take(dataTransfer);
    }
    for (const type of ["dragover", "dragleave", "drop"] as const)
      addEventListener(type, follow, { signal: leaving.signal });
    return () => leaving.abort();
  }, []);
  if (!over) return null;
  return (
    <div className="pointer-events-none fixed inset-2 z-50 m-0 flex rounded-xl border-2 border-accent border-dashed bg-page/80">
      <p className="m-auto flex items-center gap-2 rounded-lg border bg-raised px-4 py-3 font-medium shadow-lg">
        <Paperclip className="size-4 text-accent" /> Drop to attach to your message
      </p>
    </div>
  );
}
