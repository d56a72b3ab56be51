import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { firstChange } from "../../context/server-cache.ts";
import { fingerprint } from "../head-memory.ts";
import type { Prompt } from "../prompt.ts";
import type { Link } from "../provider/link.ts";
import { PROVIDER } from "../run.ts";
import type { Exchange, Signals } from "../signals.ts";
import { say } from "../voice.ts";

/** Long enough for a prompt that is already on its way to arrive first, and make the warm-up needless. */
const DELAY_MS = 60;
/** The first miss may come from another extension's change that we had not seen yet. */
const MISSES_TO_STOP = 2;

/** Has the server read the next prompt while the user reads or types. */
export function registerWarmUps(
  pi: ExtensionAPI,
  link: Link,
  signals: Signals,
  prompt: Prompt,
  session: () => ExtensionContext | undefined,
): void {
  let timer: NodeJS.Timeout | undefined;
  let flight: { stop: AbortController; exchange?: Exchange } | undefined;
  /** The prompt tokens of a warm-up that no real turn has used yet. */
  let unproven = 0;
  let misses = 0;
  let isDue = false;
  /** Of the last warm-up, until a real turn follows it. */
  let warmedTools: string | undefined;

  function cancel(): void {
    clearTimeout(timer);
    flight?.stop.abort();
    flight = undefined;
  }

  function warm(): void {
    const ctx = session();
    if (!ctx?.isIdle() || ctx.model?.provider !== PROVIDER || misses >= MISSES_TO_STOP) return;
    isDue = false;
    const context = prompt.next(ctx);
    warmedTools = fingerprint(context.tools ?? []);
    flight = { stop: new AbortController() };
    const level = pi.getThinkingLevel();
    const options = {
      maxTokens: 1,
      signal: flight.stop.signal,
      metadata: { strataKind: "warm" },
      ...(level !== "off" && { reasoning: level }),
    };
    // A failed warm-up costs nothing, and the next real turn reports the fault.
    void ctx.modelRegistry.streamSimple(ctx.model, context, options).result();
  }

  function schedule(): void {
    isDue = true;
    cancel();
    const mode = session()?.mode;
    if (mode === "tui" || mode === "rpc") timer = setTimeout(warm, DELAY_MS);
  }

  pi.on("session_start", schedule);
  pi.on("session_tree", schedule);
  pi.on("model_select", schedule);
  signals.on("ready", schedule);
  signals.on("compacted", schedule);
  // An MCP server often connects just after the start.
  signals.on("retooled", () => {
    setTimeout(() => {
      const ctx = session();
      if (warmedTools && ctx?.isIdle() && fingerprint(prompt.next(ctx).tools ?? []) !== warmedTools) schedule();
    }, DELAY_MS).unref();
  });
  pi.on("agent_settled", () => void ((isDue || link.cache.mayRewriteRun(link.can)) && schedule()));
  pi.on("session_shutdown", cancel);
  pi.on("thinking_level_select", () => {
    unproven = 0;
    // With a conversation in the cache, the user may still want to switch back at no cost.
    const isEmpty = !session()
      ?.sessionManager.getBranch()
      .some(({ type }) => type === "message");
    if (isEmpty) schedule();
  });
  const yieldToTurn = (): void => void (flight?.exchange || cancel());
  pi.on("input", yieldToTurn);
  pi.on("before_agent_start", yieldToTurn);

  signals.on("sent", (exchange) => {
    if (exchange.kind === "warm" && flight) flight.exchange = exchange;
    if (exchange.kind !== "main") return;
    [isDue, warmedTools] = [false, undefined];
    // A warm-up that the turn extends is doing the turn's own reading, and stopping it would only add a restart.
    if (!flight?.exchange || firstChange(flight.exchange.request, exchange.request, link.can)) cancel();
  });
  signals.on("frame", ({ kind }, { usage }) => {
    if (usage && kind === "warm") unproven = usage.prompt_tokens;
    if (!usage || kind !== "main" || unproven === 0) return;
    misses = (usage.prompt_tokens_details?.cached_tokens ?? 0) >= unproven * 0.8 ? 0 : misses + 1;
    unproven = 0;
    const ctx = session();
    if (misses === MISSES_TO_STOP && ctx)
      say(ctx, "Warm-ups are off for this session: Strata's cache did not cover the turns that followed them.");
  });
  signals.on("ended", (exchange) => {
    if (flight?.exchange === exchange) flight = undefined;
  });
}
