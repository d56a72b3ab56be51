import { AgentSession, type ExtensionCommandContext, type ExtensionContext } from "@earendil-works/pi-coding-agent";
import { readJson } from "../../config/files.ts";
import { pathsIn } from "../../config/paths.ts";
import { toRelaceBlock } from "../../config/relace-block.ts";
import { saveJson } from "../../config/save.ts";
import { crowdingNotice, windowProblem } from "../../context/budget.ts";
import { type Entry, RESET_ENTRY } from "../../context/history.ts";
import { RECALL_TOOL, SPARE_RECALL_TOOL } from "../../context/recall.ts";
import { recallTool } from "../../context/recall-tool.ts";
import { estimateTokens } from "../../context/tokens.ts";
import { COMMAND_NAMES, type CommandHost, compactionCommand } from "../commands/compaction.ts";
import { notify } from "../notify.ts";
import { contextFilesIn, supplyUnknownUsage } from "./internals.ts";
import type { PiSession } from "./session.ts";
import { CompactionTriggers } from "./triggers.ts";

function checkWindow(session: PiSession, ctx: ExtensionContext): void {
  const { window, prefixTokens = 0 } = session.environment(ctx) ?? {};
  if (!window) return;
  const files = contextFilesIn(ctx.getSystemPrompt()).map(({ path, text }) => ({ path, tokens: estimateTokens(text) }));
  const problem = windowProblem(window, prefixTokens) ?? crowdingNotice(window, prefixTokens, files);
  if (problem) notify(ctx, problem, "warning");
}

function commandHost(session: PiSession): CommandHost<ExtensionCommandContext> {
  const { pi, runtime } = session;
  return {
    name: "pi",
    remark: () =>
      pi.getSettings().compaction?.enabled === false
        ? "Auto-compaction is off in pi's settings, so it runs only on request."
        : undefined,
    conversation: (ctx) => session.current(ctx),
    environment: (ctx) => session.environment(ctx),
    compact: (customInstructions, ctx) => ctx.compact(customInstructions ? { customInstructions } : {}),
    reset: () => pi.appendEntry(RESET_ENTRY, { version: 1 }),
    async save(change) {
      const file = pathsIn(runtime.agentDir).settings;
      const values = toRelaceBlock(readJson(file)?.relace, change);
      await saveJson(
        file,
        Object.entries(values).map(([key, value]) => ({ path: ["relace", ...key.split(".")], value })),
      );
      return { file, route: values.route };
    },
  };
}

export function registerCompaction(session: PiSession): void {
  const { pi, runtime } = session;
  // Late, when the other extensions' tools are known: pi refuses to start if two have one name.
  pi.on("resources_discover", (_event, ctx) => {
    const taken = new Set(pi.getAllTools().map(({ name }) => name));
    session.recallName = [RECALL_TOOL, SPARE_RECALL_TOOL].find((name) => !taken.has(name));
    if (session.recallName)
      pi.registerTool({
        ...recallTool(
          (later: ExtensionContext) => session.current(later),
          session.recallName,
          () => session.prompt.shaper?.isOn ?? false,
        ),
        prepareLoadout: ({ declared }) => session.noteTools(declared),
      });
    session.checkRecall();
    checkWindow(session, ctx);
  });
  new CompactionTriggers(session).register();
  pi.on("session_before_tree", ({ preparation: { userWantsSummary, entriesToSummarize, customInstructions } }, ctx) => {
    const { enabled, route } = runtime.config.compaction;
    const environment = userWantsSummary && enabled && route !== "pi" && session.environment(ctx);
    if (!environment || entriesToSummarize.length === 0) return undefined;
    return {
      summary: {
        summary: session.conversation.branchSummary(entriesToSummarize as Entry[], environment, customInstructions),
      },
    };
  });
  pi.on("model_select", (_event, ctx) => checkWindow(session, ctx));
  pi.on("session_start", (_event, ctx) => {
    supplyUnknownUsage(
      AgentSession.prototype,
      ctx.sessionManager,
      () => session.ctx && session.current(ctx).measure(session.prompt.lastPrefixTokens).tokens,
    );
  });
  for (const name of COMMAND_NAMES) pi.registerCommand(name, compactionCommand(name, runtime, commandHost(session)));
}
