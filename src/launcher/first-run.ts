import * as v from "valibot";
import { pathsIn } from "../config/paths.ts";
import { saveJson } from "../config/save.ts";
import { WindowSchema } from "../config/schema.ts";
import { parseTokens } from "../config/sizes.ts";
import { Failure } from "../failure.ts";
import { toBaseUrl } from "../server/address.ts";
import { probe } from "../server/client.ts";
import { StrataError } from "../server/errors.ts";
import { ask, log } from "../terminal/log.ts";

/** The questions of a first launch. Each answer is saved, so it is asked once. */

async function save(agentDir: string, key: string, value: unknown): Promise<void> {
  const file = pathsIn(agentDir).strata;
  await saveJson(file, [{ path: [key], value }]);
  await log("success", `Saved in ${file}.`);
}

export async function askForServer(agentDir: string): Promise<void> {
  const baseUrl = toBaseUrl((await ask("No Strata answers on this machine. What is its address?", "host:8080")) ?? "");
  if (!baseUrl)
    throw new Failure(
      "That is not an http or https address. Start again, or try strata-pi --demo, which needs no server.",
    );
  await probe({ baseUrl }).catch((error: unknown) => {
    // A server that wants a key is there all the same.
    if (!(error instanceof StrataError && error.kind === "key")) throw error;
  });
  await save(agentDir, "baseUrl", baseUrl);
}

export async function askForWindow(agentDir: string): Promise<void> {
  const window = parseTokens(
    (await ask("The server does not state its window. What context size was the model loaded with?", "32K")) ?? "",
  );
  if (!v.is(WindowSchema, window)) throw new Failure("That is not a context size, such as 32768 or 32K. Start again.");
  await save(agentDir, "contextWindow", window);
}
