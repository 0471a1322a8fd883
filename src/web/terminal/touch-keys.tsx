import { Button } from "../ui/button.tsx";

const KEYS = [
  ["Esc", "Escape", "\x1b"],
  ["Tab", "Tab", "\t"],
  ["^C", "Control C", "\x03"],
  ["^D", "Control D", "\x04"],
  ["←", "Left", "D"],
  ["↓", "Down", "B"],
  ["↑", "Up", "A"],
  ["→", "Right", "C"],
] as const;

/** The keys that a phone's keyboard lacks. */
export function TouchKeys({ onPress }: { onPress(key: string): void }) {
  return (
    <div className="pointer-coarse:flex hidden shrink-0 border-t px-1.5 py-1">
      {KEYS.map(([face, label, key]) => (
        <Button
          key={label}
          look="quiet"
          label={label}
          className="flex-1 px-0! font-mono"
          // The keyboard would close if the focus came here.
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => onPress(key)}
        >
          {face}
        </Button>
      ))}
    </div>
  );
}
