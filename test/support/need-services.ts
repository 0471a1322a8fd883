import { beforeEach } from "vitest";
import { needProgram } from "./programs.ts";
import { SERVICE_PROGRAMS } from "./services.ts";

// Without them, the cluster project would pass by testing a lone hub a second time.
beforeEach((context) => {
  for (const program of SERVICE_PROGRAMS) needProgram(context, program);
});
