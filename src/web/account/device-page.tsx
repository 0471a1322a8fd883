import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import type { DeviceScope } from "../../protocol/routes/sign-in.ts";
import { request } from "../data/api.ts";
import { useHub } from "../data/hub.tsx";
import { useRouteMutation, useRouteQuery } from "../data/queries.ts";
import { Button } from "../ui/button.tsx";
import { Checkbox } from "../ui/controls.tsx";
import { Field, Form, PlainHttpWarning } from "../ui/form.tsx";
import { StandalonePage } from "../ui/page.tsx";
import { Fact, Facts } from "../ui/sections.tsx";
import { ErrorNotice, Loading } from "../ui/status.tsx";
import { WorkButton } from "../ui/work-button.tsx";
import { WorkspaceSwitcher } from "./workspace-switcher.tsx";

const GRANTS: Record<DeviceScope, string> = {
  "login enrol": "A place in the workspace as your machine",
  login: "A key that acts as you, but can't manage the hub. The machine is not enrolled.",
  enrol: "A place in the workspace as your machine, and no key to act as you",
};

export default function DevicePage() {
  const [params, setParams] = useSearchParams();
  const code = params.get("code");
  if (code) return <DeviceApproval key={code} code={code} onOtherCode={() => setParams({})} />;
  return (
    <StandalonePage title="Connect a machine">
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
    </StandalonePage>
  );
}

function DeviceApproval({ code, onOtherCode }: { code: string; onOtherCode(): void }) {
  const { user } = useHub().account;
  // Once it is answered the code is gone, and asking for it again would count as a wrong guess.
  const { data: asked, error: lookupError } = useRouteQuery("device.read", { code }, { once: true });
  const { mutate, isPending, isSuccess, variables, error } = useRouteMutation("device.answer");
  const [server, setServer] = useState<boolean>();
  const answer = (approve: boolean) => mutate({ code, approve, machine_only: server });

  if (!asked)
    return (
      <StandalonePage title="Connect a machine">
        {lookupError ? (
          <>
            <ErrorNotice error={lookupError} />
            <Button className="h-9 w-full" onClick={onOtherCode}>
              Enter another code
            </Button>
          </>
        ) : (
          <Loading />
        )}
      </StandalonePage>
    );
  if (isSuccess)
    return (
      <StandalonePage title={variables.approve ? "Approved" : "Refused"}>
        <p role="status" className="text-muted leading-relaxed">
          {variables.approve
            ? "The machine finishes signing in by itself. You can go back to its terminal."
            : "The machine was given nothing."}
        </p>
        <Link href="/" className="font-medium text-[13px] text-accent hover:underline">
          Open Farhand
        </Link>
      </StandalonePage>
    );
  const choice = (value: boolean) => ({ type: "radio", name: "machine", onChange: () => setServer(value) });
  const mustChoose = asked.scope === "login enrol";
  return (
    <StandalonePage title="Approve this machine?">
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
          <Checkbox
            label="A server"
            hint="No login stays on it, so whoever gets into it can't act as you."
            {...choice(true)}
          />
          <Checkbox
            label="My own computer"
            hint="It keeps a key that acts as you on your machines, but can't manage the hub."
            {...choice(false)}
          />
        </fieldset>
      )}
      <PlainHttpWarning />
      <ErrorNotice error={error} />
      <div className="grid grid-cols-2 gap-2">
        <Button className="h-9" disabled={isPending} onClick={() => answer(false)}>
          Refuse
        </Button>
        <WorkButton
          className="h-9"
          look="primary"
          disabled={isPending || (mustChoose && server === undefined)}
          onClick={() => answer(true)}
        >
          Approve
        </WorkButton>
      </div>
    </StandalonePage>
  );
}
