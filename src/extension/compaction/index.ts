import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { windowProblem } from "../../config/budget.ts";
import { readJson } from "../../config/files.ts";
import { pathsIn } from "../../config/paths.ts";
import { toRelaceBlock } from "../../config/relace-block.ts";
import { saveJson } from "../../config/save.ts";
import type { Message } from "../../digest/messages.ts";
import { tokensIn } from "../../server/speed.ts";
import type { Messages, Prompt } from "../prompt.ts";
import type { Run } from "../run.ts";
import type { Signals } from "../signals.ts";
import { say } from "../voice.ts";
import { COMMAND_NAMES, type CommandHost, compactionCommand } from "./command.ts";
import { recallTool } from "./recall-tool.ts";
import { type Entry, RESET } from "./session.ts";
import { registerTriggers } from "./triggers.ts";
import { applyStored } from "./view.ts";

export function registerCompaction(pi: ExtensionAPI, run: Run, signals: Signals, prompt: Prompt): void {
  prompt.add({
    messages: (messages, ctx) =>
      applyStored(messages as Message[], ctx.sessionManager.getBranch() as Entry[]) as Messages,
  });
  pi.registerTool(recallTool);
  registerTriggers(pi, run, signals, prompt);

  const checkWindow = (_event: unknown, ctx: ExtensionContext): void => {
    const problem =
      ctx.model?.contextWindow && windowProblem(ctx.model.contextWindow, tokensIn(prompt.fixedChars(ctx)));
    if (problem) say(ctx, problem, "warning");
  };
  pi.on("session_start", checkWindow);
  pi.on("model_select", checkWindow);

  const host: CommandHost<ExtensionCommandContext> = {
    name: "pi",
    remark: () =>
      pi.getSettings().compaction?.enabled === false
        ? "Auto-compaction is off in pi's settings, so it runs only on request."
        : undefined,
    compact: (customInstructions, ctx) => ctx.compact(customInstructions ? { customInstructions } : {}),
    reset: () => pi.appendEntry(RESET, { version: 1 }),
    async save(change) {
      const file = pathsIn(run.agentDir).settings;
      const values = toRelaceBlock(readJson(file)?.relace, change);
      await saveJson(
        file,
        Object.entries(values).map(([key, value]) => ({ path: ["relace", ...key.split(".")], value })),
      );
      return { file, route: values.route };
    },
  };
  for (const name of COMMAND_NAMES) pi.registerCommand(name, compactionCommand(name, run, host));
}
