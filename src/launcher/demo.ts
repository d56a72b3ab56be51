import { join } from "node:path";
import { supervise } from "../../bin/start.cjs";
import { estimateTokens } from "../context/tokens.ts";
import { startSimulator } from "../simulator/server.ts";
import { standIns } from "../simulator/stand-ins.ts";
import { TOUR_TOOLS, TOUR_WINDOW, tourGuide } from "../simulator/tour.ts";
import { launch } from "./launch.ts";
import { createSandbox } from "./sandbox.ts";

/** A real launch against the simulator, in a folder of its own. */
export async function demo(piArgs: string[], dryRun: boolean): Promise<number> {
  using sandbox = createSandbox();
  const isWatched = process.stdin.isTTY && process.stdout.isTTY;
  const simulator = startSimulator({
    context: TOUR_WINDOW,
    countTokens: estimateTokens,
    respond: tourGuide(),
    timeScale: isWatched ? 0.6 : 0,
  });
  try {
    await Bun.write(join(sandbox.folder, "settings.json"), JSON.stringify({ quietStartup: true }));
    const tools = await standIns(sandbox.folder, TOUR_TOOLS);
    const opening = piArgs.length > 0 || isWatched ? piArgs : ["-p", "Why did the build fail?"];
    const sources = {
      cwd: sandbox.folder,
      env: { ...sandbox.env, ...tools.env },
      flags: { baseUrl: simulator.baseUrl },
      piArgs: [...tools.args, "--no-approve", "--no-context-files", ...opening],
    };
    const greeting = `This is a simulation: no GPU, no model, and none of your pi files.${isWatched ? " Type anything and press Enter to start the tour." : ""}`;
    return await launch(sources, { dryRun, start: supervise, greeting });
  } finally {
    await simulator.stop();
  }
}
