import type { Tool } from "../agent/tool.ts";
import { askUser } from "./ask-user.ts";
import type { Jobs } from "./commands/job-table.ts";
import { executeCommand } from "./execute-command.ts";
import { fileEdit } from "./file-edit.ts";
import { fileWrite } from "./file-write.ts";
import { glob } from "./glob.ts";
import { grep } from "./grep.ts";
import { jobsTool } from "./jobs.ts";
import { listDir } from "./list-dir.ts";
import { proposePlan } from "./propose-plan.ts";
import { readFile } from "./read-file.ts";
import { time } from "./time.ts";

/** The order is part of the prompt's cached prefix. */
export function localTools(jobs: Jobs): Tool[] {
  return [
    readFile,
    fileWrite,
    fileEdit,
    listDir,
    glob,
    grep,
    executeCommand(jobs),
    jobsTool(jobs),
    time,
    askUser,
    proposePlan,
  ];
}
