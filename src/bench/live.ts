import { randomUUID } from "node:crypto";
import { complete } from "../server/client.ts";
import type { Server } from "../server/description.ts";
import { inDialect } from "../server/dialect.ts";
import { type Connection, StrataError } from "../server/errors.ts";
import { findModel } from "../server/models.ts";
import type { ReadRate, Speeds } from "../server/speed.ts";
import type { ChatMessage } from "../server/wire.ts";
import { log, progressLine } from "../terminal/log.ts";
import { count } from "../terminal/text.ts";

const SIZES = [256, 1024, 4096, 16_384, 40_960];
/** What any Strata has, for one that does not say. */
const SMALLEST_WINDOW = 8192;
/** Each size takes up to four times as long as the last. A slow server is spared those past this. */
const LONGEST_READ_SECONDS = 60;
const WORDS = "the server reads each word of this plain text once and then keeps its state for later".split(" ");

export interface Reading {
  tokens: number;
  coldSeconds: number;
  cachedSeconds: number;
  cachedTokens: number;
}

export interface Measured {
  baseUrl: string;
  model: string;
  readings: Reading[];
  speeds: Speeds;
}

/** The line through two readings. Noise can tilt it the wrong way, and then the larger one's plain rate stands. */
function rateBetween(a: Reading, b: Reading): ReadRate {
  const tokensPerSecond = (b.tokens - a.tokens) / (b.coldSeconds - a.coldSeconds);
  const fixedSeconds = a.coldSeconds - a.tokens / tokensPerSecond;
  return tokensPerSecond > 0 && fixedSeconds >= 0 && Number.isFinite(tokensPerSecond)
    ? { fixedSeconds, tokensPerSecond }
    : { fixedSeconds: 0, tokensPerSecond: b.tokens / b.coldSeconds };
}

export async function measureServer(connection: Connection, server: Server): Promise<Measured> {
  const model = findModel(server);
  await log(
    "info",
    `This will occupy the server at ${connection.baseUrl} for a minute or two, and may push conversations out of its cache.`,
  );

  /** The server's own timings leave out a wait in its queue and a load. */
  async function timed(
    messages: ChatMessage[],
    cap: number,
  ): Promise<{ tokens: number; cached: number; seconds: number; outputRate: number }> {
    const start = performance.now();
    const { usage, timings } = await complete(
      connection,
      inDialect({ model: model.id, messages, reasoning_effort: "none", max_completion_tokens: cap }, server.can),
    );
    const wall = (performance.now() - start) / 1000;
    if (!usage)
      throw new StrataError(
        "refused",
        "The server's reply has no token counts, so it cannot be measured. Upgrade Strata.",
      );
    const seconds = timings?.prompt_ms ? timings.prompt_ms / 1000 : wall;
    const outputRate = timings?.predicted_per_second || usage.completion_tokens / wall;
    return {
      tokens: usage.prompt_tokens,
      cached: usage.prompt_tokens_details?.cached_tokens ?? 0,
      seconds,
      outputRate,
    };
  }

  const line = progressLine();
  const readings: Reading[] = [];
  try {
    for (const size of SIZES.filter((tokens, index) => index < 2 || tokens * 1.4 < (model.window || SMALLEST_WINDOW))) {
      if (readings.length >= 2 && (readings.at(-1)?.coldSeconds ?? 0) > LONGEST_READ_SECONDS / 4) break;
      line.show(`Reading about ${count(size)} tokens…`);
      // A new opening keeps the cache from covering any of it.
      const first = {
        role: "user",
        content: `${randomUUID()} ${Array.from({ length: size * 0.8 }, (_, at) => WORDS[at % WORDS.length]).join(" ")}`,
      };
      const cold = await timed([first], 1);
      const again = await timed(
        [first, { role: "assistant", content: "Yes." }, { role: "user", content: "Go on." }],
        1,
      );
      readings.push({
        tokens: cold.tokens,
        coldSeconds: cold.seconds,
        cachedSeconds: again.seconds,
        cachedTokens: again.cached,
      });
    }
    line.show("Writing…");
    const { outputRate } = await timed([{ role: "user", content: "Explain at length how a hash table works." }], 256);
    const [short, long] = [readings.slice(0, 2), readings.slice(-2)].map(([a, b]) =>
      rateBetween(a as Reading, b as Reading),
    ) as [ReadRate, ReadRate];
    return {
      baseUrl: connection.baseUrl,
      model: model.id,
      readings,
      speeds: { short, long, outputPerSecond: outputRate },
    };
  } finally {
    line.clear();
  }
}
