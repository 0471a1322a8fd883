import type { Tool } from "../agent/tool.ts";
import type { Config } from "../config/config.ts";
import { askUser, proposePlan } from "./ask-person.ts";
import { fileEdit, fileWrite } from "./change-files.ts";
import type { Jobs } from "./commands/jobs.ts";
import type { Fleet } from "./dispatch/scope.ts";
import { askAgentTools, connectTool, sshSession } from "./dispatch/tools.ts";
import { executeCommand, jobsTool } from "./execute-command.ts";
import { glob, grep, listDir } from "./find-files.ts";
import { readFile } from "./read-file.ts";
import { type SkillLoader, skillTool } from "./skill.ts";
import { time } from "./time.ts";
import { webFetch, webSearch } from "./web.ts";

/** The services that a turn's tools use. A tool whose service is absent is not offered. */
export interface ToolServices {
  jobs: Jobs;
  fleet: Fleet;
  /** What the turn's writer can do on other machines. */
  onOthers?: "ask and run" | "also open shells";
  search?: Config["search"];
  skills?: SkillLoader;
}

/** A turn's tools, in an order that is part of the prompt's cached prefix. A coordinator gets no local tools. */
export function toolbox({ jobs, fleet, onOthers, search, skills }: ToolServices): Tool[] {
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
    ...(onOthers ? [...askAgentTools(fleet), connectTool(fleet)] : []),
    ...(onOthers === "also open shells" ? [sshSession(fleet)] : []),
  ];
  const neutral = [time, askUser, proposePlan, webFetch, ...(search ? [webSearch(search)] : [])];
  return [...(fleet.targets ? [] : local), ...dispatch, ...neutral];
}
