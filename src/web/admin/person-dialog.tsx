import { formatCredits, parseCredits } from "../../protocol/credits.ts";
import { PERMISSION_TITLES, Permission } from "../../protocol/http.ts";
import type { User, UserChange } from "../../protocol/routes/admin.ts";
import { useHub } from "../data/hub.tsx";
import { Checkbox } from "../ui/controls.tsx";
import { Confirm, Field, FormModal, type FormValues } from "../ui/form.tsx";

export type PersonTask = "edit" | "reset" | "sign-out" | "disable";

interface Props {
  task: PersonTask;
  user: User;
  self: boolean;
  onLink(link: string): void;
  onClose(): void;
}

export function PersonDialog({ task, user, self, onLink, onClose }: Props) {
  const hub = useHub();
  const { id, name } = user;
  switch (task) {
    case "edit":
      return (
        <FormModal
          title={`Edit ${name}`}
          submit="Save"
          onClose={onClose}
          onSubmit={(values) => hub.request("users.update", { user: id, ...readPerson(values, self) })}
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
          onSubmit={async () => onLink((await hub.request("users.reset", { user: id })).link)}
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
          onConfirm={() => hub.request("users.signOut", { user: id })}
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
          onConfirm={() => hub.request("users.update", { user: id, disabled: true })}
        >
          They are signed out everywhere, and their keys are refused until you enable them again. Their turns,
          commands and shells stop.
        </Confirm>
      );
  }
}

const HINTS: Record<Permission, string> = {
  run: "Talk to agents and run commands, within each machine's rules.",
  terminal: "Get a real shell, on machines that allow it.",
};

/** The fields for editing a person, or with no `user` for inviting one. */
export function PersonFields({ user, self }: { user?: User; self?: boolean }) {
  return (
    <>
      <div className="grid gap-4 sm:grid-cols-2">
        <Field
          label="Email"
          name="email"
          type="email"
          placeholder="Optional"
          defaultValue={user?.email ?? ""}
          hint={
            user?.has_sso ? "Changing it unlinks their single sign-on." : "What single sign-on knows them by."
          }
        />
        <Field
          label="Monthly budget"
          name="budget"
          inputMode="decimal"
          placeholder="No limit"
          defaultValue={typeof user?.budget === "number" ? formatCredits(user.budget) : ""}
          hint="In credits, for the hub's models."
        />
      </div>
      <fieldset aria-label="Rights" className="space-y-2">
        {Permission.options.map((name) => (
          <Checkbox
            key={name}
            name={name}
            label={PERMISSION_TITLES[name]}
            hint={HINTS[name]}
            defaultChecked={user?.permissions.includes(name)}
          />
        ))}
        <Checkbox
          name="admin"
          label="Admin"
          hint={self ? "Only another admin can take this from you." : "Change anything on this hub."}
          defaultChecked={user?.admin}
          disabled={self}
        />
      </fieldset>
    </>
  );
}

export function readPerson({ text, ticked }: FormValues, self = false): Omit<UserChange, "disabled"> {
  return {
    email: text("email") || null,
    budget: text("budget").trim() ? parseCredits(text("budget")) : null,
    permissions: Permission.options.filter(ticked),
    admin: self || ticked("admin"),
  };
}
