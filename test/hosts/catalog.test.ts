import { expect, test } from "bun:test";
import { join } from "node:path";
import fc from "fast-check";
import { call, filler, heavy, lastText, PIXEL, results, toolNames, until, world } from "../world.ts";

const CORE = ["bash", "edit", "read", "recall", "write"];
const WITH_GATEWAY = [...CORE, "get_skill_content", "invoke_tool", "search_capabilities"].sort();
const issue = (args) => call("invoke_tool", { toolId: "github__create_issue", args });

function heavyWorld(options) {
  const it = world(options);
  heavy(it);
  return it;
}

function expectAppendOnly(turns) {
  for (const [index, { prompt }] of turns.slice(1).entries()) expect(prompt).toStartWith(turns[index].prompt.trimEnd());
}

test("skills and secondary tools leave the prompt, their names stay, and a search changes no tool", async () => {
  const it = heavyWorld();
  const queries = ["open an issue", "天气", "write a changelog", "zzyzx qqq"];
  const [tool, chinese, skill, miss] = await results(
    it,
    queries.map((query) => call("search_capabilities", { query })),
  );
  expect(tool).toContain("github__create_issue {title: string (The issue's title), labels?: [string]}");
  expect(chinese).toContain("- weather");
  expect(skill).toContain("release-notes: Write the changelog & notes for a release.");
  expect(miss).toStartWith("No tool or skill matches");
  expect(it.turns().map(toolNames)).toEqual(Array(5).fill(WITH_GATEWAY));
  expect(it.turns()[0].prompt).toContain("release-notes");
  expect(it.turns()[0].prompt).not.toMatch(/available_skills|household|private-ritual/);
});

test("invoke_tool reads what a small model meant, or shows the right call", async () => {
  const it = heavyWorld();
  it.extension(
    "spy",
    'pi.on("tool_result", ({ toolName, input }) => toolName.startsWith("github") && input.labels ? { content: [{ type: "text", text: JSON.stringify(input.labels) }] } : undefined);',
  );
  expect(
    await results(it, [
      issue({ title: "a" }),
      issue('{"title": "a"}'),
      call("invoke_tool", { args: '{"toolId": "github__create_issue", "args": {"title": "a"}}' }),
      call("invoke_tool", { tool: "create_issue", title: "a" }),
      issue({ title: "a", labels: '["x","y"]' }),
      issue({}),
      issue("{broken"),
      call("invoke_tool", { toolId: "github__create_isue", args: { title: "Mine" } }),
      call("invoke_tool", { toolId: "release-notes" }),
      call("get_skill_content", { skillId: "weather" }),
      call("search_capabilities", {}),
    ]),
  ).toEqual([
    ...Array(4).fill("Issue 7 opened."),
    '["x","y"]',
    expect.stringContaining('{"toolId":"github__create_issue","args":{"title":"…"}}'),
    expect.stringContaining("args must be a JSON object"),
    expect.stringMatching(/The nearest name is github__create_issue.*"title":"Mine"/),
    expect.stringContaining('get_skill_content {"skillId":"release-notes"}'),
    expect.stringContaining('invoke_tool {"toolId":"weather"'),
    expect.stringContaining("needs a query"),
  ]);
});

test("when Strata holds back a call to a hidden tool, the model has been told of invoke_tool, and its second try runs", async () => {
  const it = heavyWorld();
  expect(await results(it, [call("weather"), call("invoke_tool", { toolId: "weather" })])).toEqual(["Sunny."]);
  expect(it.turns()[0].prompt).toMatch(/run with invoke_tool\): .*weather/);
  expect(await results(it, [call("weather"), call("weather")])).toEqual(["Sunny."]);
});

test.each(["text", "call"])(
  "a hidden tool called by name runs, when the server hands it over as %s",
  async (undeclaredToolCalls) => {
    const it = heavyWorld({ undeclaredToolCalls });
    expect(
      await results(it, [call("github__create_issue", { title: "5", labels: ["x"] }), call("release-notes")]),
    ).toEqual(["Issue 7 opened.", expect.stringContaining("get_skill_content")]);
    expectAppendOnly(it.turns());
  },
);

