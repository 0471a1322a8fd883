import type { Tool } from "../agent/tool.ts";
import type { Config } from "../config/config.ts";
import { askUser } from "./ask-user.ts";
import type { Jobs } from "./commands/job-table.ts";
import { askingTools } from "./dispatch/ask-agents.ts";
import { connectTool } from "./dispatch/connect.ts";
import type { Fleet } from "./dispatch/scope.ts";
import { sshSession } from "./dispatch/ssh-session.ts";
import { executeCommand } from "./execute-command.ts";
import { fileEdit } from "./file-edit.ts";
import { fileWrite } from "./file-write.ts";
import { glob } from "./glob.ts";
import { grep } from "./grep.ts";
import { jobsTool } from "./jobs.ts";
import { listDir } from "./list-dir.ts";
import { proposePlan } from "./propose-plan.ts";
import { readFile } from "./read-file.ts";
import { type SkillLoader, skillTool } from "./skill.ts";
import { time } from "./time.ts";
import { webFetch } from "./web-fetch.ts";
import { webSearch } from "./web-search.ts";

/** What a turn has to work with. A tool that needs something absent is not offered. */
export interface Means {
  jobs: Jobs;
  fleet: Fleet;
  /** What the turn's writer can do on other machines. */
  onOthers?: "ask and run" | "also open shells";
  search?: Config["search"];
  skills?: SkillLoader;
}

/** The order is part of the prompt's cached prefix. A coordinator has nothing that touches its own machine. */
export function toolbox({ jobs, fleet, onOthers, search, skills }: Means): Tool[] {
  const local = [
    readFile,
    fileWrite,
    fileEdit,
    listDir,
    glob,
    grep,
    executeCommand(jobs),
    jobsTool(jobs),
    ...(skills ? [skillTool(skills)] : []),
  ];
  const dispatch = [
    ...(onOthers ? [...askingTools(fleet), connectTool(fleet)] : []),
    ...(onOthers === "also open shells" ? [sshSession(fleet)] : []),
  ];
  const neutral = [time, askUser, proposePlan, webFetch, ...(search ? [webSearch(search)] : [])];
  return [...(fleet.targets ? [] : local), ...dispatch, ...neutral];
}
