import type { LazyCommand } from "../parsing/lazy-command.ts";

export function connectCommand(connect: LazyCommand): void {
  connect
    .description("Work with the workspace's machines")
    .lazy("list", () => import("./connect/machines.ts"))
    .lazy("shell", () => import("./connect/shell.ts"), { isDefault: true })
    .lazy("exec", () => import("./connect/exec.ts"))
    .lazy("retry", () => import("./connect/exec.ts"))
    .lazy("upgrade", () => import("./connect/upgrade.ts"))
    .lazy("cp", () => import("./connect/cp.ts"))
    .lazy("forward", () => import("./connect/forward.ts"))
    .lazy("jobs", () => import("./connect/jobs.ts"))
    .lazy("rename", () => import("./connect/machines.ts"))
    .lazy("label", () => import("./connect/machines.ts"))
    .lazy("remove", () => import("./connect/machines.ts"))
    .lazy("replace", () => import("./connect/machines.ts"))
    .lazy("workspace", () => import("./connect/workspace.ts"))
    .lazy("password", () => import("./connect/password.ts"));
}
