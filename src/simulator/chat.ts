import { RTX_5070, readSeconds } from "../server/speed.ts";
import { type ChatMessage, type ChatRequest, textOf } from "../server/wire.ts";
import type { Visit } from "./cache.ts";
import type { Engine } from "./engine.ts";
import { hex, type Output, outputOf, replyTo } from "./output.ts";
import { errorResponse, fitOutput, malformed } from "./refusals.ts";
import { type RenderedPrompt, render, renderAssistant } from "./render.ts";
import { firstTokens } from "./tokens.ts";

const CHUNK_TOKENS = 8192;

function deltasOf({ reasoning_content, content, tool_calls = [] }: ChatMessage): object[] {
  const halves = (text: string): string[] => {
    const middle = text.indexOf(" ", text.length / 2);
    return (middle < 0 ? [text] : [text.slice(0, middle), text.slice(middle)]).filter(Boolean);
  };
  return [
    ...halves(reasoning_content ?? "").map((part) => ({ reasoning_content: part })),
    ...halves(textOf(content)).map((part) => ({ content: part })),
    ...tool_calls.flatMap((call, index) => [
      { tool_calls: [{ index, ...call, function: { name: call.function.name, arguments: "" } }] },
      ...halves(call.function.arguments).map((part) => ({ tool_calls: [{ index, function: { arguments: part } }] })),
    ]),
  ];
}

function visitOf({ options }: Engine, request: ChatRequest, prompt: RenderedPrompt): Visit {
  const { strata_prefix: prefix, strata_drop: drop, strata_session: session } = request;
  const oneShot = request.strata_checkpoint === false;
  const pinAt =
    prefix && !oneShot && prefix.messages < request.messages.length ? prompt.ends[prefix.messages - 1] : undefined;
  if (options.flavor === "llama.cpp") return { prompt, oneShot: false, drop: [] };
  if (!options.fork) return { prompt, oneShot, pinAt, drop: [] };
  return { prompt, oneShot, pinAt, session, drop: Array.isArray(drop) ? drop : drop && session ? [session] : [] };
}

/** Reads the prompt, a chunk at a time, and returns the frame that closes the reply. */
async function serve(
  engine: Engine,
  request: ChatRequest,
  prompt: RenderedPrompt,
  output: Output,
  signal: AbortSignal,
  onChunk: (progress: object | undefined) => void,
): Promise<object> {
  const visit = visitOf(engine, request, prompt);
  const { speeds = RTX_5070 } = engine.options;
  const from = engine.cache.resume(visit);
  const total = engine.count(prompt.text);
  const cache = Math.min(total - 1, engine.count(prompt.text.slice(0, from)));
  const readMs = readSeconds(total - cache, speeds) * 1000;
  let processed = cache;
  while (processed < total && !signal.aborted) {
    const step = Math.min(CHUNK_TOKENS, total - processed);
    if (engine.options.timeScale) await Bun.sleep((engine.options.timeScale * readMs * step) / (total - cache));
    processed += step;
    const time_ms = (readMs * (processed - cache)) / (total - cache);
    onChunk(request.return_progress && total - processed > 64 ? { total, cache, processed, time_ms } : undefined);
  }

  const whole = prompt.text.slice(0, prompt.turnEnd) + renderAssistant(output.message);
  const cancelled = processed < total;
  engine.cache.leave(visit, from, cancelled ? firstTokens(prompt.text, processed, engine.count) : whole);
  const outputTokens = cancelled ? 0 : (output.cutAt ?? engine.count(whole.slice(prompt.text.length)));
  engine.options.onServed?.({
    request,
    prompt: prompt.text,
    promptTokens: total,
    cachedTokens: cache,
    outputTokens,
    parkedTokens: engine.count(engine.cache.parkedText),
    finish: cancelled ? "cancelled" : output.finish,
  });
  const timings = {
    cache_n: cache,
    prompt_n: total - cache,
    prompt_ms: readMs,
    prompt_per_second: ((total - cache) / readMs) * 1000,
    predicted_n: outputTokens,
    predicted_ms: (outputTokens / speeds.outputPerSecond) * 1000,
    predicted_per_second: speeds.outputPerSecond,
  };
  engine.lastTimings = timings;
  engine.lastRequestAt = Date.now() / 1000;
  return {
    usage: {
      prompt_tokens: total,
      completion_tokens: outputTokens,
      total_tokens: total + outputTokens,
      prompt_tokens_details: { cached_tokens: cache },
    },
    timings,
    ...(output.rejected.length > 0 && {
      strata_rejected_tool_calls: output.rejected.slice(0, 5).map((name) => ({ name, reason: "undeclared" })),
    }),
  };
}

export async function chat(engine: Engine, request: ChatRequest, signal: AbortSignal): Promise<Response> {
  const problem = malformed(engine, request);
  if (problem) return errorResponse(400, problem);
  const prompt = render(request, engine.options.template);
  const cap = fitOutput(engine, request, prompt);
  if (typeof cap === "string") return errorResponse(400, cap);
  const reply = replyTo(engine, request, cap);
  if (reply.error) return errorResponse(reply.error.status, reply.error.message, reply.error.retryAfter);
  if (engine.state === "dead" && engine.options.flavor?.endsWith("app")) return errorResponse(502, "fetch failed");
  if (engine.state !== "loaded") await engine.inTurn(() => engine.load());

  const output = outputOf(engine, request, prompt, reply, cap);
  const variant = engine.variantNamed(request.model);
  const envelope = {
    id: `chatcmpl-${hex()}`,
    created: Math.floor(Date.now() / 1000),
    model: variant ? request.model : engine.model,
  };
  const run = (onChunk: (progress: object | undefined) => void): Promise<object> =>
    engine.inTurn(async () => {
      await engine.load(variant);
      const deadline = Date.now() + (reply.holdMs ?? 0);
      while (Date.now() < deadline && !signal.aborted) await Bun.sleep(20);
      return serve(engine, request, prompt, output, signal, onChunk);
    });
  if (!request.stream) {
    const choices = [{ index: 0, message: output.message, finish_reason: output.finish }];
    return Response.json({ ...envelope, object: "chat.completion", choices, ...(await run(() => {})) });
  }

  const body = new ReadableStream<string>({
    async start(controller) {
      const write = (line: string): void => void (signal.aborted || controller.enqueue(`${line}\n\n`));
      const frame = (delta: object, extra?: object, finish_reason: string | null = null): void =>
        write(
          `data: ${JSON.stringify({ ...envelope, object: "chat.completion.chunk", choices: [{ index: 0, delta, finish_reason }], ...extra })}`,
        );
      frame({ role: "assistant", content: "" });
      if (reply.breaks === "error frame") {
        const message = "the engine stopped unexpectedly (exit code -9); the next request restarts it";
        write(`data: ${JSON.stringify({ error: { type: "server_error", message } })}`);
      } else if (!reply.breaks) {
        const closing = await run((prompt_progress) =>
          prompt_progress ? frame({}, { prompt_progress }) : write(": keep-alive"),
        );
        for (const delta of deltasOf(output.message)) frame(delta);
        if (engine.options.flavor === "llama.cpp") {
          frame({}, {}, output.finish);
          frame({}, { ...closing, choices: [] });
        } else frame({}, closing, output.finish);
      }
      if (reply.breaks !== "closed") write("data: [DONE]");
      if (!signal.aborted) controller.close();
    },
  });
  return new Response(body, { headers: { "content-type": "text/event-stream", "cache-control": "no-cache" } });
}
