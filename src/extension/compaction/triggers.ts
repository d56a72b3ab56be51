import { isContextOverflow } from "@earendil-works/pi-ai";
import type {
  BoundaryResult,
  BoundaryState,
  CompactionEntryDraft,
  CompactionResult,
  ExtensionAPI,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { budgetFor } from "../../config/budget.ts";
import { parseOverflow } from "../../server/errors.ts";
import type { Prompt } from "../prompt.ts";
import { PROVIDER, type Run } from "../run.ts";
import type { Signals } from "../signals.ts";
import { say } from "../voice.ts";
import { compact, type Job } from "./compact.ts";
import { IdleTimer } from "./idle.ts";
import { measure } from "./measure.ts";
import { type Entry, readSession } from "./session.ts";
import { writersFor } from "./writers.ts";

const PI_KEEPS_TOKENS = 20_000;

/** When to compact. Inside a run that is done at turn boundaries, because `ctx.compact()` would abort the run. */
export function registerTriggers(pi: ExtensionAPI, run: Run, signals: Signals, prompt: Prompt): void {
  const { compaction: config } = run.config;
  const isAutomatic = (): boolean => config.enabled && pi.getSettings().compaction?.enabled !== false;
  const lastReply = (ctx: ExtensionContext): Entry | undefined =>
    (ctx.sessionManager.getBranch() as Entry[]).findLast(
      ({ type, message }) => type === "compaction" || message?.role === "assistant",
    );

  function jobFor(ctx: ExtensionContext, more: Partial<Job> = {}): Job | undefined {
    const { model } = ctx;
    if (!model?.contextWindow) return undefined;
    const session = readSession(ctx.sessionManager.getBranch() as Entry[]);
    const refused = ctx.isIdle() ? undefined : parseOverflow(lastReply(ctx)?.message?.errorMessage ?? "");
    return {
      session,
      config,
      budget: budgetFor(run, Math.min(model.contextWindow, refused?.window ?? Infinity)),
      size: measure(session, prompt.fixedChars(ctx), refused?.promptTokens),
      growthChars: () => prompt.growthChars(ctx),
      modelId: model.id,
      isLocal: model.provider === PROVIDER,
      isMidRun: false,
      writers: writersFor(pi, ctx, prompt),
      signal: ctx.signal,
      warn: (text) => say(ctx, text, "warning"),
      ...more,
    };
  }

  async function compactAt({ entries }: BoundaryState, job: Job): Promise<BoundaryResult | undefined> {
    const compaction = entries.some(({ type }) => type === "compaction") ? undefined : await compact(job);
    if (!compaction) return undefined;
    signals.emit("compacted");
    return { entries: [...entries, { type: "compaction", ...compaction } as CompactionEntryDraft] };
  }

  pi.on("turn_end", (event, ctx) => {
    const stopReason = event.message.role === "assistant" ? event.message.stopReason : "error";
    const canUseRoute = event.outcome === "completed" || config.route === "local";
    // pi recovers from these two itself, through `session_before_compact`.
    if (stopReason === "error" || stopReason === "length" || !canUseRoute || !isAutomatic()) return undefined;
    const isMidRun =
      event.outcome === "completed" && (event.toolResults.length > 0 || event.context.pendingMessages.length > 0);
    const job = jobFor(ctx, { isMidRun });
    return job && job.size.tokens > (isMidRun ? job.budget.limit : job.budget.threshold)
      ? compactAt(event, job)
      : undefined;
  });

  // After an overflow pi withdraws the failed reply. If it then finds nothing to cut, it stops without a word.
  let hasRecovered = false;
  pi.on("agent_before_settle", async (event, ctx) => {
    const entry = lastReply(ctx);
    const reply = entry?.message as Parameters<typeof isContextOverflow>[0] | undefined;
    if (!entry || !reply || event.context.contextMessages.at(-1)?.role === "assistant") return undefined;
    if (reply.stopReason !== "length" && !isContextOverflow(reply)) return undefined;
    const job =
      isAutomatic() && !hasRecovered && reply.stopReason === "error" ? jobFor(ctx, { isMidRun: true }) : undefined;
    const recovery = job && (await compactAt(event, job));
    hasRecovered = true;
    if (recovery) return { ...recovery, continue: true };
    return {
      entries: [
        ...event.entries,
        { type: "context_edit", targetId: entry.id, replacement: { content: reply.content } },
      ],
    };
  });

  let incomingChars = 0;
  pi.on("session_before_compact", async ({ reason, customInstructions, signal, preparation, willRetry }, ctx) => {
    const isMidRun = willRetry || incomingChars > 0;
    const more = {
      instructions: customInstructions,
      signal,
      isManual: reason !== "threshold",
      isMidRun,
      incomingChars,
    };
    const job = config.enabled ? jobFor(ctx, more) : undefined;
    if (!job) return undefined;
    // pi's own reserve may be larger than a small window, and would then fire at every turn.
    const compaction =
      reason === "threshold" && job.size.tokens <= job.budget.threshold ? undefined : await compact(job);
    return compaction
      ? { compaction: { ...compaction, tokensBefore: preparation.tokensBefore } as CompactionResult }
      : { cancel: true };
  });
  pi.on("session_compact", () => void signals.emit("compacted"));

  /** Between runs only pi can start a compaction, and it reports an error unless there is more than it would keep. */
  async function compactBetweenRuns(ctx: ExtensionContext, isNeeded: (job: Job) => boolean): Promise<void> {
    const job = ctx.isIdle() && isAutomatic() ? jobFor(ctx) : undefined;
    if (!job || !isNeeded(job) || ctx.sessionManager.getLeafEntry()?.type === "compaction") return;
    const settings = pi.getSettings().compaction;
    const keeps =
      settings?.modelOverrides?.[`${ctx.model?.provider}/${job.modelId}`]?.keepRecentTokens ??
      settings?.keepRecentTokens ??
      PI_KEEPS_TOKENS;
    if (job.size.conversationChars / 4 > keeps * 1.2)
      await new Promise((done) => ctx.compact({ onComplete: done, onError: done }));
  }
  const isAboveTarget = ({ size, budget }: Job): boolean => size.tokens > budget.target;

  const idle = new IdleTimer();
  pi.on("agent_settled", (_event, ctx) => {
    hasRecovered = false;
    if (ctx.model) idle.start(run, ctx.model, () => void compactBetweenRuns(ctx, isAboveTarget));
  });
  pi.on("input", async ({ text }, ctx) => {
    const isDue = idle.stop();
    incomingChars = text.length;
    await compactBetweenRuns(
      ctx,
      (job) =>
        (isDue && isAboveTarget(job)) || job.size.tokens + text.length / job.size.charsPerToken > job.budget.limit,
    );
    incomingChars = 0;
  });
  pi.on("agent_start", () => void idle.stop());
  pi.on("session_shutdown", () => void idle.stop());
}
