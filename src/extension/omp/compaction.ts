import { budgetFor } from "../../config/budget.ts";
import { messageOf } from "../../failure.ts";
import { CHARS_PER_TOKEN } from "../../server/speed.ts";
import { COMMAND_NAMES, type CommandHost, compactionCommand } from "../compaction/command.ts";
import { compact } from "../compaction/compact.ts";
import { IdleTimer } from "../compaction/idle.ts";
import { measure } from "../compaction/measure.ts";
import { recallTool } from "../compaction/recall-tool.ts";
import { RESET, readSession } from "../compaction/session.ts";
import { applyStored } from "../compaction/view.ts";
import { PROVIDER, type Run } from "../run.ts";
import { say } from "../voice.ts";
import type { Omp, OmpContext } from "./api.ts";
import { type Place, saveInOmp } from "./settings.ts";

const OURS = "context-full";
/** OMP's API does not give the size of its tool declarations. */
const TOOL_CHARS = 4000 * CHARS_PER_TOKEN;

/** OMP 18 turns `compaction.strategy` into an order of methods, in which `remote` and `soft` make up context-full. */
function strategyOf({ pi: { settings } }: Omp): string {
  const order = settings.get("compaction.methodOrder") as string[];
  const first = order.find((method) => method !== "remote") ?? order[0] ?? "off";
  return first === "soft" || first === "remote" ? OURS : first;
}

export function registerCompaction(omp: Omp, run: Run, place: Place): void {
  const { compaction: config } = run.config;
  const isOurs = (): boolean => config.enabled && strategyOf(omp) === OURS;
  omp.registerTool({ ...recallTool, loadMode: "essential", approval: "read" });
  omp.on("context", ({ messages }, ctx) => ({ messages: applyStored(messages, ctx.sessionManager.getBranch()) }));

  omp.on("session_before_compact", async ({ preparation, branchEntries, customInstructions, signal }, ctx) => {
    // On the `model` and `pi` routes the host's own summary is the one that was asked for.
    const isHostsRoute = config.route === "model" || config.route === "pi";
    if (!ctx.model || !isOurs() || isHostsRoute || (preparation.settings?.strategy ?? OURS) !== OURS) return undefined;
    const session = readSession(branchEntries);
    const compaction = await compact({
      session,
      config,
      budget: budgetFor(run, ctx.model.contextWindow),
      size: measure(session, ctx.getSystemPrompt().join("").length + TOOL_CHARS),
      modelId: ctx.model.id,
      isLocal: ctx.model.provider === PROVIDER,
      isMidRun: false,
      isManual: true,
      writers: {},
      instructions: customInstructions,
      signal,
      warn: (text) => say(ctx, text, "warning"),
    });
    return compaction && { compaction: { ...compaction, tokensBefore: preparation.tokensBefore } };
  });

  async function compactIfLarge(ctx: OmpContext): Promise<void> {
    const isLarge = ctx.model && (ctx.getContextUsage()?.tokens ?? 0) > budgetFor(run, ctx.model.contextWindow).target;
    // OMP rejects when it finds too little to compact, which is no fault here.
    if (isLarge && isOurs() && ctx.isIdle()) await ctx.compact().catch(() => {});
  }
  const idle = new IdleTimer();
  // Only OMP's terminal fires `input`, and a compaction at any later hook would abort the user's prompt.
  omp.on(
    "agent_end",
    (_event, ctx) => ctx.model && idle.start(run, ctx.model, () => void compactIfLarge(ctx), ctx.mode === "tui"),
  );
  omp.on("input", (_event, ctx) => (idle.stop() ? compactIfLarge(ctx) : undefined));
  omp.on("agent_start", () => void idle.stop());
  omp.on("session_shutdown", () => void idle.stop());

  const host: CommandHost<OmpContext> = {
    name: "OMP",
    remark: () =>
      strategyOf(omp) === OURS
        ? "OMP's strategy is context-full. OMP's own threshold decides when to compact, not the one below."
        : `OMP's strategy is ${strategyOf(omp)}, which strata-pi leaves alone. Set compaction.strategy to context-full in OMP's config.yml.`,
    compact: (instructions, ctx) =>
      ctx.compact(instructions).catch((error: unknown) => say(ctx, messageOf(error), "warning")),
    reset: () => omp.appendEntry(RESET, { version: 1 }),
    save: (change) => saveInOmp(place, change),
  };
  for (const name of COMMAND_NAMES) omp.registerCommand(name, compactionCommand(name, run, host));
}
