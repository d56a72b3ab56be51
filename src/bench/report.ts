import { RTX_5070 } from "../server/speed.ts";
import { count, seconds } from "../terminal/text.ts";
import type { Figures } from "./clock.ts";
import type { Comparison } from "./compare.ts";
import type { Measured } from "./live.ts";

const BARS = " ▁▂▃▄▅▆▇█";
const PLOT_WIDTH = 68;
const PLOT_HEIGHT = 4;

const share = (part: number, whole: number): string => (whole > 0 ? `${((100 * part) / whole).toFixed(0)}%` : "-");

const ROWS: Record<string, (figures: Figures) => string> = {
  Wait: ({ wait }) => seconds(wait),
  Floor: ({ floor }) => seconds(floor),
  "Worst pause": ({ worstPause }) => seconds(worstPause),
  "Writing replies": ({ writing }) => seconds(writing),
  Compactions: ({ compactions }) => count(compactions),
  "Edits that re-read": ({ reReads, edits }) => `${count(reReads)} of ${count(edits)}`,
  "Look-ups": ({ lookUps }) => count(lookUps),
  "Tool searches": ({ searches }) => count(searches),
  "Thread kept": ({ threadKept, threadLines }) => share(threadKept, threadLines),
  "Lost turns": ({ lostTurns, turns }) => `${count(lostTurns)} of ${count(turns)}`,
};

const longest = (waits: number[]): number => waits.reduce((a, b) => Math.max(a, b), 0);

/** Each column is the longest wait among its turns. */
function plot(title: string, waits: number[], top: number): string {
  const width = Math.min(PLOT_WIDTH, waits.length);
  const edge = (column: number): number => Math.floor((column * waits.length) / width);
  const eighths = Array.from({ length: width }, (_, column) =>
    Math.ceil((longest(waits.slice(edge(column), edge(column + 1))) / top) * PLOT_HEIGHT * 8),
  );
  const rows = Array.from({ length: PLOT_HEIGHT }, (_, row) => {
    const bars = eighths.map((height) => BARS[Math.max(0, Math.min(8, height - (PLOT_HEIGHT - 1 - row) * 8))]);
    return `${(row === 0 ? seconds(top) : "").padStart(7)} │${bars.join("")}`.trimEnd();
  });
  return [title, ...rows].join("\n");
}

function verdict({ stock, stockBest, strataPi }: Comparison): string {
  const beside = (name: string, peer: Figures): string =>
    peer.lostTurns + strataPi.lostTurns > 0
      ? `Lost turns have no wait, so it cannot be compared with stock pi's ${name}.`
      : `That is ${share(strataPi.wait, peer.wait)} of stock pi's ${name}.`;
  return `strata-pi's total wait is ${seconds(strataPi.wait)}. ${beside("at its best settings", stockBest)} ${beside("at its defaults", stock)}`;
}

export function replayReport(comparison: Comparison): string {
  const { stock, stockBest, strataPi, sessions, context, speeds } = comparison;
  const table = Object.entries(ROWS).map(([name, cell]) => [
    name,
    { "pi, defaults": cell(stock), "pi, best": cell(stockBest), "strata-pi": cell(strataPi) },
  ]);
  const top = Math.max(1, longest(stockBest.waits), longest(strataPi.waits));
  return [
    `${sessions.length} session(s), ${count(stock.turns)} turns, in a window of ${count(context)} tokens.`,
    `These times are simulated, from ${speeds === RTX_5070 ? "the published speeds of an RTX 5070" : "your server's measured speeds"}. No model ran.`,
    verdict(comparison),
    Bun.inspect.table(Object.fromEntries(table)),
    plot("Each turn's wait, stock pi at its best settings", stockBest.waits, top),
    plot("Each turn's wait, strata-pi", strataPi.waits, top),
  ].join("\n");
}

export function liveReport({ model, baseUrl, readings, speeds }: Measured): string {
  const table = readings.map(({ tokens, coldSeconds, cachedSeconds }) => [
    `${count(tokens)} tokens`,
    {
      cold: seconds(coldSeconds),
      "tokens a second": count(tokens / coldSeconds),
      cached: seconds(cachedSeconds),
      "a cache miss costs": seconds(coldSeconds - cachedSeconds),
    },
  ]);
  return [
    `${model} at ${baseUrl}`,
    Bun.inspect.table(Object.fromEntries(table)),
    `Output: ${count(speeds.outputPerSecond)} tokens a second.`,
    "To replay at these speeds: strata-pi bench --json > speeds.json, then strata-pi bench replay SESSION --speeds speeds.json",
  ].join("\n");
}
