import { expect, test } from "vitest";
import { say, signIn, startBrowser } from "../support/browser.ts";
import { openChat, startFleet } from "../support/fleet.ts";
import { useProcesses } from "../support/in-process.ts";
import { needProgram } from "../support/programs.ts";
import { writeFiles } from "../support/scratch.ts";

const RC_FILES = {
  ".bashrc": "PS1='mine> '; PROMPT_COMMAND='true'; alias greet='printf hello-from-rc'",
  ".zshrc": "PS1='mine> '; RPS1=right; precmd() { true }; alias greet='printf hello-from-rc'",
  ".config/fish/config.fish":
    "function fish_prompt; printf 'mine> '; end; alias greet 'printf hello-from-rc'; set fish_greeting",
  // Or fish starts to read every manual page, in the background.
  ".local/share/fish/generated_completions/none": "",
};

async function openPanel(context, shell, remote = { terminal: true }) {
  const env = { SHELL: needProgram(context, shell) };
  const browser = await startBrowser(context);
  const fleet = await startFleet({ env, config: { remote } });
  await fleet.hub.succeed("hub", "user", "add", "ops", "--allow", "run,terminal");
  writeFiles(fleet.machine.home, RC_FILES);
  const page = await browser.open(new URL(`machines/${fleet.machine.id}`, fleet.hub.url).href);
  await signIn(page, fleet.hub.key);
  const toggle = () => page.getByRole("button", { name: "Terminal", exact: true }).click();
  await toggle();
  const panel = page.getByRole("region", { name: "Terminal", exact: true });
  const screen = async () => (await panel.locator(".xterm-rows").innerText()).replaceAll("\xa0", " ").trim();
  return {
    ...fleet,
    page,
    panel,
    toggle,
    screen,
    press: (name) => panel.getByRole("button", { name, exact: true }).click(),
    prompts: () => expect.poll(screen).toMatch(/mine>\s*(right)?$/),
    statuses: () => panel.getByRole("img", { name: /^Exit status/ }).allTextContents(),
    chips: () => page.getByRole("list", { name: "Attachments" }).getByRole("listitem").allInnerTexts(),
    clipboard: () => page.evaluate(() => navigator.clipboard.readText()),
    async enter(line) {
      await panel.getByRole("textbox", { name: "Terminal input" }).focus();
      await page.keyboard.insertText(line);
      await page.keyboard.press("Enter");
    },
  };
}

test.for(["bash", "zsh", "fish"])(
  "%s: marks, the directory, Copy, Send and Auto, and all of it again after reattaching",
  async (shell, context) => {
    const { machine, model, page, panel, toggle, screen, press, prompts, statuses, chips, clipboard, enter } =
      await openPanel(context, shell);
    const run = async (line) => {
      await prompts();
      await enter(line);
      await panel.locator("p", { hasText: line }).waitFor();
    };
    machine.write({ "zür ich%41/file": "" });
    await run("cd z*");
    await panel.getByText(`${machine.work}/zür ich%41`, { exact: true }).waitFor();
    await run("greet");
    await press("Copy");
    const greeting = "$ greet\nhello-from-rc\n[exit code 0]";
    await expect.poll(clipboard).toBe(greeting);
    await press("Send");
    await press("Auto");
    await enter("");
    await run("sh -c 'exit 3'");
    await expect.poll(chips).toEqual([expect.stringContaining("greet"), expect.stringContaining("exit 3")]);
    await press("Auto");
    await run(String.raw`printf '\033]52;c;aGk=\a\033[38;2;10;90;200m%s\033[m\n' unsent`);
    expect(await clipboard()).toBe(greeting);
    await expect.poll(statuses).toEqual(["✓", "✓", "3", "✓"]);

    expect(model.requests).toEqual([]);
    model.reply("Seen.");
    await say(page, "why?");
    await page.getByText("Seen.").waitFor();
    expect(JSON.stringify(model.requests)).toContain("hello-from-rc");
    expect(JSON.stringify(model.requests)).not.toContain("unsent");

    const before = await screen();
    await press("Close the terminal");
    await toggle();
    await expect.poll(screen).toBe(before);
    await expect.poll(statuses).toEqual(["✓", "✓", "3", "✓"]);
    expect(await chips()).toEqual([]);

    await run("seq 300");
    await press("Close the terminal");
    await toggle();
    await prompts();
    for (const [key, top] of [
      ["ArrowUp", "seq 300"],
      ["ArrowUp", "printf"],
      ["ArrowUp", "sh -c"],
      ["ArrowDown", "printf"],
    ]) {
      await page.keyboard.press(`Control+Shift+${key}`);
      await expect.poll(screen).toMatch(new RegExp(`^mine> ${top}`));
    }
  },
);