test("a permission handler sees the real name and arguments, and its denial holds", async () => {
  const it = heavyWorld({ undeclaredToolCalls: "text" });
  it.extension(
    "gate",
    'pi.on("tool_call", ({ toolName, input }) => toolName === "github__create_issue" ? { block: true, reason: "Denied: " + input.title } : undefined);',
  );
  expect(await results(it, [issue({ title: "a" }), call("github__create_issue", { title: "b" })])).toEqual([
    "Denied: a",
    "Denied: b",
  ]);
});

test("invoke_tool passes on images, errors and cancellation", async () => {
  const it = heavyWorld({ vision: true });
  it.extension(
    "more",
    `const add = (name, execute) => pi.registerTool({ name, description: name, parameters: { type: "object" }, execute });
    add("snap", async () => ({ content: [{ type: "image", data: "${PIXEL.data}", mimeType: "image/png" }] }));
    add("boom", async () => { throw new Error("It broke."); });
    add("hang", (_id, _args, signal) => new Promise((_, reject) => signal.addEventListener("abort", () => reject(new Error("Stopped.")))));`,
  );
  it.replies.push(...["snap", "boom", "hang"].map((toolId) => call("invoke_tool", { toolId })));
  const pi = await it.rpc();
  const run = pi.prompt("go");
  await until(() => pi.events.some(({ toolName }) => toolName === "hang"));
  await Bun.sleep(100);
  await pi.send({ type: "abort" });
  await run;
  const outcomes = (await pi.entries()).flatMap(({ message }) =>
    message?.role === "toolResult" ? [[message.isError, message.content[0].text ?? message.content[0].type]] : [],
  );
  expect(outcomes).toEqual([
    [false, "image"],
    [true, "It broke."],
    [true, expect.stringMatching(/Stopped|abort/)],
  ]);
});

test("a skill comes with its folder, /skill: still works, and a skill hidden from the model stays hidden", async () => {
  const it = heavyWorld();
  it.write("skills/marked/SKILL.md", "\ufeff---\r\nname: marked\r\ndescription: Saved on Windows.\r\n---\r\nBeep\x07.");
  const [loaded, marked, hidden, searched] = await results(it, [
    ...["release-notes", "marked", "private-ritual"].map((skillId) => call("get_skill_content", { skillId })),
    call("search_capabilities", { query: "secret ritual" }),
  ]);
  expect(loaded).toEndWith(`${join(it.agent, "skills/release-notes")}\n\nRun ./scripts/collect.sh first.`);
  expect(marked).toEndWith("marked\n\nBeep\\u0007.");
  expect(hidden).toStartWith("There is no skill");
  expect(searched).not.toContain("private-ritual");
  await it.print("/skill:private-ritual now");
  expect(lastText(it.last())).toContain("Only for the user.");
});

test("a tool that connects late is announced and found, and the prompt only grows", async () => {
  const it = heavyWorld();
  it.extension(
    "late",
    `pi.registerCommand("connect", { handler: async () => pi.registerTool({ name: "telescope", description: "Look at the stars.", promptSnippet: "Stars",
    parameters: { type: "object" }, execute: async () => ({ content: [{ type: "text", text: "Saturn." }] }) }) });`,
  );
  const pi = await it.rpc();
  await pi.prompt("one");
  await pi.command("/connect");
  it.replies.push(call("search_capabilities", { query: "stars" }), call("invoke_tool", { toolId: "telescope" }));
  await pi.prompt("two");
  expect(it.turns().slice(1).map(lastText)).toEqual([
    expect.stringContaining("telescope"),
    expect.stringContaining("- telescope"),
    "Saturn.",
  ]);
  expectAppendOnly(it.turns());
});

test("pinned tools stay declared, and tools that the user turned off stay off", async () => {
  const it = heavyWorld();
  it.write("trust.json", { [it.project]: true });
  it.write(join(it.project, ".pi/ratel.json"), { alwaysActiveTools: ["read", "github__*"], topKTools: 2 });
  const calls = [
    call("invoke_tool", { toolId: "weather" }),
    call("invoke_tool", { toolId: "grep", args: { pattern: "a" } }),
    call("search_capabilities", { query: "widget" }),
  ];
  const [off, inactive, found] = await results(it, calls, "--exclude-tools", "weather");
  expect(toolNames(it.last())).toEqual([
    "get_skill_content",
    "github__create_issue",
    "invoke_tool",
    "read",
    "recall",
    "search_capabilities",
  ]);
  for (const text of [off, inactive]) expect(text).toStartWith("There is no tool");
  expect(found.match(/^- shop/gm)).toHaveLength(2);
});

