import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import type { DeviceScope } from "../../protocol/routes/sign-in.ts";
import { request } from "../live/api.ts";
import { useHubView } from "../live/context.tsx";
import { useChange } from "../live/use-change.ts";
import { useQuery } from "../live/use-query.ts";
import { PlainHttpWarning } from "../sign-in/plain-http-warning.tsx";
import { Button } from "../ui/button.tsx";
import { CardPage } from "../ui/card-page.tsx";
import { Tick } from "../ui/controls.tsx";
import { Field } from "../ui/field.tsx";
import { Form } from "../ui/form.tsx";
import { Loading } from "../ui/loaded.tsx";
import { Notice } from "../ui/notice.tsx";
import { Fact, Facts } from "../ui/section.tsx";
import { useAction } from "../ui/use-action.ts";
import { WorkspaceSwitcher } from "../workspace/workspace-switcher.tsx";

const GRANTS: Record<DeviceScope, string> = {
  "login enrol": "A place in the workspace as your machine",
  login: "A key that acts as you, but can't manage the hub. The machine is not enrolled.",
  enrol: "A place in the workspace as your machine, and no key to act as you",
};

const KINDS = [
  {
    isServer: true,
    label: "A server",
    hint: "No login stays on it, so whoever gets into it can't act as you.",
  },
  {
    isServer: false,
    label: "My own computer",
    hint: "It keeps a key that acts as you on your machines, but can't manage the hub.",
  },
];

export default function DevicePage() {
  const [params, setParams] = useSearchParams();
  const code = params.get("code");
  if (code) return <Asking key={code} code={code} onOtherCode={() => setParams({})} />;
  return (
    <CardPage title="Connect a machine">
      <Form
        submit="Continue"
        wide
        onSubmit={async ({ text }) =>
          setParams({ code: (await request("device.read", { code: text("code") })).code })
        }
      >
        <Field
          label="Code"
          name="code"
          placeholder="XXXX-XXXX"
          hint="The one that farhand login shows in your terminal."
          autoCapitalize="characters"
          autoFocus
          required
        />
      </Form>
    </CardPage>
  );
}

function Asking({ code, onOtherCode }: { code: string; onOtherCode(): void }) {
  const { user } = useHubView().account;
  const { data: asked, problem: unknown } = useQuery("device.read", { code });
  const change = useChange();
  const { busy, problem, run } = useAction();
  const [approved, setApproved] = useState<boolean>();
  const [server, setServer] = useState<boolean>();
  const answer = (approve: boolean) =>
    run(() =>
      change("device.answer", { code, approve, machine_only: server }).then(() => setApproved(approve)),
    );

  if (!asked)
    return (
      <CardPage title="Connect a machine">
        {unknown ? (
          <>
            <Notice tone="error">{unknown}</Notice>
            <Button className="h-9 w-full" onClick={onOtherCode}>
              Enter another code
            </Button>
          </>
        ) : (
          <Loading />
        )}
      </CardPage>
    );
  if (approved !== undefined)
    return (
      <CardPage title={approved ? "Approved" : "Refused"}>
        <p role="status" className="text-muted leading-relaxed">
          {approved
            ? "The machine finishes signing in by itself. You can go back to its terminal."
            : "The machine was given nothing."}
        </p>
        <Link href="/" className="font-medium text-[13px] text-accent hover:underline">
          Open Farhand
        </Link>
      </CardPage>
    );
  const mustChoose = asked.scope === "login enrol";
  return (
    <CardPage title="Approve this machine?">
      <p className="text-muted leading-relaxed">
        Only if you ran <code className="text-[13px] text-ink">farhand login</code> yourself, and it shows
        this code. If someone sent you this link, refuse.
      </p>
      <p className="rounded-lg border bg-panel py-3 text-center font-mono font-semibold text-xl tracking-widest">
        {asked.code}
      </p>
      <Facts>
        <Fact name="Says it is">
          <b className="font-medium">{asked.hostname || "(no name)"}</b>
          <div className="text-muted text-xs">{asked.os}</div>
        </Fact>
        <Fact name="Seen from">{asked.address}</Fact>
        <Fact name="Gets">{GRANTS[asked.scope]}</Fact>
        <Fact name="As">{user.name}</Fact>
        <Fact name="In workspace">
          <div className="-my-1.5 -ml-2">
            <WorkspaceSwitcher stay />
          </div>
        </Fact>
      </Facts>
      {mustChoose && (
        <fieldset className="space-y-3">
          <legend className="font-medium text-[13px]">What is this machine?</legend>
          {KINDS.map(({ isServer, ...words }) => (
            <Tick
              key={words.label}
              type="radio"
              name="machine"
              {...words}
              onChange={() => setServer(isServer)}
            />
          ))}
        </fieldset>
      )}
      <PlainHttpWarning />
      {problem && <Notice tone="error">{problem}</Notice>}
      <div className="grid grid-cols-2 gap-2">
        <Button className="h-9" disabled={busy} onClick={() => answer(false)}>
          Refuse
        </Button>
        <Button
          className="h-9"
          look="primary"
          disabled={busy || (mustChoose && server === undefined)}
          onClick={() => answer(true)}
        >
          Approve
        </Button>
      </div>
    </CardPage>
  );
}
