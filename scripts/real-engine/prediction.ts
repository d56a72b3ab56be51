import { startSimulator } from "../../src/simulator/server.ts";
import type { Exchange, Frame } from "./exchange.ts";
import { WINDOW } from "./server.ts";

/** Shares of one prompt. Counts cannot be compared, because the tokenizers differ. */
export interface CachedShares {
  kind: string;
  promptTokens: number;
  real: number;
  simulated: number;
}

/** Sends the simulator the requests that the server read to their end, in the same order. */
export async function predictCache(exchanges: Exchange[]): Promise<CachedShares[]> {
  let text = "";
  // The wide window keeps a different token count from becoming a refusal.
  const simulator = startSimulator({ flavor: "llama.cpp", context: 4 * WINDOW, respond: () => ({ text }) });
  const shares: CachedShares[] = [];
  try {
    for (const { kind, request, output, promptTokens, cachedTokens, error } of exchanges) {
      if (error) continue;
      text = output;
      const response = await fetch(`${simulator.baseUrl}/chat/completions`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify({ ...request, stream: false }),
      });
      const { usage } = (await response.json()) as Frame;
      if (!usage) throw new Error(`The simulator refused a request that the server took (${response.status}).`);
      const simulated = (usage.prompt_tokens_details?.cached_tokens ?? 0) / usage.prompt_tokens;
      shares.push({ kind, promptTokens, real: cachedTokens / promptTokens, simulated });
    }
  } finally {
    await simulator.stop();
  }
  return shares;
}