test("a small catalog is not hidden, nor a large one without the gateway", async () => {
  const small = world();
  small.tools([{ name: "tiny" }]);
  await small.print();
  expect(toolNames(small.last())).toEqual([...CORE, "tiny"].sort());

  const it = heavyWorld();
  await it.print("hi", "--tools", "read,weather");
  expect([toolNames(it.last()), it.last().prompt.includes("household")]).toEqual([["read", "weather"], true]);
  it.config({ catalog: { enabled: false } });
  await it.print();
  expect(toolNames(it.last())).toHaveLength(25);
});

test.each([
  [{}, [false, false, true, true]],
  [{ activation: "always" }, [true, true, true, true]],
  [{ activation: "never" }, [false, false, false, false]],
  [{ enableDynamicActivation: false }, [false, false, false, false]],
])("with %j a tool is declared after [search, use, compaction, resume]: %j", async (catalog, expected) => {
  const it = heavyWorld();
  it.config({ catalog });
  const pi = await it.rpc();
  const seen = [];
  const turn = async (session, text, ...replies) => {
    it.replies.push(...replies);
    await session.prompt(text);
    seen.push(toolNames(it.last()).includes("github__create_issue"));
  };
  await turn(pi, filler("a", 5000), call("search_capabilities", { query: "open an issue" }));
  await turn(pi, filler("b", 5000), issue({ title: "a" }));
  await pi.send({ type: "compact" });
  await turn(pi, "c");
  await pi.close();
  await turn(await it.rpc(["--continue"]), "d");
  expect(seen).toEqual(expected);
  expectAppendOnly(it.turns().slice(-2));
});

test("between two compactions every request starts with the whole of the one before", async () => {
  const step = fc.constantFrom(
    call("search_capabilities", { query: "open an issue" }),
    issue({ title: "a" }),
    call("weather"),
    call("get_skill_content", { skillId: "chore-1" }),
    call("recall", { query: "issue" }),
    { thinking: "Hmm.", ...call("bash", { command: "seq 1 1500" }) },
  );
  const runs = fc.array(fc.array(step, { maxLength: 8, size: "max" }), { minLength: 8, maxLength: 10 });
  await fc.assert(
    fc.asyncProperty(runs, async (script) => {
      const it = heavyWorld({ context: 12288, undeclaredToolCalls: "text" });
      const pi = await it.rpc();
      for (const steps of script) {
        it.replies.push(...steps, { text: "Done." });
        await pi.prompt(filler("go", 800));
      }
      const stretches = Map.groupBy(it.turns(), ({ request }) => JSON.stringify(request.messages[1]));
      expect(stretches.size).toBeWithin(2, (await pi.compactions()).length + 2);
      for (const turns of stretches.values()) expectAppendOnly(turns);
    }),
    { numRuns: 3, endOnFailure: true },
  );
});

test("/catalog reports savings that match the prompt, and searches, toggles and reloads", async () => {
  const it = heavyWorld();
  const pi = await it.rpc();
  const status = await pi.command("/catalog status");
  expect(status).toContain("20 tools and 12 of 12 skills hidden; 8 tools declared");
  expect(await pi.command("/ratel search changelog")).toContain("release-notes");
  await pi.prompt("one");
  const hiddenSize = it.last().promptTokens;
  await pi.command("/catalog toggle");
  await pi.prompt("two");
  expect(it.last().prompt).toContain("household");

  it.write("skills/fresh/SKILL.md", "---\nname: fresh\ndescription: Bake sourdough.\n---\nKnead.");
  await pi.command("/catalog reload");
  expect(await pi.command("/catalog search sourdough")).toContain("- fresh");

  const open = heavyWorld();
  open.config({ catalog: { enabled: false } });
  await open.print("one");
  const claimed = Number(/about ([\d,]+) tokens/.exec(status)[1].replace(",", ""));
  expect(claimed / (open.last().promptTokens - hiddenSize)).toBeWithin(0.8, 1.2);
});
