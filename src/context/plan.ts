import { type Speeds, tokensReadIn } from "../server/speed.ts";
import type { Budget } from "./budget.ts";
import type { Cuts } from "./history.ts";
import { type Item, imagesOf, sum } from "./messages.ts";
import type { TokenMeter } from "./meter.ts";
import { charsFor, fairShare, sizeWhenCut } from "./shorten.ts";
import { isWaitedFor, type PromptSize, type Trigger } from "./triggers.ts";
import { TUNING } from "./tuning.ts";

export interface Constraints {
  trigger: Trigger;
  budget: Budget;
  size: PromptSize;
  meter: TokenMeter;
  /** Of a server on which reading takes time. */
  speeds?: Speeds | undefined;
  /** What will join the prompt with this compaction: a new message, and tools that get declared. */
  incomingTokens?: number;
  /** What the user has pinned comes on top of what is worth its time. */
  pinnedTokens?: number;
}

export interface CutPlan {
  /** The index of the first live item that stays. */
  keepFrom: number;
  shortened: Cuts;
  keptTokens: number;
  /** What the summary should take, and what it may take at most. */
  summaryTokens: number;
  summaryLimit: number;
}

/** The tokens of conversation that are worth their reading time. */
function aimOf({ trigger, budget, size, speeds }: Constraints): number {
  const seconds = TUNING.keepSeconds[isWaitedFor(trigger) ? "waited" : "hidden"];
  const affordable = budget.targetIsChosen || !speeds ? Infinity : tokensReadIn(seconds, speeds);
  const least = budget.window * TUNING.leastShare - size.fixed;
  const wanted = Math.max(Math.min(budget.target - size.fixed, affordable), least, TUNING.smallestConversationTokens);
  return Math.min(wanted, (size.tokens - size.fixed) * 0.6);
}

/** The items fitted into `room` as far as they can be: what they then take, and their cuts. */
function squeeze(items: Item[], room: number, meter: TokenMeter): { tokens: number; cuts: Cuts } {
  const cap = Math.max(
    TUNING.smallestPieceTokens,
    fairShare(
      items.map(({ message }) => meter.ofMessage(message)),
      room,
    ),
  );
  const cuts: Cuts = {};
  const sizes = items.map(({ id, message }) => {
    if (meter.ofMessage(message) <= cap) return meter.ofMessage(message);
    cuts[id] = charsFor(message, cap, meter);
    return sizeWhenCut(message, cuts[id], meter);
  });
  return { tokens: sum(sizes), cuts };
}

/**
 * Decides what stays word for word, never parting a result from its call. `live` is as requests show it.
 * `summaryNeeds` is a summary's size once that is known; the latest messages then get the rest.
 */
export function planCut(live: Item[], constraints: Constraints, summaryNeeds?: number): CutPlan {
  const { budget, size, meter, incomingTokens = 0, pinnedTokens = 0 } = constraints;
  const smallest = TUNING.smallestDigestTokens;
  const room = Math.max(2 * smallest, budget.limit * TUNING.fillShareOfLimit - size.fixed - incomingTokens);
  const aim = Math.min(aimOf(constraints), room * 0.7);
  const startOfGroup = (end: number): number =>
    Math.max(
      0,
      live.findLastIndex(({ message }, index) => index < end && message.role !== "toolResult"),
    );

  // What follows the last reply has not been read yet. It stays whole if it can fit at all, and costs no extra time.
  const unreadFrom = live.findLastIndex(({ message }) => message.role === "assistant") + 1;
  let keepFrom = Math.max(0, unreadFrom - 1);
  let reply = squeeze(
    live.slice(keepFrom, unreadFrom),
    Math.min(room * TUNING.replyShare, Math.max(aim / 2, room / 8)),
    meter,
  );
  const unreadRoom = room - Math.max(smallest, Math.min(aim, room / 5)) - reply.tokens;
  const fitUnread = (from: number): ReturnType<typeof squeeze> => {
    const whole = squeeze(live.slice(from), Infinity, meter);
    // An image is of use only whole, so as many stay as fit.
    const share = live.slice(from).some(({ message }) => imagesOf(message).length > 1) ? 1 : TUNING.cutUnreadShare;
    return whole.tokens <= unreadRoom ? whole : squeeze(live.slice(from), unreadRoom * share, meter);
  };
  let unread = fitUnread(unreadFrom);
  // A batch of calls too large to keep even in pieces goes to the digest whole.
  const isTooLarge = unread.tokens > unreadRoom;
  if (isTooLarge) {
    for (keepFrom = unreadFrom; live[keepFrom]?.message.role === "toolResult"; ) keepFrom++;
    unread = fitUnread(keepFrom);
    reply = { tokens: 0, cuts: {} };
  }

  const shortened = { ...reply.cuts, ...unread.cuts };
  const ceiling = budget.targetIsChosen ? aim : room * TUNING.keptShareOfRoom;
  const total = Math.min(room - unread.tokens, aim, Math.max(aim / 2, ceiling - unread.tokens));
  let tail = reply.tokens;
  const tailRoom =
    summaryNeeds === undefined ? total * TUNING.tailShare : total - Math.max(0, summaryNeeds - pinnedTokens);
  while (keepFrom > 0 && !isTooLarge) {
    const start = startOfGroup(keepFrom);
    const group = squeeze(live.slice(start, keepFrom), tailRoom - tail, meter);
    // The digest keeps more of the user's words than a cut would.
    const cutsUser = live[start]?.message.role === "user" && Object.keys(group.cuts).length > 0;
    if (tail + group.tokens > tailRoom + TUNING.smallestPieceTokens / 10 || cutsUser) break;
    Object.assign(shortened, group.cuts);
    tail += group.tokens;
    keepFrom = start;
  }

  const keptTokens = unread.tokens + tail;
  const most = budget.targetIsChosen ? total : Math.max(total, budget.window * TUNING.mostShare - size.fixed);
  const summaryLimit = Math.max(smallest, Math.min(room - keptTokens, most - tail + pinnedTokens));
  return {
    keepFrom,
    shortened,
    keptTokens,
    summaryLimit,
    summaryTokens: Math.min(summaryLimit, Math.max(smallest, total - tail) + pinnedTokens),
  };
}
