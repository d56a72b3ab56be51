/** The fields of pi's and OMP's messages that we read. */
export interface Message {
  role: string;
  content?: string | Block[] | null;
  timestamp?: number;
  toolCallId?: string;
  toolName?: string;
  isError?: boolean;
  details?: unknown;
  stopReason?: string;
  errorMessage?: string;
  usage?: { totalTokens?: number };
  /** A shell command that the user ran with `!`. */
  command?: string;
  output?: string;
  exitCode?: number | null | undefined;
  /** The user ran it with `!!`: it is private. */
  excludeFromContext?: boolean;
  summary?: string;
  /** What the user attached with `@` in OMP. */
  files?: { path: string; content: string }[];
}

export interface Block {
  type: string;
  text?: string;
  thinking?: string;
  id?: string;
  name?: string;
  arguments?: Record<string, unknown>;
}

/** A message with the id that `recall` takes. */
export interface Item {
  id: string;
  message: Message;
}

/** Stored cuts are in characters, by these sizes. */
export const IMAGE_CHARS = 4800;
/** A chat template's marks around a message or a call. */
const FRAME_CHARS = 60;

export function isShareable({ role, excludeFromContext }: Message): boolean {
  return role !== "system" && !excludeFromContext;
}

export function blocksOf({ content }: Message): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}

export function imagesOf(message: Message): Block[] {
  return blocksOf(message).filter((block) => block.type === "image");
}

export function callsOf(message: Message): Block[] {
  return blocksOf(message).filter((block) => block.type === "toolCall");
}

/** Argument values as plain text. JSON's escapes would glue a line break to the next word. */
export function valuesOf(value: unknown): string {
  return value && typeof value === "object" ? Object.values(value).map(valuesOf).join("\n") : String(value ?? "");
}

/** What a message says, without its thinking or calls. */
export function proseOf(message: Message): string {
  if (message.files) return message.files.map(({ path, content }) => `${path}\n${content}`).join("\n");
  if (message.role === "bashExecution") return `$ ${message.command}\n${message.output ?? ""}`;
  return (
    message.summary ??
    blocksOf(message)
      .flatMap((block) => (block.type === "image" ? "[image]" : (block.text ?? [])))
      .join("\n")
  );
}

export function fullTextOf(message: Message): string {
  const thinking = blocksOf(message).flatMap((block) => (block.thinking ? `(thinking) ${block.thinking}` : []));
  const calls = callsOf(message).map((call) => {
    const lines = Object.entries(call.arguments ?? {}).map(([name, value]) => `${name}: ${valuesOf(value)}`);
    return [`(call to ${call.name})`, ...lines].join("\n");
  });
  return [...thinking, proseOf(message), ...calls].filter(Boolean).join("\n");
}

/** About how many characters the message takes in a prompt. */
export function charsOf(message: Message): number {
  if (!isShareable(message)) return 0;
  const images = imagesOf(message).length;
  const marks = callsOf(message).reduce(
    (sum, call) => sum + FRAME_CHARS + 22 * Object.keys(call.arguments ?? {}).length,
    FRAME_CHARS,
  );
  return fullTextOf(message).length + images * IMAGE_CHARS + marks;
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, value) => total + value, 0);
}

/** The start and the end of a text, within `limit` characters. */
export function clip(text: string, limit: number, gap = " […] "): string {
  if (text.length <= limit) return text;
  const room = Math.max(0, limit - gap.length);
  const head = Math.ceil(room * 0.7);
  return (text.slice(0, head) + gap + text.slice(text.length - (room - head))).toWellFormed();
}
