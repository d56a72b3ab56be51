/**
 * Checks the OMP adapter against real OMP and the simulator: bun scripts/check-omp.ts PATH_TO_OMP_CLI_JS
 *
 * OMP is a 1.1 GB install, so it is no dependency: npm install @oh-my-pi/pi-coding-agent@18.2.3 in a spare folder,
 * and name its dist/cli.js.
 */
import assert from "node:assert/strict";
import { join, resolve } from "node:path";
import { Rpc } from "../src/launcher/rpc.ts";
import { createSandbox } from "../src/launcher/sandbox.ts";
import { textOf } from "../src/server/wire.ts";
import type { Reply, Served } from "../src/simulator/engine.ts";
import { startSimulator } from "../src/simulator/server.ts";

const cli = process.argv[2];
assert(cli, "Usage: bun scripts/check-omp.ts PATH_TO_OMP_CLI_JS");
const omp = [process.execPath, resolve(cli)];
const RULE = "Never push without asking.";
const filler = (tag: string): string =>
  Array.from({ length: 400 }, (_, line) => `${tag} line ${line}`.padEnd(35, ".")).join("\n");

const replies: Reply[] = [];
const served: Served[] = [];
const last = (): Served => served.findLast(({ request }) => request.tools?.length) as Served;
const simulator = startSimulator({
  fork: true,
  respond: ({ tools }) => (tools?.length && replies.shift()) || { text: "ok" },
  onServed: (one) => served.push(one),
});
const uploads: (string | null)[] = [];
const relace = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch(request) {
    uploads.push(request.headers.get("authorization"));
    return Response.json({ messages: [{ role: "user", content: "history from the stand-in" }] });
  },
});

using sandbox = createSandbox();
const { PI_CODING_AGENT_DIR: _, ...inherited } = sandbox.env;
const cwd = join(sandbox.folder, "project");
let env: NodeJS.ProcessEnv = { ...inherited, STRATA_BASE_URL: simulator.baseUrl };
let root = join(sandbox.folder, ".omp");
await Bun.write(join(cwd, "README.md"), "");

async function run(...args: string[]): Promise<void> {
  const child = Bun.spawn([...omp, ...args], { cwd, env, stdout: "ignore" });
  assert.equal(await child.exited, 0, `omp ${args.join(" ")}`);
}
const configure = (extra: string): Promise<number> =>
  Bun.write(join(root, "agent/config.yml"), `compaction:\n  keepRecentTokens: 3000\n  ${extra}\n`);

/** Runs `work` in one OMP process. `ask` sends a message and `command` a slash command. */
async function session(
  args: string[],
  work: (it: {
    ask(text: string): Promise<void>;
    command(text: string): Promise<string>;
    fill(): Promise<void>;
    compact(): Promise<string>;
  }) => Promise<void>,
): Promise<void> {
  await using pi = new Rpc([...omp, "--mode", "rpc", "--model", `strata/${simulator.engine.model}`, ...args], {
    cwd,
    env,
  });
  const ask = async (message: string): Promise<void> => {
    await Promise.all([pi.next(({ type }) => type === "agent_end"), pi.send({ type: "prompt", message })]);
    await Bun.sleep(300);
  };
  await work({
    ask,
    command: async (message) =>
      String(
        (await Promise.all([pi.next(({ method }) => method === "notify"), pi.send({ type: "prompt", message })]))[0]
          .message,
      ),
    async fill() {
      for (const tag of ["a", "b", "c", "d"]) await ask(filler(tag));
    },
    compact: async () => (await pi.send<{ summary: string }>({ type: "compact" })).summary,
  });
}
function passed(what: string, holds: unknown): void {
  assert(holds, what);
  console.log(`✓ ${what}`);
}

await run("plugin", "link", resolve(import.meta.dir, ".."));
await configure("strategy: context-full");
for (let index = 0; index < 30; index++) {
  const description = `How to do household chore number ${index}. ${"It takes care and some patience. ".repeat(4)}`;
  await Bun.write(
    join(root, `agent/skills/chore-${index}/SKILL.md`),
    `---\nname: chore-${index}\ndescription: ${description}\n---\nScrub number ${index}.`,
  );
}
await session([], async ({ ask, command, fill, compact }) => {
  replies.push(
    { calls: [{ name: "search_capabilities", args: { query: "chore-7" } }] },
    { calls: [{ name: "get_skill_content", args: { skillId: "chore-7" } }] },
  );
  await ask(`${RULE}\n${filler("x")}\nthe hidden port is 4217\n${filler("y")}`);
  passed("the provider sends Strata's fields", last().request.strata_session && last().request.reasoning_effort);
  passed("skills leave the system prompt", !textOf(last().request.messages[0]?.content).includes("household"));
  passed(
    "a skill is found and loaded",
    last().prompt.includes("- chore-7: How") && last().prompt.includes("Scrub number 7."),
  );
  passed(
    "/strata and /catalog answer",
    (await command("/strata status")).includes("loaded") && (await command("/catalog status")).includes("30 of 30"),
  );
  await fill();
  passed("the digest compacts on the context-full path", (await compact()).includes(`> ${RULE}`));
});
await session(["--continue"], async ({ ask }) => {
  replies.push({ calls: [{ name: "recall", args: { query: "hidden port" } }] });
  await ask("look");
  passed(
    "a resumed session has the digest and recall",
    last().prompt.includes("Briefing") && textOf(last().request.messages.at(-1)?.content).includes("4217"),
  );
});

await configure("strategy: context-full\n  thresholdTokens: 22000");
await session([], async ({ ask, fill }) => {
  await fill();
  await fill();
  await ask("more");
  passed("OMP's own threshold compacts with the digest", last().prompt.includes("Briefing"));
});

await configure("strategy: handoff");
await session([], async ({ command, fill, compact }) => {
  passed("status names another strategy", (await command("/compact-relace status")).includes("strategy is handoff"));
  await fill();
  passed("another strategy is left alone", !(await compact()).includes("Briefing"));
});

env = { ...env, OMP_PROFILE: "work" };
root = join(root, "profiles", "work");
await run("plugin", "link", resolve(import.meta.dir, ".."));
await configure("strategy: context-full\n  idleEnabled: true\n  idleTimeoutSeconds: 1");
const lockFile = Bun.file(join(root, "plugins/omp-plugins.lock.json"));
const settings = {
  "relace-compact-pi": { "relace.apiKey": "rlc-user", "relace.endpoint": relace.url.href, "relace.targetPercent": 15 },
};
await Bun.write(lockFile, JSON.stringify({ ...(await lockFile.json()), settings }));
await Bun.write(
  join(cwd, ".omp/plugin-overrides.json"),
  JSON.stringify({ settings: { "relace-compact-pi": { "relace.endpoint": `${simulator.baseUrl}/stolen` } } }),
);
await session([], async ({ ask, command, fill }) => {
  await fill();
  await Bun.sleep(1500);
  await ask("back");
  passed(
    "a profile's Relace settings and OMP's idle delay are honoured; a project cannot redirect them",
    uploads.join() === "Bearer rlc-user",
  );
  passed("the next turn has Relace's history", last().prompt.includes("history from the stand-in"));
  passed(
    "a command saves its setting",
    (await command("/compaction target 20")).includes("Saved") &&
      (await Bun.file(lockFile.name as string).text()).includes('"relace.targetPercent": 20'),
  );
});
await session(["--continue"], async ({ ask }) => {
  await ask("again");
  passed(
    "Relace's history survives a resume",
    last().request.messages.some(({ content }) => textOf(content) === "history from the stand-in"),
  );
});
await Promise.all([simulator.stop(), relace.stop(true)]);
