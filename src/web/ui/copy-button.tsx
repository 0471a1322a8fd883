import { Check, Copy } from "lucide-react";
import { useState } from "react";
import { Button } from "./button.tsx";

const CONFIRMATION_MS = 2_500;

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [outcome, setOutcome] = useState<"copied" | "refused">();
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("copied");
    } catch {
      setOutcome("refused");
    }
    setTimeout(() => setOutcome(undefined), CONFIRMATION_MS);
  }
  return (
    <span className="inline-flex items-center gap-1">
      <Button look="quiet" icon={outcome === "copied" ? Check : Copy} label={label} onClick={copy} />
      {outcome === "refused" && (
        <span role="status" className="text-muted text-xs">
          {isSecureContext ? "The browser refused." : "Copying needs HTTPS."} Select the text instead.
        </span>
      )}
    </span>
  );
}
