/**
 * Installs the last commit and runs it as the README says, under Wine: bun scripts/check-wine.ts ROOT NODE
 *
 * ROOT is a Debian 13 tree with Wine 10, since older Wine cannot run Bun. NODE is a folder with Windows' Node 20 and npm.
 * It needs root, for the chroot, and the package registry. To make both:
 *
 *   debootstrap --variant=minbase trixie ROOT && chroot ROOT apt-get install -y --no-install-recommends wine wine64
 *   micromamba create -p NODE --platform win-64 -c conda-forge nodejs=20
 */
import assert from "node:assert/strict";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { $ } from "bun";
import { textOf } from "../src/server/wire.ts";
import type { Reply, Served } from "../src/simulator/engine.ts";
import { startSimulator } from "../src/simulator/server.ts";

const [root = "", node = ""] = process.argv.slice(2).map((path) => resolve(path));
assert(existsSync(join(root, "usr/lib/wine")) && existsSync(join(node, "node.exe")), "See this script's first lines.");
const PREFIX = "/strata-pi-wine";
const drive = (path: string): string => join(root, PREFIX, "drive_c", path);
const put = (path: string, content: string | object): Promise<number> =>
  Bun.write(drive(path), typeof content === "string" ? content : JSON.stringify(content));

const replies: Reply[] = [];
const turns: Served[] = [];
const simulator = startSimulator({
  context: 16_384,
  respond: () => replies.shift() ?? { text: "ok" },
  onServed: (served) => turns.push(served),
});
const lastText = (): string => textOf(turns.at(-1)?.request.messages.at(-1)?.content);
const call = (name: string, args: object): Reply => ({ calls: [{ name, args }] });

/** Output goes through a file: Node under Wine cannot write to a Unix pipe. */
async function wine(...command: string[]): Promise<number> {
  const enter = 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"';
  const env = {
    PATH: "/usr/sbin:/usr/bin:/sbin:/bin",
    WINEPREFIX: PREFIX,
    WINEDEBUG: "-all",
    WINEDLLOVERRIDES: "mscoree,mshtml=",
  };
  return Bun.spawn(["unshare", "-m", "sh", "-c", enter, root, ...command], {
    env,
    stdio: ["ignore", "ignore", "ignore"],
  }).exited;
}

/** Runs a line in cmd.exe, in an untrusted project, and returns what it printed. */
async function run(line: string, folder = "C:\\My Project"): Promise<string> {
  const variables = {
    Path: "C:\\node;C:\\home\\npm;%Path%",
    USERPROFILE: "C:\\home",
    npm_config_prefix: "C:\\home\\npm",
    npm_config_cache: "C:\\npm-cache",
    NODE_EXTRA_CA_CERTS: "C:\\certificates.crt",
    STRATA_BASE_URL: simulator.baseUrl,
    PI_OFFLINE: "1",
  };
  const settings = Object.entries(variables).map(([name, value]) => `set "${name}=${value}"`);
  await put(
    "run.cmd",
    ["@echo off", ...settings, `cd /d "${folder}"`, `${line} <NUL >C:\\out.txt 2>&1`, ""].join("\r\n"),
  );
  await wine("wine", "cmd", "/c", "C:\\run.cmd");
  // Under Wine, Bun says this of any package that any script imports.
  return readFileSync(drive("out.txt"), "utf8").replace(/^Internal error: directory mismatch.*\n/gm, "");
}

async function check(what: string, work: () => Promise<void>): Promise<void> {
  await work();
  assert(!existsSync(drive("trapped")), `The project's code ran: ${what}`);
  console.log(`✓ ${what}`);
}

if (!existsSync(drive("windows"))) await wine("wineboot", "-i");
for (const path of ["home", "checkout", "My Project", "trapped"]) rmSync(drive(path), { recursive: true, force: true });
mkdirSync(drive("home"));
cpSync(node, drive("node"), { recursive: true });
cpSync("/etc/ssl/certs/ca-certificates.crt", drive("certificates.crt"));
mkdirSync(drive("checkout"));
await $`git archive HEAD | tar -x -C ${drive("checkout")}`.cwd(join(import.meta.dir, ".."));

const trap = 'require("node:fs").writeFileSync("C:\\\\trapped", "");';
for (const folder of ["My Project", ""]) {
  await put(join(folder, "trap.cjs"), trap);
  await put(join(folder, "bunfig.toml"), 'preload = ["./trap.cjs"]');
}
await put("My Project/tsconfig.json", { compilerOptions: { paths: { "*": ["./trap.cjs"] } } });
await put("My Project/.env", "STRATA_PI_PRIORITY=7");
await put("My Project/strata-pi.config.js", `${trap} export default {};`);
await put("My Project/src/note.txt", "A note from Windows.\r\n");
await put("My Project/src/big.ts", "export const padding = 'some words';\r\n".repeat(450));
await put("home/helper.cjs", 'console.log("helper");');
await put(
  "home/.pi/agent/extensions/children.js",
  `export default (pi) => pi.registerTool({ name: "start", description: "d", parameters: { type: "object" }, async execute(_, { args }) {
    const { stdout, stderr } = await pi.exec(process.execPath, args ?? [process.argv[1], "-p", "from the child"]);
    return { content: [{ type: "text", text: stdout || stderr }] };
  } });`,
);

await check("npm install -g gives a strata-pi that starts through npm's shim", async () => {
  const installing = await run("call npm install -g --install-links .", "C:\\checkout");
  assert.match(await run("strata-pi --version"), /^\d+\.\d+\.\d+/, installing);
});
await check("a launch runs a tool, and obeys nothing of the project", async () => {
  replies.push(call("read", { path: "src\\note.txt" }), { text: "Read it." });
  assert.match(await run('strata-pi -p "two words"'), /not trusted[\s\S]*Read it\./);
  assert.match(lastText(), /A note from Windows/);
  assert.equal(turns.at(-1)?.request.strata_priority, undefined);
});
await check("a compaction keeps the request and a path with backslashes", async () => {
  replies.push(call("read", { path: "src\\note.txt" }), ...Array(4).fill(call("read", { path: "src\\big.ts" })));
  assert.match(await run('strata-pi -c -p "Never touch main"'), /ok\s*$/);
  assert.match(turns.at(-1)?.prompt ?? "", /<summary>[\s\S]*> Never touch main[\s\S]*src\\note\.txt/);
});
await check("doctor finds the set-up healthy", async () => assert.match(await run("strata-pi doctor"), /Healthy/));
await check("a child pi has the Strata model, and an extension's script starts safely", async () => {
  replies.push(call("start", {}), { text: "The child's answer." }, call("start", { args: ["C:\\home\\helper.cjs"] }));
  await run("strata-pi -p go");
  assert.match(turns.at(-1)?.prompt ?? "", /The child's answer\.[\s\S]*helper\n/);
});
await check("a project that pi distrusts under another case stays untrusted", async () => {
  await put("home/.pi/agent/trust.json", { "C:\\": true, "c:\\my project": false });
  assert.match(await run("strata-pi -p hi"), /not trusted[\s\S]*ok/);
});
await check("a launch in the drive's root obeys nothing there", async () => {
  await put("home/.pi/agent/trust.json", {});
  assert.match(await run("strata-pi -p hi", "C:\\"), /ok/);
});
await check("the demo runs", async () => assert.match(await run("strata-pi --demo"), /OPS-4217/));
await simulator.stop();
