import { isKind } from "../../base/errors.ts";
import { HUB_PROVIDER, type Provider, splitModel } from "../../config/config.ts";
import { chooseModel, endpointOf } from "../../daemon/choose-model.ts";
import type { ThisMachine } from "../../daemon/machine.ts";
import { tryModel } from "../../daemon/model-trial.ts";
import { listModels } from "../../models/list-models.ts";
import type { Model } from "../../models/model.ts";
import { providerModel } from "../../models/providers/provider.ts";
import { USUAL_CONTEXT } from "../../protocol/model.ts";
import { serviceVariables } from "../service/environment-file.ts";
import { type Finding, fail, ok, PATIENCE_MS, warn } from "./finding.ts";

/** Has the machine's model make a tool call, as the hub's form does. That costs two short calls. */
export function checkModel(machine: ThisMachine): Promise<Finding> {
  const config = machine.config();
  const { provider: name, model } = splitModel(config.model ?? `${HUB_PROVIDER}/`);
  const provider = config.providers[name];
  return provider ? checkOwnModel(machine, name, provider, model) : checkHubModel(machine, model);
}

async function checkOwnModel({ paths }: ThisMachine, name: string, provider: Provider, model: string) {
  let missing: string | undefined;
  const endpoint = endpointOf(provider, model, (variable) => {
    const value = process.env[variable] || serviceVariables(paths)[variable];
    if (!value) missing ??= variable;
    return value ?? "";
  });
  if (missing)
    return fail(`${missing} is not set.`, `Export it, or add ${missing}=… to ${paths.serviceEnvironment}.`);

  // Azure and some gateways have no list, and the trial reports a server that is down.
  const offered = await listModels(endpoint, AbortSignal.timeout(PATIENCE_MS)).catch(() => undefined);
  const misnamed =
    offered && !offered.some((id) => id === model || id === `${model}:latest`)
      ? `Check its name in ${paths.config}. Listed: ${offered.slice(0, 10).join(", ") || "none"}.`
      : undefined;
  try {
    const works = await trial(`${name}/${model}`, providerModel(endpoint, provider.stall_timeout));
    return misnamed ? warn(`${works} But ${name} does not list it.`, misnamed) : ok(works);
  } catch (error) {
    return fail(error, misnamed ?? `Check ${name}'s server, and its settings in ${paths.config}.`);
  }
}

async function checkHubModel(machine: ThisMachine, name: string): Promise<Finding> {
  const fix = `Set a model in ${machine.paths.config}, or have an admin see to the hub's under Admin → Models.`;
  let model: Model;
  try {
    model = chooseModel(machine, null);
  } catch (error) {
    if (!isKind(error, "config")) throw error;
    return warn("This machine has no model, so only typed commands run here.", fix);
  }
  return trial(name ? `${HUB_PROVIDER}/${name}` : "The hub's default", model).then(ok, (error) =>
    fail(error, fix),
  );
}

async function trial(title: string, model: Model): Promise<string> {
  const context = await tryModel(model, new AbortController().signal);
  const size = (context ?? USUAL_CONTEXT).toLocaleString("en");
  return `${title} made a tool call. Its context is ${context ? "" : "not known, and taken to be "}${size} tokens.`;
}
