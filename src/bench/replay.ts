import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Tree, valueAt } from "../config/tree.ts";
import { Failure } from "../failure.ts";
import { onBun } from "../launcher/pi.ts";
import { Rpc } from "../launcher/rpc.ts";
import { createSandbox } from "../launcher/sandbox.ts";
import type { Speeds } from "../server/speed.ts";
import { startSimulator } from "../simulator/server.ts";
import type { StandInTool } from "../simulator/stand-in-tools.ts";
import { standIns } from "../simulator/stand-ins.ts";
import type { TurnCost } from "./clock.ts";
import { RecordedModel } from "./recorded-model.ts";
import type { Turn } from "./script.ts";
import { stockPi } from "./stock.ts";

/** Stock pi at its defaults, at the best settings found, and strata-pi. */
export const SIDES = ["stock", "stockBest", "strataPi"] as const;
export type Side = (typeof SIDES)[number];

export interface Setup {
  window: number;
  speeds: Speeds;
  skills: string | undefined;
  tools: StandInTool[];
  /** strata-pi's config for the replay. */
  config: Tree;
}

/** Real time, to let a warm-up arrive before the virtual clock moves on. */
const WARM_UP_MS = 5000;
const OWN_TOOLS = /^(?:read|bash|edit|write|recall|search_capabilities|invoke_tool|get_skill_content|)$/;

async function commandFor(side: Side, folder: string, baseUrl: string, { window, config }: Setup): Promise<string[]> {
  if (side !== "strataPi") return stockPi(folder, baseUrl, window, side === "stock" ? "defaults" : "best");
  await Bun.write(join(folder, "strata-pi.config.json"), JSON.stringify(config));
  return [...onBun(join(import.meta.dir, "..", "cli.ts"), folder), "launch", "--base-url", baseUrl, "--"];
}

/** The set-up's tools, and a bare one for each other tool that the recording calls. */
function toolsFor(turns: Turn[], given: StandInTool[]): StandInTool[] {
  const called = new Set(turns.flatMap(({ reply }) => reply.calls?.map(({ name }) => name) ?? []));
  const others = [...called].filter((name) => !OWN_TOOLS.test(name) && !given.some((tool) => tool.name === name));
  return [...given, ...others.map((name) => ({ name, description: name, parameters: { type: "object" } }))];
}

/** Takes one script through real pi and the simulator. */
export async function replay(
  turns: Turn[],
  side: Side,
  setup: Setup,
  onTurn: (done: number) => void,
): Promise<{ costs: TurnCost[]; compactions: number }> {
  using sandbox = createSandbox();
  const { folder } = sandbox;
  const warms = side === "strataPi" && valueAt(setup.config, ["strata", "warm"]) !== false;
  let warmUp: PromiseWithResolvers<void> | undefined = Promise.withResolvers();
  const model = new RecordedModel(turns, {
    speeds: setup.speeds,
    isStock: side !== "strataPi",
    provide: (callId, result) => writeFileSync(join(folder, callId), result),
    onWarmUp: () => warmUp?.resolve(),
    onTurn(done) {
      warmUp = undefined;
      onTurn(done);
    },
  });
  const simulator = startSimulator({
    context: setup.window,
    speeds: setup.speeds,
    undeclaredToolCalls: "call",
    respond: (request, cap) => model.respond(request, cap),
    onServed: (served) => model.onServed(served),
  });
  try {
    await Bun.write(join(folder, "script.json"), JSON.stringify({ turns, sleeps: warms }));
    const tools = await standIns(folder, toolsFor(turns, setup.tools));
    const command = [
      ...(await commandFor(side, folder, simulator.baseUrl, setup)),
      ...["--mode", "rpc", "--no-session", "--no-context-files", "--thinking", "medium"],
      ...["-e", join(import.meta.dir, "replay-extension.ts"), ...tools.args],
      ...(setup.skills ? ["--skill", setup.skills] : []),
    ];
    const env = {
      ...sandbox.env,
      ...tools.env,
      STRATA_PI_REPLAY: folder,
      NO_PROXY: "127.0.0.1",
      no_proxy: "127.0.0.1",
    };
    await using pi = new Rpc(command, { cwd: folder, env });
    pi.listen(({ type, entry, result }) => {
      if (!(type === "compaction_end" && result) && (entry as { type?: string } | undefined)?.type !== "compaction")
        return;
      model.noteCompaction();
      warmUp = Promise.withResolvers();
    });
    if (!(await pi.commandNames()).includes("replay-guard"))
      throw new Failure("pi did not load the guard that blocks tool calls, so nothing was replayed.");

    while (model.cursor < turns.length) {
      if (warms && warmUp) await Promise.race([warmUp.promise, Bun.sleep(WARM_UP_MS)]);
      await pi.prompt(model.startRun());
      model.endRun();
      onTurn(model.cursor);
    }
  } finally {
    await simulator.stop();
  }
  return model;
}
