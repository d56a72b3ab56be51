import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { bundledPi } from "../src/launcher/pi.ts";
import { Rpc } from "../src/launcher/rpc.ts";
import { textOf } from "../src/server/wire.ts";
import { startSimulator } from "../src/simulator/server.ts";
import { qwenTokens } from "./qwen.ts";

export const ROOT = resolve(import.meta.dir, "..");
export const PI = [process.execPath, bundledPi()];
export const PIXEL = {
  type: "image",
  mimeType: "image/png",
  data: "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
};
export const MODEL = "qwen3.8-flash-next-iq2_xs";
export const SCRATCH = realpathSync(mkdtempSync(join(tmpdir(), "strata-pi test ")));
export const VARIANTS = { q2: { id: "flash-q2", context: 65536 }, q3: { id: "flash-q3", context: 32768 } };

const closers = [];
export async function closeWorlds() {
  for (const close of closers.splice(0).reverse()) await close();
}

export const call = (name, args = {}) => ({ calls: [{ name, args }] });
export const lastText = (served) => textOf(served.request.messages.at(-1).content);
export const toolNames = (served) => served.request.tools.map((tool) => tool.function.name);

/** About `tokens` of Qwen's tokens, in numbered lines. */
export function filler(tag, tokens) {
  const lines = [];
  for (let used = 0; used < tokens; used += qwenTokens(`${lines.at(-1)}\n`))
    lines.push(`${tag} line ${lines.length}`.padEnd(35, "."));
  return lines.join("\n");
}

export async function until(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    if (tries > 2000) throw new Error(`Never came true: ${condition}`);
    await Bun.sleep(10);
  }
}

/** A server of the test's own, on a free port. */
export function serve(fetch) {
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  closers.push(() => server.stop(true));
  return `http://127.0.0.1:${server.port}`;
}

/** An address that the test opened and closed again. */
export async function deadAddress() {
  const simulator = startSimulator();
  await simulator.stop();
  return simulator.baseUrl;
}

