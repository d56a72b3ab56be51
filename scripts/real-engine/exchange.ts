export interface ChatRequest {
  messages: { role: string; content?: unknown }[];
  tools?: unknown[];
  max_completion_tokens?: number;
  max_tokens?: number;
}

export interface Call {
  name: string;
  args: object;
}

export interface Reply {
  text?: string;
  calls?: Call[];
}

export type Kind = "turn" | "summary" | "warm-up";

export interface Frame {
  choices?: {
    index: number;
    finish_reason?: string | null;
    delta: { content?: string | null; tool_calls?: { function: { name?: string; arguments?: string } }[] };
  }[];
  prompt_progress?: { total: number; cache: number; processed: number };
  usage?: { prompt_tokens: number; completion_tokens: number; prompt_tokens_details?: { cached_tokens: number } };
}

/** One chat request, with the server's own counts. Times are `performance.now()`. */
export interface Exchange {
  kind: Kind;
  /** As the server got it. */
  request: ChatRequest;
  /** What the model wrote, with each call as `name arguments`. */
  output: string;
  error?: string;
  promptTokens: number;
  cachedTokens: number;
  readTokens: number;
  outputTokens: number;
  startedAt: number;
  firstTokenAt?: number;
  endedAt?: number;
}

export function openExchange(kind: Kind, request: ChatRequest): Exchange {
  const counts = { promptTokens: 0, cachedTokens: 0, readTokens: 0, outputTokens: 0 };
  return { kind, request, output: "", ...counts, startedAt: performance.now() };
}

/** A cancelled request gets no usage, so the counts follow the progress frames too. */
export function record(exchange: Exchange, { choices, prompt_progress: progress, usage }: Frame): void {
  if (progress) {
    exchange.promptTokens = progress.total;
    exchange.cachedTokens = progress.cache;
    exchange.readTokens = progress.processed - progress.cache;
    return;
  }
  exchange.firstTokenAt ??= performance.now();
  const delta = choices?.[0]?.delta;
  exchange.output += delta?.content ?? "";
  for (const { function: call } of delta?.tool_calls ?? [])
    exchange.output += (call.name ? `\n${call.name} ` : "") + (call.arguments ?? "");
  if (!usage) return;
  exchange.promptTokens = usage.prompt_tokens;
  exchange.cachedTokens = usage.prompt_tokens_details?.cached_tokens ?? 0;
  exchange.readTokens = exchange.promptTokens - exchange.cachedTokens;
  exchange.outputTokens = usage.completion_tokens;
}

export function scriptedFrame({ text, calls = [] }: Reply): Frame {
  const tool_calls = calls.map(({ name, args }, index) => ({
    index,
    id: `call_${crypto.randomUUID().slice(0, 8)}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  const delta = { content: text ?? null, ...(calls.length > 0 && { tool_calls }) };
  return { choices: [{ index: 0, delta, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }] };
}
