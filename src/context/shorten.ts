import { type Block, blocksOf, charsOf, clip, IMAGE_CHARS, imagesOf, type Message, sum } from "./messages.ts";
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
    if (block.text) return { ...block, text: change(block.text) };
    // A hosted provider refuses signed thinking that has been changed.
    if (block.thinking && (block.thinkingSignature?.length ?? 0) < 40)
      return { ...block, thinking: change(block.thinking) };
    return block.arguments ? { ...block, arguments: mapStrings(block.arguments, change) } : block;
  });
  return { ...message, content };
}

/** Keeps the first `most` images, and puts a pointer in place of the rest. */
function withImages<M extends Message>(message: M, most: number, id: string, recallTool: string | undefined): M {
  const images = imagesOf(message);
  if (images.length <= most) return message;
  const pointer = recallTool ? `; ${recallTool} with {"id": "${id}#${most + 1}"} shows them` : "";
  const note = { type: "text", text: `[${images.length - most} more image(s) left out to fit the context${pointer}]` };
  return { ...message, content: [...blocksOf(message).filter((block) => images.indexOf(block) < most), note] };
}

/** The message in about `chars` characters, with a pointer to the whole at each cut. Text and images each get half, if they need it. */
export function shorten<M extends Message>(message: M, chars: number, id: string, recallTool: string | undefined): M {
  const lengths: number[] = [];
  mapTexts(message, (text) => {
    lengths.push(text.length);
    return text;
  });
  const images = imagesOf(message).length;
  const frame = charsOf(message) - sum(lengths) - images * IMAGE_CHARS;
  const forImages = chars - frame - Math.min(sum(lengths), chars / 2);
  const fitting = Math.min(images, Math.max(chars > IMAGE_CHARS * 1.2 ? 1 : 0, Math.floor(forImages / IMAGE_CHARS)));
  const gap = `\n[… cut to fit the context${recallTool ? `; ${recallTool} with {"id": "${id}"} has all of it` : ""} …]\n`;
  const cap = Math.max(gap.length + 60, fairShare(lengths, chars - frame - fitting * IMAGE_CHARS));
  return withImages(
    mapTexts(message, (text) => clip(text, cap, gap)),
    fitting,
    id,
    recallTool,
  );
}

/** What the message takes once it is cut to `chars`. */
export function sizeWhenCut(message: Message, chars: number, meter: TokenMeter): number {
  return meter.ofMessage(shorten(message, chars, "00000000", "recall"));
}

/** The characters to cut the message to, for it to take at most `tokens`. Its ends may be denser than its middle. */
export function charsFor(message: Message, tokens: number, meter: TokenMeter): number {
  let chars = charsOf(message);
  let size = meter.ofMessage(message);
  for (let tries = 0; tries < 4 && size > tokens; tries++) {
    chars = Math.floor((0.98 * chars * tokens) / size);
    size = sizeWhenCut(message, chars, meter);
  }
  return Math.max(1, chars);
}