/** A temporary home and project, and a simulated Strata that gives `replies` in order, then "ok". */
export function world(options = {}) {
  const home = mkdtempSync(join(SCRATCH, "home "));
  const [agent, project] = [join(home, ".pi", "agent"), join(home, "project")];
  mkdirSync(project);
  const [replies, served, asked] = [[], [], []];
  const simulator = startSimulator({
    respond(request) {
      asked.push(request);
      if (request.max_completion_tokens === 1) return { text: "." };
      const reply = replies.shift() ?? { text: "ok" };
      return typeof reply === "function" ? reply(request) : reply;
    },
    countTokens: qwenTokens,
    onServed: (request) => served.push(request),
    ...options,
  });
  closers.push(simulator.stop);
  const env = {
    HOME: home,
    PATH: process.env.PATH,
    TMPDIR: tmpdir(),
    PI_OFFLINE: "1",
    NO_COLOR: "1",
    BUN_RUNTIME_TRANSPILER_CACHE_PATH: join(SCRATCH, "bun cache"),
    STRATA_BASE_URL: simulator.baseUrl,
    // A launch with no address set must never try the usual ports.
    STRATA_PI_PORTS: new URL(simulator.baseUrl).port,
  };
  const cli = [join(ROOT, "bin", "strata-pi.cjs")];

  const it = {
    ...simulator,
    ...{ home, agent, project, env, replies, served, asked, cli },
    turns: () => served.filter(({ request }) => request.max_completion_tokens !== 1),
    warmUps: () => served.filter(({ request }) => request.max_completion_tokens === 1),
    last: () => it.turns().at(-1),
    /** Relative to pi's agent folder. */
    write(path, content) {
      const file = resolve(agent, path);
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(
        file,
        typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content),
      );
      return file;
    },
    read: (path) => readFileSync(resolve(agent, path), "utf8"),
    json: (path) => JSON.parse(it.read(path)),
    has: (path) => existsSync(resolve(agent, path)),
    config: (config) => it.write("strata-pi.config.json", config),
    /** An installed pi extension, from the body of its function. */
    extension: (name, body) => it.write(`extensions/${name}.js`, `export default function (pi) {\n${body}\n}`),
    /** Tools that answer with fixed text. */
    tools(tools) {
      it.write("extensions/stand-ins.ts", readFileSync(join(ROOT, "src/simulator/stand-in-tools.ts")));
      env.STRATA_PI_STAND_INS = it.write(
        join(home, "tools.json"),
        tools.map((tool) => ({ description: tool.name, parameters: { type: "object" }, ...tool })),
      );
    },
    async exec(command, more = {}) {
      const child = Bun.spawn(command, { cwd: project, env: { ...env, ...more }, stdio: ["ignore", "pipe", "pipe"] });
      closers.push(() => child.kill());
      const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
      return { stdout, stderr, code };
    },
    run: (args, more) => it.exec([...cli, ...args], more),
    print: (prompt = "hi", ...piArgs) => it.run(["--", ...piArgs, "-p", prompt]),
    plainPi: (...args) => it.exec([...PI, ...args]),
    /** A launch in RPC mode, or with `start` some other way to run pi. */
    async rpc(piArgs = [], start = [...cli, "--"]) {
      const pi = new Rpc([...start, "--mode", "rpc", ...piArgs], { cwd: project, env });
      const close = () => pi[Symbol.asyncDispose]();
      closers.push(close);
      const events = [];
      pi.listen((event) => events.push(event));
      await pi.send({ type: "get_state" });
      const notices = () => events.filter(({ method }) => method === "notify").map(({ message }) => message);
      const entries = async () => (await pi.send({ type: "get_entries" })).entries;
      return Object.assign(pi, {
        ...{ events, notices, entries, close },
        compactions: async () => (await entries()).filter(({ type }) => type === "compaction"),
        /** Runs a slash command, and returns what it showed. */
        async command(message) {
          const before = notices().length;
          await pi.send({ type: "prompt", message });
          return notices().slice(before).join("\n");
        },
      });
    },
  };
  it.write("settings.json", { retry: { baseDelayMs: 1 } });
  return it;
}

/** What the model reads back after each call. */
export async function results(it, calls, ...piArgs) {
  const before = it.turns().length;
  it.replies.push(...calls);
  await it.print("go", ...piArgs);
  return it
    .turns()
    .slice(before + 1)
    .map(lastText);
}

/** A catalog large enough to be hidden: 20 tools and 12 skills. */
export function heavy(it) {
  const string = (description) => ({ type: "string", description });
  const widgets = Array.from({ length: 18 }, (_, index) => ({
    name: `shop__widget_${index}`,
    description: `Reports on widget number ${index} in the warehouse, with its stock, supplier and price history.`,
    parameters: { type: "object", properties: { region: string("The warehouse's region") } },
  }));
  it.tools([
    ...widgets,
    {
      name: "github__create_issue",
      description: "Open a new issue in a GitHub repository.",
      parameters: {
        type: "object",
        properties: { title: string("The issue's title"), labels: { type: "array", items: { type: "string" } } },
        required: ["title"],
      },
      result: "Issue 7 opened.",
    },
    { name: "weather", description: "查询城市的天气预报", result: "Sunny." },
  ]);
  const skill = (name, description, body, extra = "") =>
    it.write(`skills/${name}/SKILL.md`, `---\nname: ${name}\ndescription: ${description}\n${extra}---\n${body}`);
  for (let index = 0; index < 11; index++)
    skill(`chore-${index}`, `How to do household chore number ${index} properly.`, "Scrub.");
  skill("release-notes", "Write the changelog & notes for a release.", "Run ./scripts/collect.sh first.");
  skill("private-ritual", "A secret release ritual.", "Only for the user.", "disable-model-invocation: true\n");
}
