import { pathsIn } from "../config/paths.ts";
import { saveJson } from "../config/save.ts";
import { Failure } from "../failure.ts";
import { toBaseUrl } from "../server/address.ts";
import { probe } from "../server/client.ts";
import { type Connection, StrataError } from "../server/errors.ts";
import { ask, log } from "../terminal/log.ts";

/** Asks where the server is, and saves an address at which Strata answers. */
export async function askForServer(agentDir: string, tried: Connection): Promise<void> {
  const typed = await ask(`No Strata answers at ${tried.baseUrl}. What is its address?`, "host:8080");
  const baseUrl = toBaseUrl(typed ?? "");
  if (!baseUrl)
    throw new Failure(
      "That is not an http or https address. Start again, or try strata-pi --demo, which needs no server.",
    );
  await probe({ ...tried, baseUrl }).catch((error: unknown) => {
    // A server that wants a key is there all the same.
    if (!(error instanceof StrataError && error.kind === "key")) throw error;
  });
  const file = pathsIn(agentDir).strata;
  await saveJson(file, [{ path: ["baseUrl"], value: baseUrl }]);
  await log("success", `Saved in ${file}.`);
}
