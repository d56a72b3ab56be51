import { join } from "node:path";
import type { Tree } from "../config/tree.ts";
import { mentions } from "../context/digest/names.ts";
import { CONTINUATION_OPENING } from "../context/routes.ts";
import { Failure } from "../failure.ts";
import { onBun } from "../launcher/pi.ts";
import { Rpc } from "../launcher/rpc.ts";
import { createSandbox } from "../launcher/sandbox.ts";
import { readSeconds, type Speeds } from "../server/speed.ts";
import { type ChatRequest, textOf } from "../server/wire.ts";
import type { Reply, Served } from "../simulator/engine.ts";
import { startSimulator } from "../simulator/server.ts";
import type { StandInTool } from "../simulator/stand-in-tools.ts";
import { standIns } from "../simulator/stand-ins.ts";
import { CHARS_PER_TOKEN } from "../simulator/tokens.ts";
import { afterPause, readCost, type TurnCost, wholeCost } from "./clock.ts";
import type { Turn } from "./script.ts";
import { stockPi } from "./stock.ts";

export type Side = "stock" | "strataPi";

export interface Setup {
  window: number;
  speeds: Speeds;
  skills: string | undefined;
  tools: StandInTool[];
  /** strata-pi's config for the replay. */
  config: Tree;
}

/** The median length of a model-written summary in recorded sessions. */
const SUMMARY: Reply = {
  text: "A summary would stand here. ".repeat(200).slice(0, Math.floor(1062 * CHARS_PER_TOKEN)),
};
/** Below this, a cap cuts a recorded reply short as it would a real one. */
const USEFUL_CAP = 1000;
/** A host that is still asking after this many requests for one turn is in a loop. */
const MOST_REQUESTS_A_TURN = 12;
/** Real time, to let a warm-up arrive before the virtual clock moves on. */
const WARM_UP_MS = 1000;

function kindOf({ messages, max_completion_tokens, tools }: ChatRequest, side: Side): "warm" | "summary" | "main" {
  if (side === "strataPi" && max_completion_tokens === 1) return "warm";
  return !tools?.length || textOf(messages.at(-1)?.content).startsWith(CONTINUATION_OPENING) ? "summary" : "main";
}

async function commandFor(side: Side, folder: string, baseUrl: string, { window, config }: Setup): Promise<string[]> {
  if (side === "stock") return stockPi(folder, baseUrl, window);
  await Bun.write(join(folder, "strata-pi.config.json"), JSON.stringify(config));
  return [...onBun(join(import.meta.dir, "..", "cli.ts"), folder), "launch", "--base-url", baseUrl, "--"];
}

/** Takes one script through real pi and the simulator. When a run dies, its remaining turns are lost. */
export async function replay(
  turns: Turn[],
  side: Side,
  setup: Setup,
  onTurn: (done: number) => void,
): Promise<{ costs: TurnCost[]; compactions: number }> {
  const costs: TurnCost[] = [];
  let cursor = 0;
  let runEnd = 0;
  let backlog = 0;
  let requests = 0;
  let compactions = 0;
  let warmUp: PromiseWithResolvers<void> | undefined = Promise.withResolvers();

  function respond(request: ChatRequest, cap: number): Reply {
    const kind = kindOf(request, side);
    if (++requests > MOST_REQUESTS_A_TURN || (kind === "main" && cursor >= runEnd))
      return { error: { status: 400, message: "the recording has no such turn" } };
    return kind === "main" ? { ...turns[cursor]?.reply, uncapped: cap >= USEFUL_CAP } : SUMMARY;
  }
  function onServed(served: Served): void {
    const kind = kindOf(served.request, side);
    const turn = turns[cursor];
    if (kind === "warm") warmUp?.resolve();
    if (kind !== "main" || served.finish === "length" || !turn) {
      backlog += wholeCost(served, setup.speeds);
      return;
    }
    const missing = turn.facts.filter((fact) => !mentions(served.prompt, fact)).length;
    costs.push({
      wait: backlog + readCost(served, setup.speeds),
      floor: readSeconds(turn.newTokens, setup.speeds),
      facts: turn.facts.length,
      missing,
    });
    backlog = 0;
    requests = 0;
    warmUp = undefined;
    onTurn(++cursor);
  }

  using sandbox = createSandbox();
  const simulator = startSimulator({ context: setup.window, undeclaredToolCalls: "call", respond, onServed });
  try {
    const script = join(sandbox.folder, "script.json");
    await Bun.write(script, JSON.stringify(turns));
    const tools = await standIns(sandbox.folder, setup.tools);
    const args = [
      "--mode",
      "rpc",
      "--no-session",
      "--no-context-files",
      "--thinking",
      "medium",
      "-e",
      join(import.meta.dir, "replay-extension.ts"),
      ...tools.args,
    ];
    const command = [
      ...(await commandFor(side, sandbox.folder, simulator.baseUrl, setup)),
      ...args,
      ...(setup.skills ? ["--skill", setup.skills] : []),
    ];
    const env = {
      ...sandbox.env,
      ...tools.env,
      STRATA_PI_REPLAY: script,
      NO_PROXY: "127.0.0.1",
      no_proxy: "127.0.0.1",
    };
    await using pi = new Rpc(command, { cwd: sandbox.folder, env });
    pi.listen(({ type, entry, result }) => {
      if (!(type === "compaction_end" && result) && (entry as { type?: string } | undefined)?.type !== "compaction")
        return;
      compactions++;
      warmUp = Promise.withResolvers();
    });
    if (!(await pi.commandNames()).includes("replay-guard"))
      throw new Failure("pi did not load the guard that blocks tool calls, so nothing was replayed.");

    while (cursor < turns.length) {
      const { prompt = "", pause } = turns[cursor] as Turn;
      if (side === "strataPi" && warmUp) await Promise.race([warmUp.promise, Bun.sleep(WARM_UP_MS)]);
      backlog = afterPause(backlog, pause);
      for (runEnd = cursor + 1; runEnd < turns.length && (!turns[runEnd]?.prompt || turns[runEnd]?.steers); ) runEnd++;
      requests = 0;
      await pi.prompt(prompt);
      cursor = runEnd;
      onTurn(cursor);
    }
  } finally {
    await simulator.stop();
  }
  return { costs, compactions };
}
