import { expect, test } from "bun:test";
import { stripVTControlCharacters } from "node:util";
import { call, deadAddress, heavy, until, VARIANTS, world } from "../world.ts";

const [DOWN, ENTER] = ["\x1b[B", "\r"];

/** A launch in a terminal. `type` sends keys, and waits for the screen to draw `expected`. */
async function terminal(it) {
  let drawn = "";
  const data = (_, bytes) => {
    drawn += Buffer.from(bytes).toString();
  };
  const child = Bun.spawn(it.cli, {
    cwd: it.project,
    env: { ...it.env, TERM: "xterm" },
    terminal: { cols: 120, rows: 40, data },
  });
  // The warm-up leaves once pi is ready for input.
  await until(() => it.warmUps().length > 0);
  return {
    async type(keys, expected) {
      drawn = "";
      child.terminal.write(keys);
      await until(() => stripVTControlCharacters(drawn).includes(expected));
    },
    drawn: () => stripVTControlCharacters(drawn),
    [Symbol.dispose]: () => child.kill("SIGKILL"),
  };
}

test("/login asks for the endpoint, then the key, and the next launch uses both", async () => {
  const [it, other] = [world(), world({ apiKey: "sk-new" })];
  it.env.STRATA_BASE_URL = "";
  it.write("strata.json", { baseUrl: it.baseUrl, apiKey: "sk-old" });
  using screen = await terminal(it);
  await screen.type("/login", "login");
  await screen.type(ENTER, "Sign in with an API key");
  await screen.type(DOWN + ENTER, "Select provider");
  await screen.type(`Strata${ENTER}`, "Strata endpoint");
  await screen.type(`ftp://x${ENTER}`, "not an http or https address");
  await screen.type(other.baseUrl + ENTER, "API key");
  await screen.type(`sk-new${ENTER}`, "Saved API key");
  expect(it.json("strata.json")).toEqual({ baseUrl: other.baseUrl, apiKey: "sk-old", apiKeyFor: it.baseUrl });
  expect([(await it.print()).stdout, other.turns().length]).toEqual(["ok\n", 1]);
});

test("/strata completes its subcommands and the variants", async () => {
  const it = world({ fork: true, variants: VARIANTS });
  using screen = await terminal(it);
  await screen.type("/strata", "The Strata server");
  await screen.type(" ", "Switch to a variant now");
  await screen.type("load ", "q3");
  await screen.type(`${DOWN}\t`, "/strata load q3");
  await screen.type(ENTER, "loaded q3");
  expect(it.engine.active).toBe("q3");
});

test("/login ties an older key to its own server, not to an address that a launch copied beside it", async () => {
  const [it, old] = [world(), await deadAddress()];
  it.write("strata.json", { baseUrl: old, apiKey: "sk-old" });
  it.config({ strata: { baseUrl: it.baseUrl } });
  using screen = await terminal(it);
  await screen.type("/login", "login");
  await screen.type(ENTER, "Sign in with an API key");
  await screen.type(DOWN + ENTER, "Select provider");
  await screen.type(`Strata${ENTER}`, "Strata endpoint");
  await screen.type(ENTER, "API key");
  await screen.type(ENTER, "Saved API key");
  expect(it.json("strata.json").apiKeyFor).toBe(old);
});

test("a status takes one Enter, a hidden tool is drawn as itself, and the resume line names our command", async () => {
  const it = world();
  heavy(it);
  it.extension(
    "drawn",
    `pi.registerTool({ name: "paint", description: "Paints.", parameters: { type: "object" }, execute: async () => ({ content: [] }),
      renderCall: () => ({ render: () => ["Its own renderer"], invalidate() {} }) });`,
  );
  using screen = await terminal(it);
  await screen.type("/compaction stat", "The route");
  await screen.type("us", "/compaction status");
  await screen.type(ENTER, "Compaction in pi");
  it.replies.push(call("invoke_tool", { toolId: "paint" }), { text: "Painted." });
  await screen.type(`go${ENTER}`, "Painted.");
  expect([screen.drawn().includes("Its own renderer"), screen.drawn().includes("invoke_tool")]).toEqual([true, false]);
  await screen.type("\x04", " --session ");
  expect(screen.drawn()).toMatch(/To resume this session:\s+node \S*strata-pi\.cjs\S* --session /);
});
