import { type Block, blocksOf, charsOf, clip, type Message, sum } from "./messages.ts";
import type { TokenMeter } from "./meter.ts";

/** The largest cap on each size that keeps their sum within `room`. Infinity when all fit whole. */
export function fairShare(sizes: number[], room: number): number {
  let left = room;
  const ascending = sizes.toSorted((a, b) => a - b);
  for (const [index, size] of ascending.entries()) {
    const share = Math.floor(left / (ascending.length - index));
    if (size > share) return Math.max(0, share);
    left -= size;
  }
  return Infinity;
}

function mapStrings<T>(value: T, change: (text: string) => string): T {
  if (typeof value === "string") return change(value) as T;
  if (Array.isArray(value)) return value.map((inner) => mapStrings(inner, change)) as T;
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, mapStrings(inner, change)])) as T;
}

function mapTexts<M extends Message>(message: M, change: (text: string) => string): M {
  if (message.role === "bashExecution") return { ...message, output: change(message.output ?? "") };
  if (message.files)
    return { ...message, files: message.files.map((file) => ({ ...file, content: change(file.content) })) };
  if (message.summary) return { ...message, summary: change(message.summary) };
  const content = blocksOf(message).map((block: Block & { thinkingSignature?: string }) => {
    if (block.type === "image") return { type: "text", text: "[image left out]" };
    if (block.text) return { ...block, text: change(block.text) };
    // A hosted provider refuses signed thinking that has been changed.
    if (block.thinking && (block.thinkingSignature?.length ?? 0) < 40)
      return { ...block, thinking: change(block.thinking) };
    return block.arguments ? { ...block, arguments: mapStrings(block.arguments, change) } : block;
  });
  return { ...message, content };
}

/** The message in about `chars` characters, with a pointer to the whole at each cut. */
export function shorten<M extends Message>(message: M, chars: number, id: string): M {
  const lengths: number[] = [];
  const textual = mapTexts(message, (text) => {
    lengths.push(text.length);
    return text;
  });
  const gap = `\n[… cut to fit the context; recall with {"id": "${id}"} has all of it …]\n`;
  const cap = Math.max(gap.length + 60, fairShare(lengths, chars - (charsOf(textual) - sum(lengths))));
  return mapTexts(textual, (text) => clip(text, cap, gap));
}

/** The characters to cut the message to, for it to take at most `tokens`. Its ends may be denser than its middle. */
export function charsFor(message: Message, tokens: number, meter: TokenMeter): number {
  let chars = charsOf(message);
  let size = meter.ofMessage(message);
  for (let tries = 0; tries < 4 && size > tokens; tries++) {
    chars = Math.floor((0.98 * chars * tokens) / size);
    size = meter.ofMessage(shorten(message, chars, "00000000"));
  }
  return Math.max(1, chars);
}
