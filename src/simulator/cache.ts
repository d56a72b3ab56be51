import type { RenderedPrompt } from "./render.ts";
import { CHARS_PER_TOKEN, type TokenCounter } from "./tokens.ts";

const ROOT_TOKENS = 2048;
const PERIOD_CHARS = Math.floor(16_384 * CHARS_PER_TOKEN);
const CHAIN_LENGTH = 6;
const PARKING_SLOTS = 4;

interface Checkpoint {
  text: string;
  usedAt: number;
  pinned?: boolean;
}

interface Conversation {
  live?: string | undefined;
  chain: Checkpoint[];
  session?: string | undefined;
}

export interface Visit {
  prompt: RenderedPrompt;
  oneShot: boolean;
  pinAt?: number | undefined;
  session?: string | undefined;
  drop: string[];
}

function commonLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Strata's model is recurrent, so a request resumes only from a saved state. llama.cpp reuses any common start. */
export class PromptCache {
  #current: Conversation = { chain: [] };
  #parked: Conversation[] = [];
  #clock = 0;
  readonly #parking: boolean;
  readonly #anyPrefix: boolean;
  readonly #count: TokenCounter;
  /** What the last request had to park. */
  parkedText = "";

  constructor({ parking, anyPrefix, count }: { parking: boolean; anyPrefix: boolean; count: TokenCounter }) {
    this.#count = count;
    this.#parking = parking;
    this.#anyPrefix = anyPrefix;
  }

  /** Moves to the longest saved state that the prompt extends, and returns its length in characters. */
  resume({ prompt, pinAt, session, drop }: Visit): number {
    const fits = (state: string): boolean => state.length < prompt.text.length && prompt.text.startsWith(state);
    const reach = ({ live = "", chain }: Conversation): number =>
      this.#anyPrefix
        ? Math.min(commonLength(live, prompt.text), prompt.text.length - 1)
        : Math.max(0, ...[live, ...chain.map(({ text }) => text)].filter(fits).map((state) => state.length));
    const left = this.#current;
    const best = this.#parked.reduce((a, b) => (reach(b) > reach(a) ? b : a), left);
    const length = reach(best);

    const isKept = (conversation: Conversation): boolean => !drop.includes(conversation.session ?? "");
    // A sibling borrows the start of a parked conversation, but takes one that holds a pin whole.
    const isTaken = length >= (best.chain.at(-1)?.text.length ?? 0) || best.chain.some(({ pinned }) => pinned);
    this.parkedText = "";
    if (isTaken) this.#parked = this.#parked.filter((other) => other !== best);
    const continues = best === left && length === left.live?.length;
    if (this.#parking && left.live && !continues && length !== pinAt && isKept(left)) {
      this.parkedText = left.live;
      const isOlderCopy = (other: Conversation): boolean =>
        left.live?.startsWith(other.chain.at(-1)?.text ?? "") ?? false;
      this.#parked = [...this.#parked.filter((other) => !isOlderCopy(other)), left];
    }
    this.#parked = [...this.#parked.filter((other) => !isKept(other)), ...this.#parked.filter(isKept)].slice(
      -PARKING_SLOTS,
    );

    const chain = best.chain
      .filter(({ text }) => fits(text))
      .map((point) => ({ ...point, usedAt: point.text.length === length ? ++this.#clock : point.usedAt }));
    this.#current = { chain, session };
    return length;
  }

  /** Leaves the checkpoints of a read from `from`. `live` is all that was read and written, which a cancel cuts short. */
  leave({ prompt, oneShot, pinAt }: Visit, from: number, live: string): void {
    const { chain } = this.#current;
    const add = (length: number, pinned = false): void => {
      if (length > live.length || length < from || length === 0) return;
      if (pinned) for (const point of chain) point.pinned = false;
      const existing = chain.find(({ text }) => text.length === length);
      if (existing) existing.pinned ||= pinned;
      else chain.push({ text: prompt.text.slice(0, length), usedAt: ++this.#clock, pinned });
    };
    if (from === 0 && this.#count(prompt.text.slice(0, prompt.systemEnd)) >= ROOT_TOKENS) add(prompt.systemEnd);
    if (!oneShot) {
      if (pinAt) add(pinAt, true);
      for (let at = from + PERIOD_CHARS; at < prompt.turnEnd; at += PERIOD_CHARS) add(at);
      add(prompt.turnEnd);
      this.#current.live = live;
    }
    chain.sort((a, b) => a.text.length - b.text.length);
    while (chain.length > CHAIN_LENGTH) {
      const oldest = chain
        .slice(1)
        .filter(({ pinned }) => !pinned)
        .reduce((a, b) => (b.usedAt < a.usedAt ? b : a));
      chain.splice(chain.indexOf(oldest), 1);
    }
  }
}
