import * as z from "zod";
import { Nothing } from "../nothing.ts";

/** Who may use a route, as the OpenAPI document and the manual put it. */
export const ACCESS = {
  anyone: "Anyone",
  holder: "Any credential, for itself",
  person: "A person, with an API key or in a browser",
  browser: "A person who signed in to a browser by password, link or single sign-on",
  runner: 'A person with the "Run commands" permission, while agents are on',
  member: "A member of that workspace, or an admin of the hub",
  manager: "An admin of that workspace, or of the hub",
  admin: "An admin of the hub",
  enroller: "An API key or an enrolment key",
  machine: "A machine's credential",
} as const;
export type Access = keyof typeof ACCESS;

/** Undefined: JSON both ways. `form`: the body is form-encoded, as OAuth has it. */
type Style = "form" | "events" | "csv" | "file" | "redirect" | "socket" | undefined;

export interface Route<Who = Access, In = z.ZodObject, Out = z.ZodType, How = Style> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Relative to the hub's URL. `:name` stands for that field of the input. */
  path: string;
  access: Who;
  summary: string;
  /** What the path doesn't take goes in the query of a GET or DELETE, and in the body of any other. */
  input: In;
  /** For a stream, the schema of one event. */
  output: Out;
  style: How;
}

/** Declares a route. One with no `input` takes nothing, and one with no `output` answers `{}`. */
export function route<
  Who extends Access,
  In extends z.ZodObject = typeof Nothing,
  Out extends z.ZodType = typeof Nothing,
  How extends Style = undefined,
>(
  method: Route["method"],
  path: string,
  access: Who,
  details: { summary: string; input?: In; output?: Out; style?: How },
) {
  return { method, path, access, input: Nothing, output: Nothing, ...details } as Route<Who, In, Out, How>;
}

export const Id = z.string().min(1).max(200);
export const Time = z.iso.datetime({ offset: true });

export function pathFields({ path }: Route): string[] {
  return [...path.matchAll(/:(\w+)/g)].map(([, name = ""]) => name);
}

export function hasBody({ method }: Route): boolean {
  return method !== "GET" && method !== "DELETE";
}
