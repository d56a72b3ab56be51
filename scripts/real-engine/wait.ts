import { createSandbox } from "../../src/launcher/sandbox.ts";
import type { Exchange, Reply } from "./exchange.ts";
import { resetProject, type Setup, type Side, sessionFile, startPi } from "./pi.ts";
import { startProxy } from "./proxy.ts";
import { manualPages, readCall, type Step } from "./script.ts";
import type { Server } from "./server.ts";

/** Together these fill a 16K window twice, also with no skills or tools. */
const READS_A_PROMPT = [3, 2, 3, 3, 3];
const PAGE_CHARS = 7000;
/** The user reads or types for this long before each prompt. It is cut short once nothing is going on. */
const PAUSE_MS = 60_000;
const QUIET_MS = 1500;

export interface WaitResult {
  exchanges: Exchange[];
  /** For each turn, the seconds from Enter or the previous reply to its first token. */
  waits: number[];
  lostTurns: number;
  compactions: number;
  cpuSeconds: number;
}

function session(): { files: Record<string, string>; steps: Step[] } {
  const groups = READS_A_PROMPT.map((count, part) =>
    Array.from({ length: count }, (_, page) => `docs/part-${part + 1}-page-${page + 1}.md`),
  );
  const paths = groups.flat();
  const pages = manualPages(paths.length, PAGE_CHARS);
  const steps = groups.map((group) => ({
    prompt: `Proofread ${group.join(", ")}.`,
    replies: [...group.map(readCall), { text: `I have read ${group.join(", ")}, and found nothing to correct.` }],
  }));
  return { files: Object.fromEntries(paths.map((path, index) => [path, pages[index] ?? ""])), steps };
}

/** Returns the moment at which the user presses Enter. */
async function pause(exchanges: Exchange[], from: number): Promise<number> {
  const isBusy = ({ endedAt = Infinity }: Exchange): boolean => performance.now() - endedAt < QUIET_MS;
  await Bun.sleep(QUIET_MS);
  while (exchanges.some(isBusy) && performance.now() < from + PAUSE_MS) await Bun.sleep(100);
  return Math.min(performance.now(), from + PAUSE_MS);
}

/**
 * The server reads every prompt and writes every summary. The other replies are scripted, so that both sides do the
 * same work.
 */
export async function measureWait(server: Server, side: Side, setup: Setup, out: string): Promise<WaitResult> {
  const { files, steps } = session();
  let replies: Reply[] = [];
  const turns = (): Exchange[] => proxy.exchanges.filter(({ kind, error }) => kind === "turn" && !error);
  using sandbox = createSandbox();
  await resetProject(sandbox, files);
  await using proxy = startProxy({
    origin: server.origin,
    side,
    seed: 1,
    transcript: `${out}.requests.jsonl`,
    // A refused request is asked again, and must then get the same reply.
    handle: (kind) => (kind === "turn" ? { reply: replies[turns().length] ?? { text: "Done." } } : {}),
  });
  const file = sessionFile(sandbox, "wait");
  await using pi = await startPi({ side, sandbox, baseUrl: proxy.baseUrl, session: file, ...setup });

  const cpuAtStart = server.cpuSeconds();
  const waits: number[] = [];
  let since = performance.now();
  for (const step of steps) {
    since = await pause(proxy.exchanges, since);
    replies = [...replies.slice(0, waits.length), ...step.replies];
    await pi.prompt(step.prompt);
    for (const { firstTokenAt = since, endedAt = firstTokenAt } of turns().slice(waits.length)) {
      waits.push((firstTokenAt - since) / 1000);
      since = endedAt;
    }
  }
  const cpuSeconds = server.cpuSeconds() - cpuAtStart;
  const entries = await Bun.file(file).text();
  await Bun.write(`${out}.session.jsonl`, entries);
  return {
    exchanges: [...proxy.exchanges],
    waits,
    lostTurns: steps.flatMap((step) => step.replies).length - waits.length,
    compactions: (Bun.JSONL.parse(entries) as { type: string }[]).filter(({ type }) => type === "compaction").length,
    cpuSeconds,
  };
}
