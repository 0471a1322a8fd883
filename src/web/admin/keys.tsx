import { KeyTable } from "../keys/key-table.tsx";
import { useQuery } from "../live/use-query.ts";
import { Section } from "../ui/section.tsx";

export function AllKeys() {
  return (
    <Section
      title="Keys"
      text="Everyone's API and enrolment keys that are in force. People make their own under Account."
    >
      <KeyTable keys={useQuery("keys.listAll", {})} everyones />
    </Section>
  );
}
