import type { Budget } from "../../config/budget.ts";
import { charsOf, type Item, sum } from "../../digest/messages.ts";
import type { Size } from "./measure.ts";
import { fairShare, shorten } from "./shorten.ts";

/** The model always keeps 12% of its window; the rest is a margin for the estimate. */
const LEAST_SHARE = 0.126;
/** What a local model reads in about six seconds, and in about four: the most kept after a run, and inside one. */
const [AFTER_RUN_TOKENS, MID_RUN_TOKENS] = [11_000, 6000];
const SUMMARY_SHARE = 0.55;
const SMALLEST_SUMMARY_CHARS = 1200;
const LARGEST_SUMMARY_CHARS = 48_000;
/** A message cut shorter than this says less than the digest does. */
const SMALLEST_PIECE_CHARS = 300;

export interface Occasion {
  budget: Budget;
  size: Size;
  /** The model is slow to read, so what is kept costs time. */
  isLocal: boolean;
  /** The user is waiting for this read: no warm-up can hide it. */
  isMidRun: boolean;
  /** A message that is about to be added. */
  incomingChars?: number;
  /** What the system text and tools will gain with this compaction. */
  growthChars?(): number;
}

export interface Plan {
  /** The index of the first live item that stays. */
  keepFrom: number;
  /** The characters that each over-long kept item is cut to, by id. */
  shortened: Record<string, number>;
  keptChars: number;
  /** What the summary should take, and what it may take at most. */
  summaryChars: number;
  summaryLimit: number;
}

/** The characters of conversation to aim for. */
function aimOf({ budget, size, isLocal, isMidRun, growthChars }: Occasion): number {
  const fixed = (size.fixedChars + (growthChars?.() ?? 0)) / size.charsPerToken;
  const affordable = budget.targetIsChosen || !isLocal ? Infinity : isMidRun ? MID_RUN_TOKENS : AFTER_RUN_TOKENS;
  // The conversation alone gets the least share where that is cheap to read. In a large window the whole prompt does.
  const least = budget.window * LEAST_SHARE;
  const floor = Math.max(least - fixed, Math.min(least, AFTER_RUN_TOKENS), 1000);
  return Math.min(
    Math.max(Math.min(budget.target - fixed, affordable), floor) * size.charsPerToken,
    size.conversationChars * 0.6,
  );
}

/** Decides what stays word for word, never parting a result from its call. `needed` caps the summary's share. */
export function planCut(live: Item[], occasion: Occasion, needed = LARGEST_SUMMARY_CHARS): Plan {
  const { budget, size, incomingChars = 0 } = occasion;
  const sizes = live.map(({ message }) => charsOf(message));
  const room = Math.max(
    2 * SMALLEST_SUMMARY_CHARS,
    budget.limit * 0.95 * Math.min(size.charsPerToken, 3.6) - size.fixedChars - incomingChars,
  );
  const aim = Math.min(aimOf(occasion), room * 0.7);
  const summaryShare = Math.max(SMALLEST_SUMMARY_CHARS, Math.min(aim * SUMMARY_SHARE, needed));
  /** A span fitted into `chars` as far as it can be: what it then takes, and its cuts. */
  const squeeze = (from: number, to: number, chars: number): { size: number; cuts: Plan["shortened"] } => {
    const cap = Math.max(SMALLEST_PIECE_CHARS, fairShare(sizes.slice(from, to), chars));
    const cuts: Plan["shortened"] = {};
    const taken = live.slice(from, to).map(({ id = "", message }, offset) => {
      const whole = sizes[from + offset] ?? 0;
      if (whole <= cap) return whole;
      cuts[id] = cap;
      return charsOf(shorten(message, cap, id));
    });
    return { size: sum(taken), cuts };
  };
  const startOfGroup = (end: number): number =>
    Math.max(
      0,
      live.findLastIndex(({ message }, index) => index < end && message.role !== "toolResult"),
    );

  // What follows the last reply has not been read yet. It stays whole if it can fit at all, and costs no extra time.
  let keepFrom = live.findLastIndex(({ message }) => message.role === "assistant") + 1;
  const reply = squeeze(Math.max(0, keepFrom - 1), keepFrom, room / 10);
  const unreadRoom = room - Math.min(summaryShare, room / 4) - reply.size;
  const fitUnread = (): ReturnType<typeof squeeze> =>
    squeeze(keepFrom, live.length, unreadRoom * (sum(sizes.slice(keepFrom)) <= unreadRoom ? 1 : 0.6));
  // A batch of calls too large to keep even in pieces goes to the digest whole.
  const isTooLarge = fitUnread().size > unreadRoom;
  while (isTooLarge && live[keepFrom]?.message.role === "toolResult") keepFrom++;
  const { size: unread, cuts: shortened } = fitUnread();

  const total = Math.min(room - unread, Math.max(summaryShare, aim - unread));
  let left = total - summaryShare;
  for (let isLatest = true; keepFrom > 0 && !isTooLarge; isLatest = false) {
    const start = startOfGroup(keepFrom);
    const group = squeeze(start, keepFrom, isLatest ? Math.max(left, Math.min(room / 10, 4000)) : left);
    if (!isLatest && group.size > left + SMALLEST_PIECE_CHARS / 10) break;
    Object.assign(shortened, group.cuts);
    [left, keepFrom] = [left - group.size, start];
  }

  const keptChars = unread + total - summaryShare - left;
  const summaryLimit = Math.max(SMALLEST_SUMMARY_CHARS, room - keptChars);
  return {
    keepFrom,
    shortened,
    keptChars,
    summaryLimit,
    summaryChars: Math.floor(Math.min(summaryShare + Math.max(0, left), summaryLimit, LARGEST_SUMMARY_CHARS)),
  };
}
