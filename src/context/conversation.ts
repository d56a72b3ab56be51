import type { Settings } from "../config/merge.ts";
import { readSeconds, type Speeds } from "../server/speed.ts";
import type { ChatRequest } from "../server/wire.ts";
import { type Budget, budgetFor } from "./budget.ts";
import { type CompactionJob, compact } from "./compaction.ts";
import { actionsIn } from "./digest/actions.ts";
import { digest } from "./digest/digest.ts";
import type { Workspace } from "./digest/file-views.ts";
import { type Cuts, type Entry, History } from "./history.ts";
import { type Message, proseOf, sum } from "./messages.ts";
import { estimateMessage, TokenMeter } from "./meter.ts";
import { kindOf } from "./output-kinds.ts";
import { type Compaction, Projection } from "./projection.ts";
import { passagesOn, RECALL_TOOL } from "./recall.ts";
import type { RequestKind } from "./request.ts";
import { ServerCache } from "./server-cache.ts";
import { charsFor } from "./shorten.ts";
import { holdSteady } from "./steady-prompt.ts";
import { isDue, type PromptSize, type Trigger } from "./triggers.ts";
import { TUNING } from "./tuning.ts";

/** What a host knows of the model and the prompt's fixed part. */
export interface Environment {
  settings: Settings;
  modelId: string;
  window: number;
  /** The estimate of the system text and the declared tools. */
  prefixTokens: number;
  /** Of a server on which reading takes time. */
  speeds?: Speeds | undefined;
  workspace?: Workspace | undefined;
}

export type CompactOptions = Pick<CompactionJob, "summarizers" | "warn" | "instructions" | "signal" | "incomingTokens">;

/** One conversation: the prompt as it will be sent, its size, what the server holds of it, and the decisions on it. */
export class Conversation {
  readonly meter = new TokenMeter();
  readonly cache = new ServerCache();
  history = new History([]);
  /** The name of the model's tool for finding what was left out. Undefined when it has none. */
  recallTool: string | undefined = RECALL_TOOL;
  /** A count that no reply carries, from a warm-up or a refusal, and the state of the history that it is of. */
  #count:
    | { tokens: number; history: History; items: number; compactionId: string | undefined; countsFrom: number }
    | undefined;

  /** Catches up with the session. Everything below speaks of the branch as last given here. */
  sync(branch: Entry[]): this {
    this.history = this.history.following(branch);
    return this;
  }

  projection(considered?: Compaction): Projection {
    return new Projection(this.history, this.recallTool, considered);
  }

  /** `request` with the head that the server holds, and a note of what has changed. Only a turn, or a new head, is remembered. */
  steadied(request: ChatRequest, kind: RequestKind, window: number, speeds: Speeds): ChatRequest {
    const { cache, meter, history } = this;
    const held = holdSteady(request, cache.steady, {
      tells: kind === "main",
      mostNoteChars: window * TUNING.noteCharsPerWindowToken,
      isCheap: () => readSeconds(meter.ofRequest(request, undefined), speeds) < TUNING.cheapRereadSeconds,
      isAdded: (text) =>
        !history.items.findLast(({ message }) =>
          message.role === "user" ? proseOf(message) === text : message.command && text.includes(message.command),
        ),
    });
    if (kind !== "continuation") cache.steady = held.steady;
    return held.request;
  }

  /** The server has counted the prompt as it stands. */
  noteCount(tokens: number): void {
    const { history } = this;
    const { compactionId, countsFrom } = history;
    this.#count = { tokens, history, items: history.items.length, compactionId, countsFrom };
  }

