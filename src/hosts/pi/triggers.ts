import { type AssistantMessage, isContextOverflow, isRecoverableLength } from "@earendil-works/pi-ai";
import type {
  BoundaryResult,
  BoundaryState,
  CompactionResult,
  ExtensionContext,
  SessionBeforeCompactEvent,
  SessionBeforeCompactResult,
  SessionBoundaryDraft,
} from "@earendil-works/pi-coding-agent";
import { KEEPS_NOTHING } from "../../context/compaction.ts";
import type { CompactOptions } from "../../context/conversation.ts";
import type { Entry } from "../../context/history.ts";
import { IdleTimer, idlePolicy } from "../../context/idle.ts";
import { charsOf, type Message, sum } from "../../context/messages.ts";
import type { Compaction } from "../../context/projection.ts";
import type { Trigger } from "../../context/triggers.ts";
import { TUNING } from "../../context/tuning.ts";
import { parseOverflow } from "../../server/errors.ts";
import { notify } from "../notify.ts";
import { PI_DEFAULTS } from "./internals.ts";
import type { PiSession } from "./session.ts";
import { watchForSlowTools } from "./slow-tools.ts";
import { summarizersFor } from "./summaries.ts";

/**
 * Turns pi's events into triggers, and a compaction into pi's entry. Inside a run that is done at a turn's boundary,
 * because `ctx.compact()` would abort the run. pi copies the whole session for each boundary that has a handler, so
 * ours is there only for the boundaries at which it has work.
 */
export class CompactionTriggers {
  readonly #session: PiSession;
  readonly #idle = new IdleTimer();
  #stopWatchingTurn: (() => void) | undefined;
  #stopWatchingRun: (() => void) | undefined;
  #recoveries = 0;
  /** A compaction whose prompt the server is reading while a tool runs. */
  #readAhead: Compaction | undefined;
  /** Why we have asked pi to compact between runs. */
  #requested: { trigger: Trigger; incomingTokens: number } | undefined;

  constructor(session: PiSession) {
    this.#session = session;
  }

