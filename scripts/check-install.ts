/**
 * Installs the committed project outside the checkout, as users do, and runs a launch from each install:
 * bun scripts/check-install.ts [NODE]
 *
 * With the path of Node 22.19 or newer, it also runs pi on Node: through `pi.command`, and with strata-pi installed
 * into it. It needs the package registry.
 */
import assert from "node:assert/strict";
import { chmodSync, mkdirSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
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
const folderFor = (name: string): string => mkdirSync(join(sandbox.folder, name), { recursive: true }) as string;
/** As users have it: with Node and npm, and no Bun. */
const PATH = (process.env.PATH ?? "")
  .split(delimiter)
  .filter((folder) => !Bun.which("bun", { PATH: folder }))
  .join(delimiter);
Object.assign(env, { PATH });
const npm = { ...process.env, PATH };

let prefix = "";
for (const [kind, ...source] of [
  ["git URL", `git+${pathToFileURL(root)}`],
  ["tarball with no install scripts", tarball, "--ignore-scripts"],
  ["tarball", tarball],
]) {
  prefix = folderFor(`from a ${kind}`);
  await $`npm install -g --silent --prefix ${prefix} ${source}`.env(npm);
  await check(`npm install -g of the ${kind} gives a strata-pi that launches`, [join(prefix, "bin", "strata-pi")]);
}
const cache = (await $`npm config get cache`.text()).trim();
await check("npx launches it", ["npx", "--yes", "--silent", "--cache", cache, "--package", tarball, "strata-pi"]);
const bunHome = folderFor("bun");
await $`${process.execPath} add -g --silent ${tarball}`.env({ ...npm, BUN_INSTALL: bunHome });
await check("bun add -g gives one too", [join(bunHome, "bin", "strata-pi")]);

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
  await check("pi.command runs a pi on Node", [join(prefix, "bin", "strata-pi"), "--config", config]);
}
await $`${hosts.Bun} install ${join(prefix, "lib", "node_modules", "strata-pi")}`.env(env).quiet();
for (const [runtime, pi] of Object.entries(hosts))
  await check(`plain pi on ${runtime} loads the package`, [...pi, "--model", `strata/${simulator.engine.model}`]);
await simulator.stop();
