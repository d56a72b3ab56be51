/**
 * Runs popular extensions under a launch, each beside pi's permission, todo and plan-mode examples, against the simulator:
 * bun scripts/check-extensions.ts [FOLDER]
 *
 * It installs them from the package registry, into FOLDER if one is named. A background subagent needs Node 22.19 or
 * newer as `node` on the PATH.
 */
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { $ } from "bun";
import { bundledPi, STRATA_PI } from "../src/launcher/pi.ts";
import { Rpc } from "../src/launcher/rpc.ts";
import { createSandbox } from "../src/launcher/sandbox.ts";
import { type ChatRequest, textOf } from "../src/server/wire.ts";
import type { Reply, Served } from "../src/simulator/engine.ts";
import { startSimulator } from "../src/simulator/server.ts";

const PACKAGES = { "pi-subagents": "0.88.1", "pi-mcp-adapter": "2.36.0", "context-mode": "1.0.169" };
const EXAMPLES = ["permission-gate.ts", "todo.ts", "plan-mode/index.ts"];
/** Two counts of the same place in a prompt differ by a header or two. */
const MOST_REREAD_TOKENS = 64;
const CHILD_TASK = "Survey the notes for the parent";

using packages = createSandbox();
const folder = resolve(process.argv[2] ?? packages.folder);
if (!existsSync(join(folder, "node_modules"))) {
  const names = Object.entries(PACKAGES).map(([name, version]) => `${name}@${version}`);
  await $`npm install --silent --legacy-peer-deps --prefix ${folder} ${names}`;
}

const call = (name: string, args: object): Reply => ({ calls: [{ name, args }] });
const invoke = (toolId: string, args: object): Reply => call("invoke_tool", { toolId, args });
const lastText = ({ request }: Served): string => textOf(request.messages.at(-1)?.content);
const isChild = ({ messages }: ChatRequest): boolean => textOf(messages[1]?.content).includes(CHILD_TASK);

/** What the server read again, though it had it after the turn before. */
const reread = (turns: Served[]): number[] =>
  turns.slice(1).map(({ cachedTokens }, at) => Math.max(0, (turns[at] as Served).promptTokens - cachedTokens));

async function until(what: string, condition: () => boolean): Promise<void> {
  for (let tries = 0; !condition(); tries++) {
    assert(tries < 600, what);
    await Bun.sleep(100);
  }
}

class Trial {
  readonly sandbox = createSandbox();
  readonly replies: Reply[] = [];
  readonly parent: Served[] = [];
  readonly children: Served[] = [];
  readonly simulator = startSimulator({
    fork: true,
    respond: (request) => {
      if (request.max_completion_tokens === 1) return { text: "." };
      if (!isChild(request)) return this.replies.shift() ?? { text: "ok" };
      return request.messages.length < 14 ? call("read", { path: "notes.md" }) : { text: "Surveyed." };
    },
    onServed: (served) => {
      if (served.request.max_completion_tokens !== 1)
        (isChild(served.request) ? this.children : this.parent).push(served);
    },
  });

  start(...args: string[]): Rpc {
    const examples = EXAMPLES.flatMap((name) => ["-e", join(bundledPi(), "../../../examples/extensions", name)]);
    const env = { ...this.sandbox.env, STRATA_BASE_URL: this.simulator.baseUrl };
    return new Rpc([...STRATA_PI, "--", "--mode", "rpc", ...examples, ...args], { cwd: this.sandbox.folder, env });
  }

  /** The result of the model's last call. */
  async ask(pi: Rpc, prompt: string, ...replies: Reply[]): Promise<string> {
    this.replies.push(...replies);
    await pi.prompt(prompt);
    return lastText(this.parent.at(-1) as Served);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.simulator.stop();
    this.sandbox[Symbol.dispose]();
  }
}

