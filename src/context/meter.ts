import { type ChatMessage, type ChatRequest, textOf } from "../server/wire.ts";
import { callsOf, fullTextOf, imagesOf, isShareable, type Message, sum } from "./messages.ts";
import { estimateTokens } from "./tokens.ts";
import { TUNING } from "./tuning.ts";

export interface Declaration {
  name: string;
  description?: string;
  parameters?: unknown;
}

/** A session's messages never change, so each is estimated once. */
const estimates = new WeakMap<Message, number>();

export function estimateMessage(message: Message): number {
  let tokens = estimates.get(message);
  if (tokens === undefined) {
    const calls = callsOf(message).map(
      (call) => TUNING.callTokens + TUNING.argumentTokens * Object.keys(call.arguments ?? {}).length,
    );
    const marks = TUNING.messageTokens + sum(calls) + imagesOf(message).length * TUNING.imageTokens;
    tokens = isShareable(message) ? estimateTokens(fullTextOf(message)) + marks : 0;
    estimates.set(message, tokens);
  }
  return tokens;
}

/** Templates write a declaration as JSON with a space after each separator. */
export function estimateTools(tools: Declaration[]): number {
  const lines = tools.map(({ name, description, parameters }) => JSON.stringify({ name, description, parameters }));
  return sum(lines.map((line) => estimateTokens(line.replace(/(?<=["\]}\d])([,:])(?=["[{\w])/g, "$1 "))));
}

/** The system text and the declared tools. */
export function estimatePrefix(systemPrompt: string, tools: Declaration[]): number {
  return estimateTokens(systemPrompt) + estimateTools(tools) + (tools.length > 0 ? TUNING.toolBlockTokens : 0);
}

function estimateChatMessage({ content, reasoning_content = "", tool_calls = [] }: ChatMessage): number {
  const images = Array.isArray(content) ? content.filter(({ type }) => type === "image_url").length : 0;
  const calls = tool_calls.map((call) => TUNING.callTokens + estimateTokens(call.function.arguments));
  const text = estimateTokens(textOf(content)) + estimateTokens(reasoning_content);
  return TUNING.messageTokens + text + sum(calls) + images * TUNING.imageTokens;
}

/** The one token meter of a conversation: an estimate by content, corrected by the server's own counts. */
export class TokenMeter {
  /** The server's tokens for each estimated one. */
  #correction = 1;

  learn(counted: number, estimated: number): void {
    const { least, most } = TUNING.correction;
    if (counted > 0 && estimated > 0) this.#correction = Math.min(most, Math.max(least, counted / estimated));
  }

  corrected(estimated: number): number {
    return Math.ceil(estimated * this.#correction);
  }

  ofText(text: string): number {
    return this.corrected(estimateTokens(text));
  }

  ofMessage(message: Message): number {
    return this.corrected(estimateMessage(message));
  }

  /** `known` is the server's count of an earlier request that this one extends. */
  ofRequest({ messages, tools = [] }: ChatRequest, known?: { request: ChatRequest; promptTokens: number }): number {
    const added = sum(messages.slice(known?.request.messages.length).map(estimateChatMessage));
    if (known) return known.promptTokens + this.corrected(added);
    return this.corrected(
      added +
        estimatePrefix(
          "",
          tools.map((tool) => tool.function),
        ),
    );
  }
}
