import { PERMISSION_TITLES, Permission } from "../../../protocol/http.ts";
import type { User, UserChange } from "../../../protocol/routes/admin.ts";
import { Tick } from "../../ui/controls.tsx";
import { Field } from "../../ui/field.tsx";
import type { Filled } from "../../ui/form.tsx";
import { budgetText, parseBudget } from "../../ui/format.ts";

const HINTS: Record<Permission, string> = {
  run: "Talk to agents and run commands, within each machine's rules.",
  terminal: "Get a real shell, on machines that allow it.",
};

/** `user` absent: someone new. */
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
          defaultValue={budgetText(user?.budget ?? null)}
          hint="In credits, for the hub's models."
        />
      </div>
      <fieldset aria-label="Rights" className="space-y-2">
        {Permission.options.map((name) => (
          <Tick
            key={name}
            name={name}
            label={PERMISSION_TITLES[name]}
            hint={HINTS[name]}
            defaultChecked={user?.permissions.includes(name)}
          />
        ))}
        <Tick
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

export function readPerson({ text, ticked }: Filled, self = false): Omit<UserChange, "disabled"> {
  return {
    email: text("email") || null,
    budget: parseBudget(text("budget")),
    permissions: Permission.options.filter(ticked),
    admin: self || ticked("admin"),
  };
}
