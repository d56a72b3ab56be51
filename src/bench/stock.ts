import { join } from "node:path";
import { bundledPi } from "../launcher/pi.ts";

/** The best settings found for stock pi, at 64K and 32K. */
export const BEST_SETTINGS = { reserveTokens: 8192, keepRecentTokens: 6000 };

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
  // A window under 32K gets them in proportion.
  const scale = Math.min(1, window / 32_768);
  const compaction =
    settings === "best"
      ? {
          reserveTokens: Math.floor(BEST_SETTINGS.reserveTokens * scale),
          keepRecentTokens: Math.floor(BEST_SETTINGS.keepRecentTokens * scale),
        }
      : {};
  await Bun.write(join(folder, "settings.json"), JSON.stringify({ compaction }));
  return [process.execPath, bundledPi(), "--model", "strata/local"];
}
