import { count, oneLine, seconds } from "../terminal/text.ts";
import type { Budget } from "./budget.ts";
import { actionsIn } from "./digest/actions.ts";
import { fullTextOf, type Item, sum } from "./messages.ts";
import { speakerOf } from "./recall.ts";

/** Draws what fills the window, in lines that fit 80 columns. */

const WIDTH = 74;
const BAR_WIDTH = 36;
const LARGEST = 6;

export interface WindowState {
  budget: Budget;
  /** Tokens by part, in the prompt's order. */
  parts: Record<string, number>;
  /** The messages in the context, as they are shown, and their tokens. */
  messages: { item: Item; tokens: number }[];
  /** Undefined for a model that is not on the server. */
  server: { held: number; restSeconds: number; readSeconds: number; cached: number; sent: number } | undefined;
  isAutomatic: boolean;
  pins: string[];
}

export function largestOf({ messages }: Pick<WindowState, "messages">): WindowState["messages"] {
  return messages.toSorted((a, b) => b.tokens - a.tokens).slice(0, LARGEST);
}

/** East Asian letters and emoji take two columns. */
function within(text: string, columns: number): string {
  let used = 0;
  const fitting = [...text].filter((letter) => {
    used += (letter.codePointAt(0) ?? 0) >= 0x1100 ? 2 : 1;
    return used < columns;
  });
  return used < columns ? text : `${fitting.join("")}…`;
}

function partLines({ parts, budget: { window } }: WindowState): string[] {
  const free = Math.max(0, window - sum(Object.values(parts)));
  return Object.entries({ ...parts, Free: free }).map(([name, tokens]) => {
    const bar = (name === "Free" ? "░" : "█").repeat(Math.min(BAR_WIDTH, Math.ceil((BAR_WIDTH * tokens) / window)));
    return `  ${name.padEnd(12)}${count(tokens).padStart(9)} ${`${Math.round((100 * tokens) / window)}%`.padStart(4)}  ${bar}`.trimEnd();
  });
}

function messageLines(state: WindowState): string[] {
  const calls = new Map(actionsIn(state.messages.map(({ item }) => item)).map((action) => [action.result, action]));
  return largestOf(state).map(({ item, tokens }) => {
    const words = item.message.role === "toolResult" ? "" : `: ${oneLine(fullTextOf(item.message).slice(0, 400), 80)}`;
    return within(`  ${item.id}${count(tokens).padStart(13)}  ${speakerOf(item, calls.get(item))}${words}`, WIDTH);
  });
}

function serverLines({ server }: WindowState, used: number): string[] {
  if (!server) return [];
  const { held, restSeconds, readSeconds, cached, sent } = server;
  const rest = used - held > 64 ? `; the rest takes ${seconds(restSeconds)} to read` : "";
  const share = sent > 0 ? `, with ${Math.round((100 * cached) / sent)}% of prompts from the cache` : "";
  return [
    `The server holds ${count(Math.min(held, used))} tokens of it${rest}.`,
    `Reading has taken ${seconds(readSeconds)} since pi started${share}.`,
  ];
}

export function drawWindow(state: WindowState): string {
  const { budget, parts, pins, isAutomatic } = state;
  const used = sum(Object.values(parts));
  const more = (limit: number): string => count(Math.max(0, limit - used));
  return [
    `Context: ${count(used)} of ${count(budget.window)} tokens`,
    ...partLines(state),
    ...(state.messages.length > 0 ? ["Largest messages", ...messageLines(state)] : []),
    ...serverLines(state, used),
    isAutomatic
      ? `Compacts in ${more(budget.threshold)} more tokens when a run ends, or ${more(budget.limit)} inside one.`
      : "Automatic compaction is off.",
    ...pins.map((pin) => within(`Pinned: ${oneLine(pin)}`, WIDTH)),
  ].join("\n");
}
