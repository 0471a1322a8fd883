import type { User } from "../../../protocol/routes/admin.ts";
import { useChange } from "../../live/use-change.ts";
import { Confirm, FormModal } from "../../ui/form.tsx";
import { PersonFields, readPerson } from "./person-fields.tsx";

export type PersonTask = "edit" | "reset" | "sign-out" | "disable";

interface Props {
  task: PersonTask;
  user: User;
  self: boolean;
  onChanged(): void;
  onLink(link: string): void;
  onClose(): void;
}

export function PersonDialog({ task, user, self, onChanged, onLink, onClose }: Props) {
  const change = useChange({ reload: onChanged });
  const { id, name } = user;
  switch (task) {
    case "edit":
      return (
        <FormModal
          title={`Edit ${name}`}
          submit="Save"
          onClose={onClose}
          onSubmit={(filled) => change("users.update", { user: id, ...readPerson(filled, self) })}
        >
          <PersonFields user={user} self={self} />
        </FormModal>
      );
    case "reset":
      return (
        <FormModal
          title={`Make a password link for ${name}?`}
          submit="Make the link"
          onClose={onClose}
          onSubmit={async () => onLink((await change("users.reset", { user: id })).link)}
        >
          <p className="text-muted leading-relaxed">
            Whoever opens it chooses a new password and is signed in as {name}.
          </p>
        </FormModal>
      );
    case "sign-out":
      return (
        <Confirm
          title={`Sign ${name} out everywhere?`}
          verb="Sign out"
          onClose={onClose}
          onConfirm={() => change("users.signOut", { user: id })}
        >
          Their browsers, approved command lines and unused links end now, and the turns, commands and shells
          begun with them stop. Keys that they made themselves keep working.
        </Confirm>
      );
    case "disable":
      return (
        <Confirm
          title={`Disable ${name}?`}
          verb="Disable"
          onClose={onClose}
          onConfirm={() => change("users.update", { user: id, disabled: true })}
        >
          They are signed out everywhere, and their keys are refused until you enable them again. Their turns,
          commands and shells stop.
        </Confirm>
      );
  }
}
