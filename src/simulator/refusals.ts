import { type ChatRequest, RESERVED_TOKENS } from "../server/wire.ts";
import type { Engine } from "./engine.ts";
import { effortOf, type RenderedPrompt } from "./render.ts";

const TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  403: "forbidden",
  409: "model_busy",
  429: "rate_limit_error",
  502: "server_error",
  503: "server_error",
};

export function errorResponse(status: number, message: string, retryAfter?: number): Response {
  const headers: HeadersInit = retryAfter === undefined ? {} : { "retry-after": String(retryAfter) };
  return Response.json({ error: { type: TYPES[status], message } }, { status, headers });
}

/** The key and host checks. */
export function refuseAccess({ options }: Engine, request: Request, path: string): Response | undefined {
  const { headers } = request;
  if (options.apiKey) {
    const key = headers.get("x-api-key") ?? headers.get("authorization")?.replace(/^Bearer /, "");
    return key === options.apiKey || (path.endsWith("/health") && !options.flavor?.endsWith("app"))
      ? undefined
      : errorResponse(401, "missing or wrong API key");
  }
  const host = headers.get("host") ?? "";
  const name = host.replace(/:\d+$/, "");
  if (/^(localhost|[\d.]+|\[.*\])$/.test(name)) return undefined;
  return errorResponse(
    403,
    `Host '${host}' is not allowed (DNS rebinding protection). Add it to "allowed_hosts" in the config, or set an API key`,
  );
}

const isName = (value: unknown): boolean => typeof value === "string" && value.trim() !== "";
const isNames = (value: unknown): boolean => Array.isArray(value) && value.every(isName);
const FORK_FIELDS: [keyof ChatRequest, (value: unknown) => boolean, string][] = [
  ["strata_session", isName, "a non-empty string"],
  ["strata_priority", Number.isInteger, "a whole number (lower first)"],
  ["strata_yield", (value) => typeof value === "boolean", "true or false"],
  ["strata_yield_tools", isNames, "a list of tool names"],
  ["strata_drop", (value) => typeof value === "boolean" || isNames(value), "true, false or a list of session names"],
];

/** The message of the 400 that a malformed request earns. */
export function malformed({ options, model }: Engine, request: ChatRequest): string | undefined {
  const { messages, reasoning_budget_tokens: budget, strata_prefix: prefix } = request;
  if (!Array.isArray(messages) || messages.length === 0)
    return "messages must be a non-empty list: send at least one message";
  if (messages.some(({ role }) => !/^(system|developer|user|assistant|tool)$/.test(role)))
    return "Unexpected message role.";
  if (options.template === "qwen" && !messages.some(({ role }) => role === "user"))
    return "No user query found in messages.";
  const loaded = options.otherModels ? [model, ...options.otherModels] : undefined;
  if (loaded && !loaded.includes(request.model))
    return `The model "${request.model}" is not loaded. Loaded models: ${loaded.join(", ")}.`;
  if (!effortOf(request))
    return `unknown reasoning effort '${request.reasoning_effort}': use none, low, medium or high`;
  if (budget != null && !Number.isInteger(budget)) {
    return `reasoning_budget_tokens=${budget}: expected a whole number of tokens (0: no budget)`;
  }
  if (prefix && !(prefix.messages >= 1)) return "strata_prefix.messages: a whole number (1 or more)";
  const hasPicture = messages.some(
    ({ role, content }) =>
      role === "user" && Array.isArray(content) && content.some(({ type }) => type === "image_url"),
  );
  if (hasPicture && !options.vision)
    return "this server was started without the vision encoder, so it cannot read images";
  const wrong =
    options.fork && FORK_FIELDS.find(([field, isValid]) => request[field] != null && !isValid(request[field]));
  return wrong ? `${wrong[0]} must be ${wrong[2]}, not ${JSON.stringify(request[wrong[0]])}` : undefined;
}

/** The output cap after fitting, or the message of the 400 for a request that does not fit. */
export function fitOutput(
  { options, context, count }: Engine,
  request: ChatRequest,
  prompt: RenderedPrompt,
): number | string {
  const tokens = count(prompt.text);
  const room = context - RESERVED_TOKENS - tokens;
  const asked = request.max_completion_tokens ?? request.max_tokens ?? 0;
  const fit = options.fitMaxTokens ?? "on";
  if (options.flavor === "llama.cpp" && tokens >= context)
    return `request (${tokens} tokens) exceeds the available context size (${context} tokens), try increasing it`;
  if (options.flavor === "llama.cpp") return Math.min(asked || Infinity, context - tokens);
  if (fit === "on" && room >= 1 && room < 1024 && asked > room)
    return `request exceeds the context window: prompt (${tokens} tokens) leaves ${room} of the ${context}-token context`;
  if (room >= 1 && (asked <= room || fit === "on")) return asked > 0 ? Math.min(asked, room) : room;
  const sum = `prompt (${tokens} tokens) + max tokens (${asked}) exceeds the context (${context}); requests are never truncated`;
  if (fit === "old") return sum;
  return room < 1
    ? `request exceeds the context window: prompt (${tokens} tokens) leaves no room to answer in the context (${context}); requests are never truncated`
    : `request exceeds the context window: ${sum}. Send a smaller max_tokens (at most ${room} here), or add "fit_max_tokens": true to the model's config`;
}
