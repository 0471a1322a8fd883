import type { MessageTerms } from "../../protocol/events.ts";
import type { CommandInfo } from "../../protocol/records.ts";

export interface Invocation {
  /** What the model reads. Absent: nothing, because the machine does the work. */
  prompt?: string;
  builtIn?: MessageTerms["builtIn"];
}

export type Command = CommandInfo & { invoke(argument: string): Invocation };

const INIT = `Write AGENTS.md in the working directory, or improve the one that is there. It is read at the start of every
session, so keep it under 60 lines. Look first at the README, the build files, the CI and a few sources. Say what the project is,
how to build, test and lint it (one test too), how it is laid out, and which conventions a newcomer would get wrong.
If there is a CLAUDE.md, carry over what still holds, since AGENTS.md is read in its place.
Include only what you have seen, and no secrets.`;

const REVIEW = `Read the code around each change. Report bugs, security holes and missing tests, the worst first, each with its
file and line and how it would show. Leave out matters of taste, and say so if you find nothing.
This turn is read-only: change nothing, and propose no plan.`;

export const BUILT_INS: Command[] = [
  {
    name: "compact",
    description: "Summarise the conversation to free context",
    hint: "[what to keep]",
    invoke: (argument) => ({ builtIn: { name: "compact", argument } }),
  },
  {
    name: "undo",
    description: "Take back the last turn's file changes",
    invoke: (argument) => ({ builtIn: { name: "undo", argument } }),
  },
  {
    name: "redo",
    description: "Put back what /undo took",
    invoke: (argument) => ({ builtIn: { name: "redo", argument } }),
  },
  {
    name: "review",
    description: "Review uncommitted changes or a branch, read-only",
    hint: "[branch]",
    invoke: (argument) => ({
      builtIn: { name: "review", argument },
      prompt: `${changesToReview(argument)}\n${REVIEW}`,
    }),
  },
  {
    name: "init",
    description: "Write AGENTS.md for this project",
    invoke: (argument) => ({ prompt: `${INIT}\n\n${argument}`.trim() }),
  },
];

function changesToReview(branch: string): string {
  if (!branch)
    return "Review the uncommitted changes, new files too. Start with `git status --short` and `git diff HEAD`.";
  // Neither the shell nor git may take the name for anything but a name.
  const name = branch.startsWith("-") ? `heads/${branch}` : branch;
  const diff = (range: string) => `git diff '${range.replaceAll("'", "'\\''")}'`;
  return `Review what a branch adds: ${diff(`HEAD...${name}`)}
If that is empty, it is the base of the current branch, so review this: ${diff(`${name}...HEAD`)}`;
}
