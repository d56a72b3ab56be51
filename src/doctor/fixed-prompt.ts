import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../config/files.ts";
import type { Loaded } from "../config/load.ts";
import { estimateTokens } from "../context/tokens.ts";
import { Failure } from "../failure.ts";
import { PI_EMPTY_STORES } from "../hosts/pi/internals.ts";
import { PROVIDER, STARTUP_VARIABLE, type Startup } from "../hosts/runtime.ts";
import { ensureExtension, extensionFile } from "../launcher/bundle.ts";
import { argsWithout, findLeftovers } from "../launcher/leftovers.ts";
import { piProgram } from "../launcher/pi.ts";
import { Rpc } from "../launcher/rpc.ts";
import { createSandbox } from "../launcher/sandbox.ts";
import { probe } from "../server/client.ts";
import { startSimulator } from "../simulator/server.ts";

const PATIENCE_MS = 30_000;

/**
 * Starts pi as a launch would, with the user's extensions and skills but against the simulator, and returns the tokens
 * of a first request: the system text and the tools. It throws if our extension does not work there.
 */
export async function measureFixedPrompt(loaded: Loaded, cwd: string, env: NodeJS.ProcessEnv): Promise<number> {
  const { config, origins, agentDir, trusted } = loaded;
  using sandbox = createSandbox();
  const file = extensionFile(sandbox.folder);
  await ensureExtension(file);
  const read = Promise.withResolvers<number>();
  const simulator = startSimulator({
    context: 2 ** 20,
    countTokens: estimateTokens,
    onServed: ({ promptTokens }) => read.resolve(promptTokens),
  });
  const absent = PI_EMPTY_STORES.map((name) => join(agentDir, name)).filter((store) => !existsSync(store));
  const timer = setTimeout(() => read.reject(new Failure("pi sent nothing for 30 seconds.")), PATIENCE_MS);
  try {
    const strata = { ...config.strata, baseUrl: simulator.baseUrl, apiKey: undefined, warm: false };
    const server = await probe(strata);
    const startup: Startup = {
      settings: { config: { ...config, strata }, origins },
      agentDir: sandbox.folder,
      server,
      notices: [],
    };
    const command = [
      ...piProgram(config.pi.command, cwd),
      ...["-e", file, ...(await argsWithout(findLeftovers(loaded, cwd), loaded, cwd)), ...config.pi.args],
      ...[
        "--mode",
        "rpc",
        "--no-session",
        "--model",
        `${PROVIDER}/${server.activeId}`,
        trusted ? "--approve" : "--no-approve",
      ],
    ];
    const folder = existsSync(agentDir) ? agentDir : sandbox.folder;
    const added = { PI_CODING_AGENT_DIR: folder, PI_OFFLINE: "1", [STARTUP_VARIABLE]: JSON.stringify(startup) };
    await using pi = new Rpc(command, { cwd, env: { ...env, ...added } });
    pi.prompt(".").then(() => read.reject(new Failure("pi sent no request.")), read.reject);
    return await read.promise;
  } finally {
    clearTimeout(timer);
    await simulator.stop();
    for (const store of absent) if (readText(store)?.trim() === "{}") rmSync(store);
  }
}