  /** The server's latest count that still holds, and the number of items that it covers. */
  #latestCount(): { tokens: number; items: number } | undefined {
    const { items, liveFrom, countsFrom, compactionId } = this.history;
    const noted = this.#count;
    const holds =
      noted?.history === this.history && noted.compactionId === compactionId && noted.countsFrom === countsFrom;
    for (let at = items.length - 1; at >= Math.max(liveFrom, countsFrom, holds ? noted.items : 0); at--) {
      // A tool's result may carry usage too, of a subagent's conversation.
      const { role, usage } = items[at]?.message ?? {};
      if (role === "assistant" && usage?.totalTokens) return { tokens: usage.totalTokens, items: at + 1 };
    }
    return holds ? noted : undefined;
  }

  /** The size of the next request, or of the one after `considered`. It starts from the server's own count where it can. */
  measure(prefixTokens: number, considered?: Compaction): PromptSize {
    const { meter } = this;
    const sizes = this.projection(considered).messages().map(estimateMessage);
    const counted = considered ? undefined : this.#latestCount();
    if (!counted) return { tokens: meter.corrected(prefixTokens + sum(sizes)), fixed: meter.corrected(prefixTokens) };
    const uncounted = sum(sizes.slice(sizes.length - (this.history.items.length - counted.items)));
    meter.learn(counted.tokens, prefixTokens + sum(sizes) - uncounted);
    return { tokens: counted.tokens + meter.corrected(uncounted), fixed: meter.corrected(prefixTokens) };
  }

  assess({ settings, window, prefixTokens }: Environment): { size: PromptSize; budget: Budget } {
    const size = this.measure(prefixTokens);
    return { size, budget: budgetFor(settings, window, size.fixed) };
  }

  fitsAfter(considered: Compaction, environment: Environment): boolean {
    return this.measure(environment.prefixTokens, considered).tokens <= this.assess(environment).budget.limit;
  }

  /** `pending` is a message that the session does not hold yet. Other extensions may still change it in place. */
  isDue(trigger: Trigger, environment: Environment, pending?: Message): boolean {
    const { size, budget } = this.assess(environment);
    const { items } = this.history;
    const runMessages = items.length - 1 - items.findLastIndex(({ message }) => message.role === "user");
    const counted = pending?.role === "assistant" ? pending.usage?.totalTokens : 0;
    return isDue(
      trigger,
      counted || size.tokens + (pending ? this.meter.ofMessage({ ...pending }) : 0),
      budget,
      runMessages,
    );
  }

  /** Changes nothing: the host stores the result. Undefined when a compaction would gain too little. */
  compact(trigger: Trigger, environment: Environment, options: CompactOptions): Promise<Compaction | undefined> {
    const { settings, modelId, speeds, workspace } = environment;
    const { history, meter, recallTool } = this;
    const config = settings.config.compaction;
    return compact({
      ...options,
      ...this.assess(environment),
      trigger,
      history,
      meter,
      recallTool,
      config,
      modelId,
      speeds,
      workspace,
    });
  }

  /** A summary of messages that the conversation is about to leave behind on another branch. */
  branchSummary(entries: Entry[], { window }: Environment, instructions: string | undefined): string {
    const { items } = new History(entries);
    const tokens = window * TUNING.branchSummaryShare;
    const focus = instructions ? passagesOn(items, instructions, 6) : [];
    const size = (text: string): number => this.meter.ofText(text);
    // recall sees only the current branch, so there is nothing to point to.
    return digest({
      items,
      kept: [],
      window,
      tokens: tokens / 2,
      limit: tokens,
      size,
      focus,
      isRunOver: true,
      isOtherBranch: true,
      recallTool: undefined,
    }).text;
  }

  /** Sizes for the long results that the model has yet to read. Once stored they never change, and nor does the prompt. */
  outputLimits({ settings, window }: Environment): Cuts {
    const { items, unreadFrom, limits } = this.history;
    const { enabled, limitOutput } = settings.config.compaction;
    if (!enabled || !limitOutput || !this.recallTool) return {};
    const { share, least, most, slack, askedShare } = TUNING.outputLimit;
    const room = { output: Math.min(most, Math.max(least, window * share)), asked: window * askedShare };
    return Object.fromEntries(
      actionsIn(items.slice(Math.max(0, unreadFrom - 1))).flatMap((action) => {
        if (action.result?.message.role !== "toolResult" || action.result.id in limits) return [];
        const { id, message } = action.result;
        const text = proseOf(message);
        if (text.length < least) return [];
        const [tokens, allowed] = [this.meter.ofText(text), room[kindOf(action)]];
        return tokens > allowed * slack ? [[id, Math.floor((text.length * allowed) / tokens)]] : [];
      }),
    );
  }

  /** The user stopped the reading of these results. If they crowd the window, they make way, and not the work before them. */
  abandonedCuts(environment: Environment): Cuts {
    const { items, unreadFrom, stoppedAt } = this.history;
    const projection = this.projection();
    const large = items
      .slice(unreadFrom, stoppedAt)
      .filter(
        (item) =>
          item.message.role === "toolResult" &&
          this.meter.ofMessage(projection.show(item)) > 4 * TUNING.abandonedTokens,
      );
    if (large.length === 0) return {};
    const { size, budget } = this.assess(environment);
    if (size.tokens < budget.threshold * TUNING.abandonedShareOfThreshold) return {};
    return Object.fromEntries(
      large.map(({ id, message }) => [id, charsFor(message, TUNING.abandonedTokens, this.meter)]),
    );
  }
}
