import { charsOf, type Item, sum } from "../../digest/messages.ts";
import { CHARS_PER_TOKEN } from "../../server/speed.ts";
import type { Entry, Session } from "./session.ts";

export interface Size {
  /** Of the next request, with the system text and tools. */
  tokens: number;
  /** Of the summary and the messages. */
  conversationChars: number;
  fixedChars: number;
  charsPerToken: number;
}

/** New text may be denser than what the server has counted so far. */
const DENSE_CHARS_PER_TOKEN = 3.3;

const usageOf = ({ message }: Item): number => (message as Entry["message"])?.usage?.totalTokens ?? 0;

/** Starts from the server's own count where there is one: `refusedTokens`, or else the last reply's usage. */
export function measure(
  { items, liveFrom, newFrom, summary, stored }: Session,
  fixedChars: number,
  refusedTokens?: number,
): Size {
  const live = items.slice(liveFrom);
  const sizes = live.map(({ id, message }) => Math.min(charsOf(message), stored?.shortened[id ?? ""] ?? Infinity));
  const conversationChars = summary.length + sum(sizes);
  const at = refusedTokens
    ? live.length - 1
    : live.findLastIndex((item, index) => liveFrom + index >= newFrom && usageOf(item) > 0);
  const anchor = live[at];
  if (!anchor) {
    const charsPerToken = stored?.charsPerToken ?? CHARS_PER_TOKEN;
    return {
      tokens: Math.ceil((fixedChars + conversationChars) / charsPerToken),
      conversationChars,
      fixedChars,
      charsPerToken,
    };
  }
  const counted = refusedTokens ?? usageOf(anchor);
  const uncounted = sum(sizes.slice(at + 1));
  const charsPerToken = Math.min(6, Math.max(0.7, (fixedChars + conversationChars - uncounted) / counted));
  const tokens = counted + Math.ceil(uncounted / Math.min(charsPerToken, DENSE_CHARS_PER_TOKEN));
  return { tokens, conversationChars, fixedChars, charsPerToken };
}
