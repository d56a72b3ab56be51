import { Conversation, type Environment } from "../../context/conversation.ts";
import { RESET_ENTRY } from "../../context/history.ts";
import { IdleTimer, idlePolicy } from "../../context/idle.ts";
import { recallTool } from "../../context/recall-tool.ts";
import { estimateTokens } from "../../context/tokens.ts";
import type { Trigger } from "../../context/triggers.ts";
import { messageOf } from "../../failure.ts";
import { COMMAND_NAMES, type CommandHost, compactionCommand } from "../commands/compaction.ts";
import { notify } from "../notify.ts";
import { PROVIDER } from "../runtime.ts";
import type { ServerSession } from "../server-session.ts";
import { workspaceAt } from "../workspace.ts";
import type { Omp, OmpContext } from "./api.ts";
import { type Place, saveInOmp } from "./settings.ts";

const OURS = "context-full";
/** OMP's API does not give the size of its tool declarations. */
const TOOL_TOKENS = 4000;

/** OMP 18 turns `compaction.strategy` into an order of methods, in which `remote` and `soft` make up context-full. */
function strategyOf({ pi: { settings } }: Omp): string {
  const order = settings.get("compaction.methodOrder") as string[];
  const first = order.find((method) => method !== "remote") ?? order[0] ?? "off";
  return first === "soft" || first === "remote" ? OURS : first;
}

function environmentOf(server: ServerSession, ctx: OmpContext): Environment | undefined {
  return (
    ctx.model && {
      settings: server.runtime.settings,
      modelId: ctx.model.id,
      window: ctx.model.contextWindow,
      prefixTokens: estimateTokens(ctx.getSystemPrompt().join("\n")) + TOOL_TOKENS,
      workspace: workspaceAt(process.cwd()),
      speeds: ctx.model.provider === PROVIDER ? server.speeds : undefined,
    }
  );
}

export function registerCompaction(omp: Omp, server: ServerSession, place: Place): void {
  const { runtime } = server;
  const conversation = new Conversation();
  const current = (ctx: OmpContext): Conversation => conversation.sync(ctx.sessionManager.getBranch());
  const isOurs = (): boolean => runtime.config.compaction.enabled && strategyOf(omp) === OURS;
  omp.registerTool({ ...recallTool(current), loadMode: "essential", approval: "read" });
  omp.on("context", ({ messages }, ctx) => ({ messages: current(ctx).projection().applyTo(messages) }));

  omp.on("session_before_compact", async ({ preparation, branchEntries, customInstructions, signal }, ctx) => {
    // On the `model` and `pi` routes the host's own summary is the one that was asked for.
    const isHostsRoute = /^(model|pi)$/.test(runtime.config.compaction.route);
    const environment = environmentOf(server, ctx);
    if (!environment || !isOurs() || isHostsRoute || (preparation.settings?.strategy ?? OURS) !== OURS)
      return undefined;
    const warn = (text: string): void => notify(ctx, text, "warning");
    const options = { summarizers: {}, instructions: customInstructions, signal, warn };
    const compaction = await conversation.sync(branchEntries).compact("manual", environment, options);
    return compaction && { compaction: { ...compaction, tokensBefore: preparation.tokensBefore } };
  });

  async function compactIfDue(trigger: Trigger | undefined, ctx: OmpContext): Promise<void> {
    const environment = environmentOf(server, ctx);
    const isDue = trigger && environment && isOurs() && ctx.isIdle() && current(ctx).isDue(trigger, environment);
    // OMP rejects when it finds too little to compact, which is no fault here.
    if (isDue) await ctx.compact().catch(() => {});
  }
  const idle = new IdleTimer();
  omp.on("agent_end", (_event, ctx) => {
    if (!ctx.model) return;
    const policy = idlePolicy(runtime.settings, ctx.model, Boolean(environmentOf(server, ctx)?.speeds));
    // Only OMP's terminal fires `input`, and a compaction at any later hook would abort the user's prompt.
    idle.start(
      ctx.mode === "tui" ? policy : { ...policy, mode: "backgroundAuto" },
      () => void compactIfDue(policy.trigger, ctx),
    );
  });
  omp.on("input", (_event, ctx) => compactIfDue(idle.stop(), ctx));
  omp.on("agent_start", () => void idle.stop());
  omp.on("session_shutdown", () => void idle.stop());

  const host: CommandHost<OmpContext> = {
    name: "OMP",
    remark: () =>
      strategyOf(omp) === OURS
        ? "OMP's strategy is context-full. OMP's own threshold decides when to compact, not the one below."
        : `OMP's strategy is ${strategyOf(omp)}, which strata-pi leaves alone. Set compaction.strategy to context-full in OMP's config.yml.`,
    conversation: current,
    environment: (ctx) => environmentOf(server, ctx),
    compact: (instructions, ctx) =>
      ctx.compact(instructions).catch((error: unknown) => notify(ctx, messageOf(error), "warning")),
    reset: () => omp.appendEntry(RESET_ENTRY, { version: 1 }),
    save: (change) => saveInOmp(place, change),
  };
  for (const name of COMMAND_NAMES) omp.registerCommand(name, compactionCommand(name, runtime, host));
}
