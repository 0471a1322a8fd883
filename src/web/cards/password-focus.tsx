import { type ComponentProps, useEffect } from "react";
import { PasswordForm } from "./card-frame.tsx";

// A password that is asked for gets the keyboard. Typed into the message box, it would be shown, and saved as a draft.

const PASSWORD_FIELD = "input[type=password]:enabled";

/** A locked machine's form, which takes the focus as it appears. */
export function Unlock(props: ComponentProps<typeof PasswordForm>) {
  return (
    <div ref={focusField}>
      <PasswordForm {...props} />
    </div>
  );
}

function focusField(within: HTMLElement | null): void {
  within?.querySelector<HTMLElement>(PASSWORD_FIELD)?.focus();
}

/**
 * Moves the focus from an empty message box to the chat's card that asks for a password, and back when that has ended.
 * `card` is its id. Someone who is in the middle of a message keeps the box.
 */
export function usePasswordCardFocus(card: string | undefined): void {
  useEffect(() => {
    const box = document.querySelector<HTMLTextAreaElement>("textarea[aria-label=Message]");
    if (!card || box !== document.activeElement || box?.value !== "") return;
    focusField(document.querySelector<HTMLElement>("[role=log]"));
    return () => {
      if (document.activeElement === document.body) box.focus();
    };
  }, [card]);
}