  register(): void {
    const { pi, events } = this.#session;
    pi.on("message_end", ({ message }, ctx) => this.#onMessage(message as Message, ctx));
    pi.on("session_before_compact", (event, ctx) => this.#onHostCompaction(event, ctx));
    pi.on("session_compact", () => void events.emit("compacted"));
    pi.on("agent_settled", (_event, ctx) => this.#onSettled(ctx));
    pi.on("input", ({ text, images = [] }, ctx) =>
      this.#onInput({ role: "user", content: [{ type: "text", text }, ...images] }, ctx),
    );
    pi.on("agent_start", () => void this.#idle.stop());
    pi.on("session_shutdown", () => void this.#idle.stop());
    const { strata } = this.#session.runtime.config;
    if (strata.warm) watchForSlowTools(this.#session, (ctx, isRunning) => void this.#onSlowTool(ctx, isRunning));
  }

  #isDue(trigger: Trigger, ctx: ExtensionContext, pending?: Message): boolean {
    const environment = this.#session.environment(ctx);
    return Boolean(
      environment && this.#session.current(ctx).isDue(trigger, environment, pending) && this.#session.compactsByItself,
    );
  }

  /** The one place where a compaction is made. */
  async #compact(
    trigger: Trigger,
    ctx: ExtensionContext,
    more: Partial<CompactOptions> = {},
  ): Promise<Compaction | undefined> {
    const session = this.#session;
    const environment = session.environment(ctx);
    if (!environment) return undefined;
    const refused =
      trigger === "overflow" ? parseOverflow(this.#lastReply(ctx)?.message?.errorMessage ?? "") : undefined;
    const conversation = session.current(ctx);
    session.checkRecall();
    if (refused) conversation.noteCount(refused.promptTokens);
    return conversation.compact(
      trigger,
      { ...environment, window: Math.min(environment.window, refused?.window ?? Infinity) },
      {
        summarizers: summarizersFor(session, ctx),
        signal: ctx.signal,
        warn: (text) => notify(ctx, text, "warning"),
        ...more,
        incomingTokens: (more.incomingTokens ?? 0) + (session.prompt.shaper?.growth(ctx) ?? 0),
      },
    );
  }

  #withCompaction(entries: SessionBoundaryDraft[], compaction: Compaction): BoundaryResult {
    this.#session.events.emit("compacted");
    return { entries: [...entries, { type: "compaction", ...compaction } as SessionBoundaryDraft] };
  }

  #lastReply(ctx: ExtensionContext): Entry | undefined {
    return this.#session
      .branch(ctx)
      .findLast(({ type, message }) => type === "compaction" || message?.role === "assistant");
  }

  #onMessage(message: Message, ctx: ExtensionContext): void {
    const { pi } = this.#session;
    if (message.stopReason === "error" || message.stopReason === "length")
      this.#stopWatchingRun ??= pi.on("agent_before_settle", (event, later) => this.#recover(event, later));
    else if (message.stopReason === "toolUse") this.#recoveries = 0;
    const trigger = message.stopReason === "stop" ? "runEnd" : message.role === "toolResult" && "midRun";
    if (!trigger || this.#stopWatchingTurn || !this.#isDue(trigger, ctx, message)) return;
    this.#watchTurn();
  }

  async #onSlowTool(ctx: ExtensionContext, isRunning: () => boolean): Promise<void> {
    // The other routes would take the server, or minutes.
    if (this.#session.runtime.config.compaction.route !== "local" || !this.#isDue("slowTool", ctx)) return;
    const compaction = await this.#compact("slowTool", ctx);
    if (!compaction || !isRunning() || compaction.firstKeptEntryId === KEEPS_NOTHING) return;
    this.#readAhead = compaction;
    this.#watchTurn();
    this.#session.events.emit("readAhead", compaction);
  }

  #watchTurn(): void {
    this.#stopWatchingTurn ??= this.#session.pi.on("turn_end", (event, later) => {
      this.#stopWatchingTurn?.();
      this.#stopWatchingTurn = undefined;
      const goesOn = event.toolResults.length > 0 || event.context.pendingMessages.length > 0;
      return this.#atBoundary(goesOn ? "midRun" : "runEnd", event, later);
    });
  }

