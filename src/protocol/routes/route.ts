import * as z from "zod";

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

export interface Route {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Relative to the hub's URL. `:name` stands for that field of the input. */
  path: string;
  access: Access;
  summary: string;
  /** What the path doesn't take goes in the query of a GET or DELETE, and in the body of any other. */
  input: z.ZodObject;
  /** For a stream, the schema of one event. */
  output: z.ZodType;
  /** Absent: JSON both ways. `form`: the body is form-encoded, as OAuth has it. */
  style?: "form" | "events" | "csv" | "redirect" | "socket";
}

export const Nothing = z.object({});
export const Id = z.string().min(1).max(200);
export const Time = z.iso.datetime({ offset: true });

export function pathFields({ path }: Route): string[] {
  return [...path.matchAll(/:(\w+)/g)].map(([, name = ""]) => name);
}

export function hasBody({ method }: Route): boolean {
  return method !== "GET" && method !== "DELETE";
}
