import { superviseCommands } from "../../platform/sandbox/supervisor.ts";
import { guardFor } from "./sandbox-rules.ts";

// The entry of a supervisor's process. It is bundled apart and kept small, since a command may wait for it to start.
void superviseCommands(guardFor);
