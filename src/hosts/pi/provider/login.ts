import type { ApiKeyAuth } from "@earendil-works/pi-ai";
import { readJson } from "../../../config/files.ts";
import { pathsIn } from "../../../config/paths.ts";
import { saveJson } from "../../../config/save.ts";
import { resolveKey } from "../../../config/stored-key.ts";
import { readWriteRecord, withoutWritten } from "../../../config/write-record.ts";
import { Failure } from "../../../failure.ts";
import { toBaseUrl } from "../../../server/address.ts";
import { probe } from "../../../server/client.ts";
import type { ServerSession } from "../../server-session.ts";

/** pi only needs to hear that the provider is usable: `send` adds the key that belongs to the address. */
export function strataAuth(server: ServerSession, warn: (text: string) => void): ApiKeyAuth {
  const { runtime } = server;
  const { auth } = pathsIn(runtime.agentDir);
  /** pi has no event for `/logout`, but it asks about the provider's auth afterwards, and before each request. */
  const followLogout = (credential: unknown): void => {
    if (!credential && runtime.settings.origins["strata.apiKey"]?.source === auth && !readJson(auth)?.strata)
      runtime.change("strata", { apiKey: undefined });
  };
  return {
    name: "Strata server",
    async check({ credential }) {
      followLogout(credential);
      return server.description ? { type: "api_key", source: "strata-pi" } : undefined;
    },
    async resolve({ credential }) {
      followLogout(credential);
      return { auth: { apiKey: "unused" }, source: "strata-pi" };
    },
    async login(interaction) {
      const current = runtime.config.strata.baseUrl;
      let baseUrl: string | undefined;
      for (let lead = ""; !baseUrl; lead = "That is not an http or https address. ") {
        const typed = await interaction.prompt({
          type: "text",
          message: `${lead}Strata endpoint (blank keeps ${current})`,
          placeholder: current,
        });
        baseUrl = toBaseUrl(typed.trim() || current);
      }
      const key =
        (await interaction.prompt({ type: "secret", message: "API key (blank for a server without one)" })).trim() ||
        undefined;
      const apiKey = key && resolveKey(key, process.env);
      if (key && !apiKey)
        throw new Failure("That names a command that failed or a variable that is not set. Write a literal $ as $$.");
      const description = await probe({ baseUrl, apiKey });

      const { strata: file, record } = pathsIn(runtime.agentDir);
      const before = withoutWritten(readJson(file) ?? {}, readWriteRecord(record).strata);
      // A key in that file stays tied to the server that it was set for.
      const keyFor =
        before.apiKey && !before.apiKeyFor ? [{ path: ["apiKeyFor"], value: before.baseUrl ?? current }] : [];
      await saveJson(file, [{ path: ["baseUrl"], value: baseUrl }, ...keyFor]);
      const overridden = baseUrl !== current && runtime.overrideNotice("strata.baseUrl");
      if (overridden) warn(`The endpoint is saved and in use now, but at the next start ${overridden}`);
      runtime.change("strata", { baseUrl, apiKey }, { "strata.apiKey": { source: auth, rank: "saved" } });
      server.adopt(description);
      // The address is stored beside the key, so that the key never goes to another server.
      return { type: "api_key", ...(key && { key }), env: { STRATA_BASE_URL: baseUrl } };
    },
  };
}
