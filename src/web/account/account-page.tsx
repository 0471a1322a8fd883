import { PERMISSION_TITLES, Permission } from "../../protocol/http.ts";
import { MyKeys } from "../keys/my-keys.tsx";
import { useHubView } from "../live/context.tsx";
import { useQuery } from "../live/use-query.ts";
import { SettingsPage } from "../shell/settings-page.tsx";
import { credits } from "../ui/format.ts";
import { Loaded } from "../ui/loaded.tsx";
import { Badge } from "../ui/marks.tsx";
import { Notice } from "../ui/notice.tsx";
import { Fact, Facts, Section } from "../ui/section.tsx";
import { Password, SignOutEverywhere } from "./security.tsx";

export default function AccountPage() {
  const { user } = useHubView().account;
  const query = useQuery("account.get", {});
  const granted = Permission.options.filter((permission) => user.permissions.includes(permission));
  return (
    <SettingsPage title="Account">
      <Loaded query={query}>
        {(profile) => (
          <>
            <Section title="Profile">
              <Facts>
                <Fact name="Name">
                  {user.name} {user.admin && <Badge tone="accent">Admin</Badge>}
                </Fact>
                <Fact name="Email">{profile.email ?? <span className="text-muted">None</span>}</Fact>
                <Fact name="Permissions">
                  {granted.map((permission) => PERMISSION_TITLES[permission]).join(", ") || (
                    <span className="text-muted">None. An admin gives them under Admin → People.</span>
                  )}
                </Fact>
                <Fact name="Workspaces">{profile.workspaces.map(({ name }) => name).join(", ")}</Fact>
              </Facts>
            </Section>
            <Credits spent={profile.spent} budget={profile.budget} />
            <MyKeys />
            <Password profile={profile} onSet={query.reload} />
            <SignOutEverywhere />
          </>
        )}
      </Loaded>
    </SettingsPage>
  );
}

function Credits({ spent, budget }: { spent: number; budget: number | null }) {
  const spentUp = budget !== null && spent >= budget;
  return (
    <Section
      title="Credits this month"
      text="For the hub's models, since the first of the month in UTC. A machine's own model costs nothing."
    >
      <div className="space-y-3 rounded-lg border p-4">
        <p className="text-[13px] text-muted">
          <b className="mr-1 font-semibold text-ink text-xl tabular-nums">{credits(spent)}</b>{" "}
          {budget === null ? "credits, with no limit" : `of ${credits(budget)} credits`}
        </p>
        {budget !== null && (
          <div className="h-1.5 overflow-hidden rounded-full bg-wash">
            <div
              className={`h-full ${spentUp ? "bg-bad" : "bg-accent"}`}
              style={{ width: `${spentUp ? 100 : (spent / budget) * 100}%` }}
            />
          </div>
        )}
        {spentUp && (
          <Notice tone="warning">Your budget is spent. An admin can raise it under Admin → People.</Notice>
        )}
      </div>
    </Section>
  );
}