  async #atBoundary(
    trigger: Trigger,
    { entries }: BoundaryState,
    ctx: ExtensionContext,
  ): Promise<BoundaryResult | undefined> {
    const session = this.#session;
    const ahead = this.#readAhead;
    this.#readAhead = undefined;
    if (entries.some(({ type }) => type === "compaction")) return undefined;
    session.limitOutput(ctx);
    const environment = session.environment(ctx);
    // The server may have let go of the longer prompt, so the switch is made even if the tool was stopped.
    if (ahead && environment && session.current(ctx).fitsAfter(ahead, environment))
      return { entries: [...entries, { type: "compaction", ...ahead } as SessionBoundaryDraft] };
    if (ctx.signal?.aborted || !this.#isDue(trigger, ctx)) return undefined;
    const compaction = await this.#compact(trigger, ctx);
    return compaction && this.#withCompaction(entries, compaction);
  }

  /** pi tries once to recover from a full window, and only if it finds something to cut. This goes on from there. */
  async #recover({ entries, context }: BoundaryState, ctx: ExtensionContext): Promise<BoundaryResult | undefined> {
    const entry = this.#lastReply(ctx);
    const reply = entry?.message as AssistantMessage | undefined;
    const isFull = reply && (isContextOverflow(reply) || isRecoverableLength(reply, ctx.model?.maxTokens ?? 0));
    if (!entry || !reply || !isFull) return undefined;
    const isWithdrawn = context.contextMessages.at(-1)?.role !== "assistant";
    const mayTry = this.#recoveries++ < TUNING.recoveries && this.#isDue("overflow", ctx);
    const compaction = mayTry ? await this.#compact("overflow", ctx) : undefined;
    const edit = (replacement: { content: AssistantMessage["content"] } | null): SessionBoundaryDraft[] => [
      ...entries,
      { type: "context_edit", targetId: entry.id, replacement },
    ];
    if (compaction) return { ...this.#withCompaction(isWithdrawn ? entries : edit(null), compaction), continue: true };
    if (reply.stopReason === "length")
      notify(
        ctx,
        "The reply was cut short because the window is full, and a compaction frees no more. Ask for less at a time, or use a larger window.",
        "warning",
      );
    // pi has withdrawn the failed reply, and would stop without a word.
    return isWithdrawn ? { entries: edit({ content: reply.content }) } : undefined;
  }

  async #onHostCompaction(
    event: SessionBeforeCompactEvent,
    ctx: ExtensionContext,
  ): Promise<SessionBeforeCompactResult | undefined> {
    const { reason, customInstructions: instructions, signal, preparation } = event;
    if (!this.#session.runtime.config.compaction.enabled || !ctx.model?.contextWindow) return undefined;
    const { trigger, incomingTokens } = this.#requested ?? {
      trigger: reason === "threshold" ? "host" : reason,
      incomingTokens: 0,
    };
    // pi's own reserve may be larger than a small window, and would then fire at every turn.
    const isWanted = trigger !== "host" || this.#isDue(trigger, ctx);
    const compaction = isWanted && (await this.#compact(trigger, ctx, { instructions, signal, incomingTokens }));
    return compaction
      ? { compaction: { ...compaction, tokensBefore: preparation.tokensBefore } as CompactionResult }
      : { cancel: true };
  }

  /** Between runs only pi can start a compaction, and it reports an error unless there is more than it would keep. */
  async #betweenRuns(trigger: Trigger, ctx: ExtensionContext, incoming?: Message): Promise<void> {
    if (
      !ctx.isIdle() ||
      !this.#isDue(trigger, ctx, incoming) ||
      ctx.sessionManager.getLeafEntry()?.type === "compaction"
    )
      return;
    const { pi, conversation } = this.#session;
    const settings = pi.getSettings().compaction;
    const override = settings?.modelOverrides?.[`${ctx.model?.provider}/${ctx.model?.id}`];
    const keeps = override?.keepRecentTokens ?? settings?.keepRecentTokens ?? PI_DEFAULTS.keepRecentTokens;
    const chars = sum(conversation.history.live.map(({ message }) => charsOf(message)));
    if (chars / PI_DEFAULTS.charsPerToken <= keeps * 1.2) return;
    this.#requested = { trigger, incomingTokens: incoming ? conversation.meter.ofMessage(incoming) : 0 };
    await new Promise((done) => ctx.compact({ onComplete: done, onError: done }));
    this.#requested = undefined;
  }

  #onSettled(ctx: ExtensionContext): void {
    const session = this.#session;
    this.#recoveries = 0;
    this.#readAhead = undefined;
    this.#stopWatchingRun?.();
    this.#stopWatchingRun = undefined;
    const environment = session.environment(ctx);
    if (!ctx.model || !environment) return;
    const cuts = this.#session.compactsByItself ? session.current(ctx).abandonedCuts(environment) : {};
    if (Object.keys(cuts).length > 0) {
      session.cut(cuts);
      notify(
        ctx,
        "The output that you stopped was cut to its start and end, so that earlier work stays. recall has all of it.",
      );
    }
    const policy = idlePolicy(environment.settings, ctx.model, Boolean(environment.speeds));
    this.#idle.start(policy, () => void this.#betweenRuns(policy.trigger, ctx));
  }

  async #onInput(message: Message, ctx: ExtensionContext): Promise<void> {
    const waiting = this.#idle.stop();
    if (waiting) await this.#betweenRuns(waiting, ctx, message);
    await this.#betweenRuns("input", ctx, message);
  }
}
