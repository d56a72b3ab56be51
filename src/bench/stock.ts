import { join } from "node:path";
import { bundledPi } from "../launcher/pi.ts";

/** Sets up the agent folder of a pi with no extension, and returns the command that runs it against the server. */
export async function stockPi(folder: string, baseUrl: string, window: number): Promise<string[]> {
  const model = { id: "local", reasoning: true, contextWindow: window, maxTokens: Math.min(32_768, window) };
  const strata = {
    baseUrl,
    api: "openai-completions",
    apiKey: "none",
    compat: { supportsDeveloperRole: false },
    models: [model],
  };
  await Bun.write(join(folder, "models.json"), JSON.stringify({ providers: { strata } }));
  // pi's default reserve and kept tail do not fit a small window at all, so there it gets sizes that do.
  const compaction =
    window < 65_536
      ? { reserveTokens: Math.floor(window / 4), keepRecentTokens: Math.floor((window * 6000) / 32_768) }
      : {};
  await Bun.write(join(folder, "settings.json"), JSON.stringify({ compaction }));
  return [process.execPath, bundledPi(), "--model", "strata/local"];
}
