/**
 * Installs the committed project outside the checkout, as users do, and runs a launch from each install:
 * bun scripts/check-install.ts [NODE]
 *
 * With the path of Node 22.19 or newer, it also runs pi on Node: through `pi.command`, and with strata-pi installed
 * into it. It needs the package registry.
 */
import assert from "node:assert/strict";
import { chmodSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { $ } from "bun";
import { bundledPi } from "../src/launcher/pi.ts";
import { createSandbox } from "../src/launcher/sandbox.ts";
import { startSimulator } from "../src/simulator/server.ts";

const root = resolve(import.meta.dir, "..");
const node = process.argv[2];
const ANSWER = "Installed and working.";
const simulator = startSimulator({
  respond: ({ strata_session }) => ({ text: strata_session ? ANSWER : "The extension is missing." }),
});
using sandbox = createSandbox();
const env = { ...sandbox.env, STRATA_BASE_URL: simulator.baseUrl };

async function check(what: string, command: string[]): Promise<void> {
  const child = Bun.spawn([...command, "-p", "hi"], { cwd: sandbox.folder, env });
  assert.equal((await new Response(child.stdout).text()).trim(), ANSWER, what);
  console.log(`✓ ${what}`);
}

const tarball = join(
  sandbox.folder,
  (await $`npm pack --silent --pack-destination ${sandbox.folder}`.cwd(root).text()).trim(),
);
let installed = "";
for (const [kind, source] of [
  ["git URL", `git+${pathToFileURL(root)}`],
  ["tarball", tarball],
] as const) {
  const folder = join(sandbox.folder, `from a ${kind}`);
  mkdirSync(folder);
  await Bun.write(join(folder, "package.json"), "{}");
  await $`${process.execPath} add --silent ${source}`.cwd(folder);
  installed = join(folder, "node_modules");
  await check(`bun add of the ${kind} gives a strata-pi that launches`, [join(installed, ".bin", "strata-pi"), "--"]);
}

const hosts = {
  Bun: [process.execPath, bundledPi()],
  ...(node && { Node: [node, bundledPi()] }),
};
if (hosts.Node) {
  const command = join(sandbox.folder, "my own pi");
  const config = join(sandbox.folder, "own.json");
  await Bun.write(command, `#!/bin/sh\nexec ${hosts.Node.map($.escape).join(" ")} "$@"\n`);
  chmodSync(command, 0o755);
  await Bun.write(config, JSON.stringify({ pi: { command } }));
  await check("pi.command runs a pi on Node", [join(installed, ".bin", "strata-pi"), "--config", config, "--"]);
}
await $`${hosts.Bun} install ${join(installed, "strata-pi")}`.env(env).quiet();
for (const [runtime, pi] of Object.entries(hosts))
  await check(`plain pi on ${runtime} loads the package`, [...pi, "--model", `strata/${simulator.engine.model}`]);
await simulator.stop();
