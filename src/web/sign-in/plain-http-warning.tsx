import { Notice } from "../ui/notice.tsx";

export function PlainHttpWarning() {
  if (isSecureContext) return null;
  return (
    <Notice tone="warning">
      This page is plain HTTP: anyone on the way can read the password or key that you send. Use it only on a
      network that you trust.
    </Notice>
  );
}
