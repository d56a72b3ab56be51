import type { Config, ThinkingLevel } from "../config/schema.ts";
import { effortFor } from "../config/thinking.ts";
import { OverflowError } from "../server/errors.ts";
import { type ChatRequest, RESERVED_TOKENS } from "../server/wire.ts";
import { answerRoom } from "./budget.ts";
import { TUNING } from "./tuning.ts";

/**
 * `main` is a turn of the agent loop. `warm` and `continuation` are ours, and extend the conversation. `summary` is
 * the host's own summary request, `child` a turn of a subagent that runs without this extension, and `side` another
 * extension's single call.
 */
export type RequestKind = "main" | "warm" | "continuation" | "summary" | "child" | "side";

export const extendsConversation = (kind: RequestKind): boolean => /^(?:main|warm|continuation)$/.test(kind);

type StrataConfig = Config["strata"];

/** What the session adds to the config. */
export interface SessionFields {
  id?: string | undefined;
  priority?: number | undefined;
  prefix: boolean;
  /** A compaction has made the cached conversation useless. */
  drop: boolean;
}

/** Half the window at most: pi takes a reply that stops short of this cap for an overflow. */
export function maxTokensFor(config: StrataConfig, window: number): number {
  return Math.min(config.maxTokens, Math.floor(window / 2));
}

/** The output cap that fits beside the prompt. Undefined when that is too small to hold an answer. */
export function fitCap(wanted: number, promptTokens: number, window: number): number | undefined {
  const room = window - RESERVED_TOKENS - promptTokens;
  return room < Math.min(wanted, TUNING.smallestCapTokens, answerRoom(window) / 2) ? undefined : Math.min(wanted, room);
}

/** The cap to send beside an estimated prompt. Throws for one that cannot fit; where in doubt, the server decides. */
export function capFor(wanted: number, promptTokens: number, window: number): number {
  const cap = fitCap(wanted, promptTokens, window);
  if (cap) return cap;
  if (fitCap(wanted, promptTokens * (1 - TUNING.estimateMargin), window))
    return Math.min(wanted, TUNING.smallestCapTokens);
  throw new OverflowError({ promptTokens, window });
}

/** The request with Strata's own fields. */
export function withStrataFields(
  payload: ChatRequest,
  kind: RequestKind,
  level: ThinkingLevel,
  config: StrataConfig,
  session: SessionFields,
): ChatRequest {
  const isConversation = kind === "main" || kind === "warm";
  const chosen =
    kind === "summary" && config.summaries.reasoning !== "inherit" ? config.summaries.reasoning : undefined;
  const effort = chosen ?? effortFor(config, level);
  const asked = chosen ? undefined : config.reasoningBudgetTokens[level];
  const isSummary = kind === "summary" || kind === "continuation";
  const forSummary = Math.min(TUNING.summaryThinkingTokens, Math.ceil((payload.max_completion_tokens ?? Infinity) / 4));
  const share = isSummary ? Math.min(asked || Infinity, forSummary) : asked;
  const budget = effort === "none" || kind === "warm" ? 0 : share;
  const isOneShot = kind === "summary" ? config.summaries.oneShot : kind === "side" && config.sideCalls.oneShot;
  const id = config.session && (kind !== "side" || isOneShot) ? session.id : undefined;
  return {
    ...payload,
    // pi's order depends on when each tool arrived, which differs after a resume.
    ...(payload.tools && { tools: payload.tools.toSorted((a, b) => (a.function.name < b.function.name ? -1 : 1)) }),
    reasoning_effort: effort,
    return_progress: true,
    ...(budget && { reasoning_budget_tokens: budget }),
    ...(isOneShot && { strata_checkpoint: false }),
    ...(isConversation && session.prefix && { strata_prefix: { messages: 1 } }),
    ...(session.priority !== undefined && { strata_priority: session.priority }),
    ...(id && { strata_session: id }),
    ...(id &&
      (kind === "main" || kind === "child") &&
      config.yieldTools.length > 0 && { strata_yield_tools: config.yieldTools }),
    ...(id && kind === "summary" && { strata_yield: true }),
    ...(id && isConversation && session.drop && { strata_drop: true }),
  };
}
