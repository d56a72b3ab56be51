import { join } from "node:path";
import { bundledPi } from "../launcher/pi.ts";

/** Sets up the agent folder of a pi with no extension, and returns the command that runs it against the server. */
export async function stockPi(
  folder: string,
  baseUrl: string,
  window: number,
  settings: "defaults" | "best" = "best",
): Promise<string[]> {
  const model = { id: "local", reasoning: true, contextWindow: window, maxTokens: Math.min(32_768, window) };
  const strata = {
    baseUrl,
    api: "openai-completions",
    apiKey: "none",
    compat: { supportsDeveloperRole: false },
    models: [model],
  };
  await Bun.write(join(folder, "models.json"), JSON.stringify({ providers: { strata } }));
  // The best settings found at 64K and 32K. A smaller window gets them in proportion.
  const scale = Math.min(1, window / 32_768);
  const compaction =
    settings === "best" ? { reserveTokens: Math.floor(8192 * scale), keepRecentTokens: Math.floor(6000 * scale) } : {};
  await Bun.write(join(folder, "settings.json"), JSON.stringify({ compaction }));
  return [process.execPath, bundledPi(), "--model", "strata/local"];
}