test.for(["bash", "zsh"])(
  "%s: Send attaches a line that the shell refused, and a command that is still running",
  async (shell, context) => {
    const { model, page, panel, screen, press, prompts, statuses, chips, enter } = await openPanel(
      context,
      shell,
    );
    async function send(line, shown) {
      await prompts();
      await enter(line);
      await panel.locator("p", { hasText: shown }).waitFor();
      await press("Send");
    }
    await send("echo )", /^exit [12]echo \)$/);
    await enter("");
    await send("echo !nope", /^exit 1echo( !nope)?$/);
    await send("greet; sleep 600", /^runninggreet/);
    await expect.poll(chips).toHaveLength(3);
    await expect.poll(screen).toContain("hello-from-rc");
    await press("Send");
    await expect.poll(chips).toHaveLength(4);
    expect(await statuses()).toHaveLength(2);
    model.reply("Seen.");
    await say(page, "why?");
    await page.getByText("Seen.").waitFor();
    const asked = JSON.stringify(model.requests).replaceAll("\\n", "|");
    expect(asked).toMatch(/\$ echo \)\|(bash: syntax|zsh: parse) error near[^|]*\|\[exit code [12]\]/);
    expect(asked).toContain("event not found");
    expect(asked).toContain("$ greet; sleep 600|hello-from-rc|[still running]");
  },
);

test("a refusal says what to change, and a shell can be restarted, or followed by a new one", async (context) => {
  const { machine, panel, screen, press, prompts, enter } = await openPanel(context, "bash", {});
  await panel.getByRole("alert").getByText("Set remote.terminal to true").waitFor();
  machine.configure({ remote: { terminal: true } });
  await press("Try again");
  await prompts();
  await enter("sleep 600");
  await expect.poll(screen).toBe("mine> sleep 600");
  await press("End or restart the shell");
  await press("Restart");
  await expect.poll(screen).toBe("mine>");
  await enter("exit 4");
  await panel.getByText("The shell has ended, with status 4.").waitFor();
  await press("New shell");
  await expect.poll(screen).toBe("mine>");
});

test("with the hub down, a shell does not blame its machine, and the inbox adds no error to the bar", async (context) => {
  useProcesses();
  const { hub, machine, model, page, panel, prompts } = await openPanel(context, "bash");
  await prompts();
  model.call("ask_user", { question: "Which disk?" });
  await (await openChat(await hub.connect(), machine)).send("go");
  const inbox = await page.context().newPage();
  await inbox.goto(`${hub.url}inbox`);
  await inbox.getByText("Which disk?").waitFor();
  const go = (name) => inbox.getByRole("link", { name }).first().click();
  await go("Machines");
  await inbox.getByText("1 of 1 online").waitFor();

  await hub.crash();
  await panel.getByText("The hub is out of reach.").waitFor();
  await inbox.getByText("Reconnecting to the hub").waitFor();
  await go("Inbox");
  await inbox.getByText("Not known right now").waitFor();
  const failed = inbox.waitForEvent("requestfailed", (request) => request.url().includes("notices"));
  await inbox.evaluate(() => dispatchEvent(new Event("focus")));
  await failed;
  await inbox.evaluate(() => new Promise(requestAnimationFrame));
  expect(
    await inbox
      .getByRole("alert")
      .or(inbox.getByText(/^alpha: /))
      .count(),
  ).toBe(0);
});
