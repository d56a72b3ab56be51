import { join } from "node:path";
import type { Setup, Side } from "./pi.ts";
import { type CachedShares, predictCache } from "./prediction.ts";
import { row, sum, tableHead } from "./report.ts";
import { type Engine, startServer } from "./server.ts";
import { measureWait, type WaitResult } from "./wait.ts";

const COLUMNS = [
  ...["Set-up", "Side", "Wait, s", "Longest, s", "Tokens read", "In warm-ups", "Summary tokens written"],
  ...["Server CPU, s", "Compactions", "Overflows", "Turns lost", "Cached", "Simulated", "Largest gap"],
];

const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;

function costCells({ exchanges, waits, cpuSeconds, compactions, lostTurns }: WaitResult): number[] {
  const { summary = [], "warm-up": warmUps = [] } = Object.groupBy(exchanges, ({ kind }) => kind);
  return [
    sum(waits),
    Math.max(0, ...waits),
    sum(exchanges.map(({ readTokens }) => readTokens)),
    sum(warmUps.map(({ readTokens }) => readTokens)),
    sum(summary.map(({ outputTokens }) => outputTokens)),
    cpuSeconds,
    compactions,
    exchanges.filter(({ error }) => error?.includes("exceed_context_size_error")).length,
    lostTurns,
  ];
}

function cacheCells(shares: CachedShares[]): string[] {
  const total = sum(shares.map(({ promptTokens }) => promptTokens));
  return [
    sum(shares.map(({ real, promptTokens }) => real * promptTokens)) / total,
    sum(shares.map(({ simulated, promptTokens }) => simulated * promptTokens)) / total,
    Math.max(0, ...shares.map(({ real, simulated }) => Math.abs(real - simulated))),
  ].map(percent);
}

export async function* waitPart(
  engine: Engine,
  sides: Side[],
  setups: Record<string, Setup>,
  out: string,
): AsyncGenerator<string> {
  yield tableHead("Wait", COLUMNS);
  for (const [name, setup] of Object.entries(setups)) {
    for (const side of sides) {
      const stem = join(out, `wait-${name}-${side}`);
      await using server = await startServer(engine, `${stem}.log`, { fillsWindow: true });
      const result = await measureWait(server, side, setup, stem);
      const shares = await predictCache(result.exchanges);
      await Bun.write(`${stem}.cache.json`, JSON.stringify(shares, null, 1));
      yield row([name, side, ...costCells(result), ...cacheCells(shares)]);
    }
  }
}
