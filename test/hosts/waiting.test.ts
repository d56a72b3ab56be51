import { expect, test } from "bun:test";
import { join } from "node:path";
import fc from "fast-check";
import { kindOf } from "../../src/context/output-kinds.ts";
import { limitOutput } from "../../src/context/output-limit.ts";
import { recall } from "../../src/context/recall.ts";
import { call, filler, lastText, until, world } from "../world.ts";

const BUILD = Array.from({ length: 1200 }, (_, at) =>
  at === 600 ? "error: cannot find module lexer\n    at src/parse.ts:7" : `compiled unit ${at} of the tree`,
).join("\n");

test("long output keeps its ends and its errors, never changes, and recall reaches the rest", async () => {
  const it = world({ context: 32768 });
  it.write(join(it.project, "build.log"), BUILD);
  const pointer = (request) => /from id (\w+):(\d+)/.exec(JSON.stringify(request.messages));
  it.replies.push(
    call("bash", { command: "cat build.log" }),
    (request) => call("recall", { id: pointer(request)[1], query: "unit 333 of" }),
    (request) => call("recall", { id: pointer(request).slice(1).join(":") }),
  );
  const pi = await it.rpc();
  await pi.prompt("Build.");
  const [shown, found, page] = it.turns().slice(1).map(lastText);
  expect(shown).toMatch(
    /^compiled unit 0 [\s\S]*unit 599 .*\nerror: cannot.*\n.*parse\.ts:7[\s\S]*unit 1199 .*\n\[Shortened/,
  );
  expect(shown.length).toBeLessThan(BUILD.length / 6);
  expect(found).toContain("compiled unit 333 of the tree");
  expect(page).toContain(`\ncompiled unit ${Number(/unit (\d+).*\n\[…/.exec(shown)[1]) + 1} of`);
  expect((await pi.entries()).find(({ message }) => message?.role === "toolResult").message.content[0].text).toBe(
    BUILD,
  );
  await pi.close();
  await it.print("And now?", "--continue");
  expect(it.last().prompt).toStartWith(it.turns()[3].prompt.trimEnd());
});

test.each([
  ["a source file", {}, call("read", { path: "big.ts" }), true],
  ["a source file through the shell", {}, call("bash", { command: "cd . && cat big.ts" }), true],
  ["a diff", {}, call("bash", { command: "diff big.ts /dev/null" }), true],
  ["a lock file", {}, call("read", { path: "package-lock.json" }), false],
  ["a search", {}, call("bash", { command: "grep -n line big.ts" }), false],
  ["a search with the limit off", { limitOutput: false }, call("bash", { command: "grep -n line big.ts" }), true],
])("at 32K, 5,000 tokens of %s", async (_, compaction, reply, staysWhole) => {
  const it = world({ context: 32768 });
  it.config({ compaction });
  for (const name of ["big.ts", "package-lock.json"]) it.write(join(it.project, name), filler("code", 5000));
  it.replies.push(reply);
  await it.print();
  expect(lastText(it.last()).includes("code line 200.")).toBe(staysWhole);
});

test("any limited output is well-formed and near its size", () => {
  const line = fc.oneof(
    fc.string({ unit: "grapheme", maxLength: 900, size: "max" }),
    fc.lorem(),
    fc.lorem().map((text) => `error: ${text}`),
  );
  fc.assert(
    fc.property(
      fc.array(line, { maxLength: 150, size: "max" }),
      fc.integer({ min: 1300, max: 12000 }),
      (lines, chars) => {
        const { text } = limitOutput({ role: "toolResult", content: lines.join("\n") }, chars, "id", "recall")
          .content[0];
        expect(text.isWellFormed()).toBe(true);
        expect(text.length).toBeLessThan(chars * 1.2 + 1500);
      },
    ),
    { numRuns: 40 },
  );
});

/** A run that has nearly filled a 32K window when it calls `last`. */
function filling(last, options) {
  const it = world({ context: 32768, ...options });
  it.write(join(it.project, "part.ts"), filler("part", 6200));
  it.replies.push(...Array(4).fill(call("read", { path: "part.ts" })), last);
  return it;
}
const UNTIL_RELEASED = call("bash", { command: "until [ -e released ]; do sleep 0.05; done; echo passed" });

test("while a slow tool runs the compacted prompt is read, and the next turn reads only the result", async () => {
  const it = filling(UNTIL_RELEASED, { fork: true });
  const run = it.print();
  await until(() => it.warmUps().length > 0);
  it.write(join(it.project, "released"), "");
  await run;
  const [{ request }] = it.warmUps();
  expect([request.messages.at(-1).role, request.strata_drop, request.strata_prefix]).toEqual([
    "assistant",
    undefined,
    undefined,
  ]);
  expect([lastText(it.last()).trim(), it.last().prompt.includes("<summary>")]).toEqual(["passed", true]);
  expect(it.last().promptTokens - it.last().cachedTokens).toBeLessThan(40);
});

test("the switch is made even when the slow tool is stopped", async () => {
  const it = filling(UNTIL_RELEASED);
  const pi = await it.rpc();
  const run = pi.prompt("go");
  await until(() => it.warmUps().some(({ prompt }) => prompt.includes("<summary>")));
  await pi.send({ type: "abort" });
  await run;
  await pi.prompt("Skip that.");
  expect(it.last().prompt).toContain("<summary>");
  expect(it.last().promptTokens - it.last().cachedTokens).toBeLessThan(100);
});

test("a quick tool starts no compaction", async () => {
  const it = filling(call("bash", { command: "true" }));
  await it.print();
  expect([it.warmUps(), it.last().prompt.includes("<summary>")]).toEqual([[], false]);
});

test("/context adds up to the server's count, and a pin holds through a resume and a compaction", async () => {
  const it = world({ context: 32768 });
  it.write(join(it.project, "plan.md"), "Step nine is the lexer.");
  it.write(join(it.project, "huge.md"), filler("huge", 9000));
  const pi = await it.rpc();
  it.replies.push(call("bash", { command: "seq 100 300" }));
  await pi.prompt("Count.");
  const view = await pi.command("/context");
  const numbers = (pattern) => [...view.matchAll(pattern)].map((match) => Number(match[1].replace(",", "")));
  expect(numbers(/^Context: ([\d,]+)/g)[0] - it.last().promptTokens).toBeWithin(0, 20);
  expect(numbers(/ ([\d,]+) +\d+% /g).reduce((a, b) => a + b)).toBeWithin(32700, 32800);
  expect(Math.max(...view.split("\n").map((line) => line.length))).toBeLessThan(78);

  const id = /(\w{8}) .*seq 100 300/.exec(view)[1];
  for (const name of [id, "@plan.md"])
    expect(await pi.command(`/context pin ${name}`)).toStartWith("Compactions will keep");
  expect(await pi.command("/context pin huge.md")).toContain("past the 6,553");
  expect(await pi.command("/context pin nothing.md")).toContain("neither a text file");
  await pi.close();
  const resumed = await it.rpc(["--continue"]);
  it.write(join(it.project, "plan.md"), "Step nine is the parser.");
  for (const tag of ["a", "b", "c"]) await resumed.prompt(filler(tag, 9000));
  expect(it.last().prompt).toMatch(
    /Pinned by the user[\s\S]*\n199\n200\n[\s\S]*plan\.md:\n```\nStep nine is the parser/,
  );
  await resumed.command("/context unpin plan.md");
  expect((await resumed.command("/context status")).match(/Pinned: .*/g)).toEqual([`Pinned: ${id}`]);
});

test("a result is dropped only once its cost is accepted, and beside another /context ours keeps a name", async () => {
  const it = world();
  it.extension("other", 'pi.registerCommand("context", { handler: async (_, ctx) => ctx.ui.notify("theirs") });');
  it.write(join(it.project, "big.ts"), filler("code", 6000));
  it.replies.push(call("read", { path: "big.ts" }));
  const pi = await it.rpc();
  await pi.prompt(filler("a", 5000));
  expect(await pi.command("/context")).toBe("theirs");
  const id = /(\w{8}) .*big\.ts/.exec(await pi.command("/strata-context"))[1];
  for (const confirmed of [false, true]) {
    const asked = pi.next(({ method }) => method === "confirm");
    const done = pi.command(`/strata-context drop ${id}`);
    const { id: question, message } = await asked;
    expect(message).toMatch(/frees [56],\d{3} tokens\. Up to [45],\d{3} are read again, about [\d.]+ s/);
    pi.process.stdin.write(`${JSON.stringify({ type: "extension_ui_response", id: question, confirmed })}\n`);
    await done;
    await pi.prompt("next");
    expect(it.last().prompt.includes("code line 200.")).toBe(!confirmed);
  }
});

test("source and diffs are told from output, however they are printed", () => {
  const ofCommand = (command) => kindOf({ tool: "bash", args: { command } });
  const asked = [
    "cat src/*.ts",
    "for f in a b; do cat $f; done",
    "cat .eslintrc 2>&1",
    "git log -p -1",
    "GIT_PAGER=cat git -c a=b diff",
    "sed -n '1,90p' src/file-lock.ts",
  ];
  const output = [
    "sed -i s/a/b/ x.ts && npm test",
    "cat > t.py <<E\ncat x.py\nE\npython t.py",
    "tail -n 900 app.log",
    "npm test | head -900",
    "cat dist/main.js",
  ];
  expect([
    asked.filter((command) => ofCommand(command) !== "asked"),
    output.filter((command) => ofCommand(command) !== "output"),
  ]).toEqual([[], []]);
  expect(kindOf({ tool: "read", args: { path: "src/coverage/report.ts" } })).toBe("asked");
});

test("a search in one long line shows the match", () => {
  const content = JSON.stringify(
    Array.from({ length: 600 }, (_, id) => ({ id, name: id === 400 ? "zebra" : "horse" })),
  );
  expect(
    recall([{ id: "a", message: { role: "toolResult", content } }], { id: "a", query: "zebra" }, 4000).text,
  ).toContain("zebra");
});

test("output stays whole while a mode has taken recall away", async () => {
  const it = world({ context: 32768 });
  it.extension("mode", 'pi.on("before_agent_start", () => pi.setActiveTools(["bash"]));');
  it.replies.push(call("bash", { command: "seq 1 1500" }));
  await it.print();
  expect(lastText(it.last())).toContain("\n750\n");
});
