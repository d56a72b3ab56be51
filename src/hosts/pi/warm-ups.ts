import { type Context, getCurrentTools } from "@earendil-works/pi-ai";
import type { Compaction } from "../../context/projection.ts";
import { firstChange } from "../../context/server-cache.ts";
import { TUNING } from "../../context/tuning.ts";
import type { Usage } from "../../server/wire.ts";
import { notify } from "../notify.ts";
import { PROVIDER } from "../runtime.ts";
import { fingerprint } from "./prefix-memory.ts";
import type { Exchange, PiSession } from "./session.ts";

/** Has the server read the next prompt while the user reads or types. */
export class WarmUps {
  readonly #session: PiSession;
  #timer: NodeJS.Timeout | undefined;
  #inFlight: { stop: AbortController; exchange?: Exchange } | undefined;
  /** The prompt tokens of a warm-up that no real turn has used yet. */
  #unprovenTokens = 0;
  #misses = 0;
  /** One was asked for while a run went on. */
  #isDue = false;
  /** pi's tools at the last request. */
  #sentTools: string | undefined;

  constructor(session: PiSession) {
    this.#session = session;
  }

  register(): void {
    const { pi, events, conversation, server } = this.#session;
    const schedule = (): void => this.#schedule();
    pi.on("resources_discover", schedule);
    pi.on("session_tree", schedule);
    pi.on("model_select", schedule);
    events.on("ready", schedule).on("compacted", schedule).on("cut", schedule);
    events.on("readAhead", (compaction) => this.#readAhead(compaction));
    // An MCP server connects, or a mode is switched. What a note cannot cover is then read ahead.
    events.on("retooled", () => void setTimeout(() => this.#followTools(), TUNING.warmUpDelayMs).unref());
    pi.on("agent_settled", () => void ((this.#isDue || conversation.cache.mayRewriteRun(server.can)) && schedule()));
    pi.on("session_shutdown", () => this.#cancel());
    pi.on("thinking_level_select", (_event, ctx) => {
      this.#unprovenTokens = 0;
      // With a conversation in the cache, the user may still want to switch back at no cost.
      if (this.#session.current(ctx).history.items.length === 0) schedule();
    });
    const yieldToTurn = (): void => void (this.#inFlight?.exchange || this.#cancel());
    pi.on("input", yieldToTurn);
    pi.on("before_agent_start", yieldToTurn);
    events.on("sent", (exchange) => this.#onSent(exchange));
    events.on("frame", (exchange, { usage }) => usage && this.#onUsage(exchange, usage));
    events.on("ended", (exchange) => {
      if (this.#inFlight?.exchange === exchange) this.#inFlight = undefined;
    });
  }

  #cancel(): void {
    clearTimeout(this.#timer);
    this.#inFlight?.stop.abort();
    this.#inFlight = undefined;
  }

  #schedule(): void {
    this.#isDue = true;
    this.#cancel();
    const mode = this.#session.ctx?.mode;
    if (mode === "tui" || mode === "rpc") this.#timer = setTimeout(() => this.#send(), TUNING.warmUpDelayMs);
  }

  #followTools(): void {
    const { ctx, prompt } = this.#session;
    if (this.#sentTools && ctx?.isIdle() && fingerprint(prompt.next(ctx).tools ?? []) !== this.#sentTools)
      this.#schedule();
  }

  #send(): void {
    const { ctx, prompt } = this.#session;
    if (!ctx?.isIdle() || ctx.model?.provider !== PROVIDER || this.#misses >= TUNING.missesToStop) return;
    this.#isDue = false;
    this.#post(prompt.next(ctx));
  }

  #readAhead(compaction: Compaction): void {
    const { ctx, prompt } = this.#session;
    this.#cancel();
    if (ctx) this.#post(prompt.after(compaction, ctx), true);
  }

  #post(context: Context, isMidRun = false): void {
    const { ctx, pi } = this.#session;
    if (!ctx?.model) return;
    this.#sentTools = fingerprint(context.tools ?? []);
    this.#inFlight = { stop: new AbortController() };
    const level = pi.getThinkingLevel();
    const options = {
      maxTokens: 1,
      signal: this.#inFlight.stop.signal,
      metadata: { strataKind: "warm", isMidRun },
      ...(level !== "off" && { reasoning: level }),
    };
    // A failed warm-up costs nothing, and the next real turn reports the fault.
    void ctx.modelRegistry.streamSimple(ctx.model, context, options).result();
  }

  #onSent(exchange: Exchange): void {
    if (exchange.kind === "warm" && this.#inFlight) this.#inFlight.exchange = exchange;
    if (exchange.kind !== "main") return;
    this.#isDue = false;
    this.#sentTools = fingerprint(getCurrentTools(exchange.context.messages));
    // A warm-up that the turn extends is doing the turn's own reading, and stopping it would only add a restart.
    const warming = this.#inFlight?.exchange;
    if (!warming || firstChange(warming.request, exchange.request, this.#session.server.can)) this.#cancel();
  }

  #onUsage({ kind }: Exchange, usage: Usage): void {
    const { ctx } = this.#session;
    if (kind === "warm") this.#unprovenTokens = usage.prompt_tokens;
    if (kind === "warm" && ctx?.isIdle()) this.#session.current(ctx).noteCount(usage.prompt_tokens);
    if (kind !== "main" || this.#unprovenTokens === 0) return;
    const hasPaid = (usage.prompt_tokens_details?.cached_tokens ?? 0) >= this.#unprovenTokens * TUNING.warmUpPaidShare;
    this.#misses = hasPaid ? 0 : this.#misses + 1;
    this.#unprovenTokens = 0;
    if (this.#misses === TUNING.missesToStop && ctx)
      notify(ctx, "Warm-ups are off for this session: Strata's cache did not cover the turns that followed them.");
  }
}
