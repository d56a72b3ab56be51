import { appendFileSync } from "node:fs";
import {
  type ChatRequest,
  type Exchange,
  type Frame,
  type Kind,
  openExchange,
  type Reply,
  record,
  scriptedFrame,
} from "./exchange.ts";
import type { Side } from "./pi.ts";

/** A small model can repeat itself without end. */
const MOST_TOKENS: Record<Kind, number> = { turn: 160, summary: 400, "warm-up": 1 };
/** Low enough for tool calls, and high enough for seeds to differ. */
const TEMPERATURE = 0.4;

export interface Handling {
  /** What pi gets in place of the model's reply. The server still reads the prompt. */
  reply?: Reply | undefined;
  /** Answers without the server. */
  offline?: boolean;
}

export interface ProxyOptions {
  origin: string;
  side: Side;
  seed: number;
  /** A .jsonl file, which gets each exchange as it ends. */
  transcript: string;
  handle?(kind: Kind): Handling;
}

export interface RecordingProxy extends AsyncDisposable {
  baseUrl: string;
  exchanges: Exchange[];
}

const EVENT_STREAM = { headers: { "content-type": "text/event-stream" } };
const DONE = "data: [DONE]\n\n";
const event = (frame: Frame): string => `data: ${JSON.stringify(frame)}\n\n`;

function kindOf({ max_completion_tokens, max_tokens, tools }: ChatRequest, side: Side): Kind {
  if (side === "strata-pi" && (max_completion_tokens ?? max_tokens) === 1) return "warm-up";
  return tools?.length ? "turn" : "summary";
}

async function* framesOf({ body }: Response): AsyncGenerator<Frame> {
  let rest = "";
  for await (const chunk of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) if (line.startsWith("data: {")) yield JSON.parse(line.slice("data: ".length));
  }
}

async function* relay(response: Response, exchange: Exchange, reply: Reply | undefined): AsyncGenerator<string> {
  for await (const frame of framesOf(response)) {
    record(exchange, frame);
    const choice = frame.choices?.[0];
    // pi answers a cut reply with a compaction or an error, but this cap is the harness's own.
    if (choice?.finish_reason === "length" && exchange.request.max_completion_tokens === MOST_TOKENS[exchange.kind])
      choice.finish_reason = "stop";
    if (reply && frame.usage) yield event(scriptedFrame(reply));
    if (!reply || frame.prompt_progress || frame.usage) yield event(frame);
  }
  yield DONE;
}

/** Stands between one pi and the server: gives both sides the same sampling and caps, and records every request. */
export function startProxy({ origin, side, seed, transcript, handle }: ProxyOptions): RecordingProxy {
  const exchanges: Exchange[] = [];

  function end(exchange: Exchange): void {
    exchange.endedAt = performance.now();
    appendFileSync(transcript, `${JSON.stringify(exchange)}\n`);
  }

  async function chat(asked: ChatRequest, signal: AbortSignal): Promise<Response> {
    const kind = kindOf(asked, side);
    const { reply, offline } = handle?.(kind) ?? {};
    if (offline) return new Response(event(scriptedFrame(reply ?? { text: "OK" })) + DONE, EVENT_STREAM);
    const cap = Math.min(asked.max_completion_tokens ?? asked.max_tokens ?? Infinity, reply ? 1 : MOST_TOKENS[kind]);
    const request = { ...asked, max_completion_tokens: cap, seed, temperature: TEMPERATURE, return_progress: true };
    const exchange = openExchange(kind, request);
    exchanges.push(exchange);
    // llama-server can close a connection after a stream, just as the next request is sent on it.
    const sent = { method: "POST", body: JSON.stringify(request), signal, timeout: false, keepalive: false };
    const response = await fetch(`${origin}/v1/chat/completions`, sent).catch(
      (error) => new Response(String(error), { status: 502 }),
    );
    if (!response.ok) {
      exchange.error = await response.text();
      end(exchange);
      return new Response(exchange.error, { status: response.status, headers: { "content-type": "application/json" } });
    }
    const body = new ReadableStream<string>({
      async start(controller) {
        try {
          for await (const text of relay(response, exchange, reply)) controller.enqueue(text);
          controller.close();
        } catch (error) {
          exchange.error = signal.aborted ? "cancelled" : String(error);
          if (!signal.aborted) controller.error(error);
        }
        end(exchange);
      },
    });
    return new Response(body, EVENT_STREAM);
  }

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const { pathname } = new URL(request.url);
      if (pathname === "/v1/chat/completions") return chat((await request.json()) as ChatRequest, request.signal);
      return fetch(origin + pathname, { method: request.method, body: request.body });
    },
  });
  return { baseUrl: `http://127.0.0.1:${server.port}/v1`, exchanges, [Symbol.asyncDispose]: () => server.stop(true) };
}
