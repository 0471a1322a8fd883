import { FarhandError, isKind } from "../base/errors.ts";
import type { Answer } from "../protocol/cards.ts";
import type { Target } from "../protocol/fleet.ts";
import type { Connection } from "./connection.ts";

/** Sends a machine its password. It goes to that machine alone, and never into a chat. */
export async function sendPassword(hub: Connection, machine: string, password: string): Promise<void> {
  await hub.call("machine.unlock", { machine, password });
}

/** Reads a password from the person. `refusal` says why the last one failed. `undefined`: they gave up. */
export type PasswordPrompt = (refusal?: string) => Promise<string | undefined>;

/** Gives machines their password: the preset one if there is one, or else what the person types. */
export class PasswordUnlocker {
  /** Attempts with the preset that are under way or were refused. Repeating either could lock the person out. */
  private readonly attempts = new Map<string, Promise<void>>();

  constructor(
    private readonly hub: () => Promise<Connection>,
    private readonly preset?: string,
  ) {}

  /** False: the person gave up. Throws if the preset is wrong, or if there is neither a preset nor a prompt. */
  async unlock({ id, hostname }: Target, prompt?: PasswordPrompt): Promise<boolean> {
    if (this.preset) {
      const attempt = this.attempts.get(id) ?? this.tryPreset(id, this.preset);
      this.attempts.set(id, attempt);
      return attempt.then(() => true);
    }
    if (prompt) return this.promptUntilRight(id, prompt);
    throw new FarhandError(
      "password_required",
      `${hostname} needs its machine password. Give it once in the web app or on the command line, or set FARHAND_MACHINE_PASSWORD.`,
    );
  }

  /** Answers a password card with nobody to prompt. If it is dismissed, the agent is told that the machine is locked. */
  async answerFor(machine: Target): Promise<Answer> {
    const unlocked = await this.unlock(machine).catch(() => false);
    return { answer: unlocked ? "allow" : "dismiss" };
  }

  private async tryPreset(machine: string, password: string): Promise<void> {
    try {
      await sendPassword(await this.hub(), machine, password);
    } catch (error) {
      if (!isKind(error, "password_required")) this.attempts.delete(machine);
      throw error;
    }
    this.attempts.delete(machine);
  }

  private async promptUntilRight(machine: string, prompt: PasswordPrompt): Promise<boolean> {
    for (let refusal: string | undefined; ; ) {
      const password = await prompt(refusal);
      if (password === undefined) return false;
      try {
        await sendPassword(await this.hub(), machine, password);
        return true;
      } catch (error) {
        if (!isKind(error, "password_required")) throw error;
        refusal = error.message;
      }
    }
  }
}

/** Does the work, and again if the machine had to be unlocked. That is safe, since a machine asks before it acts. */
export async function withUnlock<T>(
  machine: Target,
  unlocker: { unlock(machine: Target): Promise<boolean> },
  work: () => Promise<T>,
): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (isKind(error, "password_required") && (await unlocker.unlock(machine))) return work();
    throw error;
  }
}