const OWN_CHECKS: Record<keyof typeof PACKAGES, (trial: Trial, pi: Rpc) => Promise<string>> = {
  async "pi-subagents"(trial, pi) {
    const found = await trial.ask(pi, "Search.", call("search_capabilities", { query: "launch a workflow subagent" }));
    assert.doesNotMatch(found, /subagent_launch/);
    const figures: string[] = [];
    for (const isBackground of [false, true]) {
      const args = { agent: "scout", task: CHILD_TASK, async: isBackground };
      const result = await trial.ask(pi, "Delegate.", invoke("subagent", args));
      await until(`The child did not finish: ${result}`, () => trial.children.length === 7);
      const turns = trial.children.splice(0);
      const [{ request }] = turns as [Served];
      assert(request.strata_session && request.strata_session !== trial.parent[0]?.request.strata_session);
      assert(Math.max(...reread(turns)) <= MOST_REREAD_TOKENS, `The child read again: ${reread(turns)}`);
      const read = turns.reduce((sum, turn) => sum + turn.promptTokens - turn.cachedTokens, 0);
      const all = turns.reduce((sum, turn) => sum + turn.promptTokens, 0);
      const hasRecall = request.tools?.some((tool) => tool.function.name === "recall");
      figures.push(
        `a ${isBackground ? "background" : "foreground"} child read ${read} of ${all} tokens${hasRecall ? ", with recall" : ""}`,
      );
    }
    await Bun.sleep(3000);
    return figures.join("; ");
  },
  async "pi-mcp-adapter"(trial, pi) {
    assert.match(await trial.ask(pi, "Find.", call("search_capabilities", { query: "support ticket" })), /behind mcp/);
    await trial.ask(pi, "Connect.", invoke("mcp", { connect: "desk" }));
    assert.match(await trial.ask(pi, "Look it up.", invoke("mcp", { tool: "desk_lookup_ticket" })), /Ticket 7/);
    return "a search points to mcp, and its tool runs";
  },
  async "context-mode"(trial, pi) {
    for (let round = 0; round < 8; round++)
      await trial.ask(pi, `Never use tabs in file ${round}.`, call("write", { path: `f${round}.txt`, content: "x" }));
    return "eight follow-up prompts";
  },
};

for (const [name, check] of Object.entries(OWN_CHECKS)) {
  await using trial = new Trial();
  const { folder: home, env } = trial.sandbox;
  const agent = (file: string): string => join(env.PI_CODING_AGENT_DIR as string, file);
  await Bun.write(join(home, "notes.md"), "A line of the notes.\n".repeat(300));
  await Bun.write(agent("settings.json"), JSON.stringify({ packages: [join(folder, "node_modules", name)] }));
  const desk = {
    command: process.execPath,
    args: [join(import.meta.dir, "../test/hosts/mcp-server.ts"), join(home, "notes.md")],
  };
  if (name === "pi-mcp-adapter")
    await Bun.write(join(home, ".config/mcp/mcp.json"), JSON.stringify({ mcpServers: { desk } }));
  let own: string;
  {
    await using pi = trial.start();
    pi.listen(({ method, id }) => {
      if (method === "select")
        pi.process.stdin.write(`${JSON.stringify({ type: "extension_ui_response", id, cancelled: true })}\n`);
    });
    await trial.ask(pi, "Read the notes.", ...Array(6).fill(call("read", { path: "notes.md" })));
    assert.match(await trial.ask(pi, "Note it.", invoke("todo", { action: "add", text: "Ship" })), /Added/);
    assert.match(await trial.ask(pi, "Clean.", call("bash", { command: "rm -rf ./nothing" })), /Blocked/);
    for (const isPlanning of [true, false, true, false]) {
      await pi.send({ type: "prompt", message: "/plan" });
      const result = await trial.ask(pi, "Write.", call("write", { path: "out.txt", content: "x" }));
      assert.equal(/Successfully/.test(result), !isPlanning, result);
    }
    own = await check(trial, pi);
  }
  await using resumed = trial.start("--continue");
  await resumed.send({ type: "get_state" });
  await Bun.sleep(1500);
  assert.match(await trial.ask(resumed, "List.", invoke("todo", { action: "list" })), /Ship/);
  const again = reread(trial.parent);
  assert(Math.max(...again) <= MOST_REREAD_TOKENS, `${name}: tokens read again, by turn: ${again}`);
  console.log(`✓ ${name}: ${trial.parent.length} turns with no re-read; ${own}`);
}
