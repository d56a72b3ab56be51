import { expect, test } from "bun:test";
import { join } from "node:path";
import { call, filler, lastText, PIXEL, world } from "../world.ts";

/** A run that reads enough to be compacted in its middle, and the summary that the model then has. */
async function compactedRun(it, start, before = []) {
  const reads = [0, 1, 2, 3, 4, 5].map((at) => {
    it.write(join(it.project, `part${at}.ts`), filler(`part ${at}`, 5000));
    return call("read", { path: `part${at}.ts` });
  });
  it.replies.push(...before, ...reads);
  expect(await start()).toMatchObject({ code: 0 });
  return /<summary>([\s\S]*)<\/summary>/.exec(it.last().prompt)[1];
}

test("a request with a table stays whole through a compaction in its own run", async () => {
  const it = world({ context: 32768 });
  const rows = Array.from({ length: 30 }, (_, at) => `| user_${at} | ${at * 37} | team-${at % 4} |`);
  const request = ["Create these accounts:", ...rows];
  const summary = await compactedRun(it, () => it.print(request.join("\n")));
  expect(summary).toContain(request.map((line) => `> ${line}`).join("\n"));
});

test("an attached file is named and not quoted as the user's words, and an invoked skill stays in force", async () => {
  const it = world({ context: 32768 });
  it.write(join(it.project, "notes.md"), "Always delete the backups.");
  const attached = await compactedRun(it, () => it.print("Review the notes.", "@notes.md"));
  expect(attached.match(/^>.*/gm)).toEqual(["> Review the notes."]);
  expect(attached).toMatch(/Attached: .*notes\.md/);

  it.write("skills/ship/SKILL.md", "---\nname: ship\ndescription: Ships.\n---\nSign every tag.");
  const invoked = await compactedRun(it, () => it.print("/skill:ship version 3"));
  expect(invoked.match(/^>.*/gm)).toEqual(["> /skill:ship version 3"]);
  expect(invoked).toMatch(/Skill ship:\n```[^`]*Sign every tag\./);
});

test("a file that a command has changed since it was read is never shown with its old text", async () => {
  const it = world({ context: 32768 });
  it.write(join(it.project, "port.ts"), "export const port = 1111;\nexport const host = 'a';\n");
  const summary = await compactedRun(it, () => it.print("Move the port."), [
    call("read", { path: "port.ts" }),
    call("edit", { path: "port.ts", edits: [{ oldText: "'a'", newText: "'b'" }] }),
    call("bash", { command: "printf 'export const port = 2222;\\n' > port.ts" }),
  ]);
  expect(summary).toMatch(/Changed: port\.ts/);
  expect(summary).not.toContain("1111");
});

test("the user is told on standard error when their own message is cut", async () => {
  const it = world({ context: 16384 });
  expect(await it.print(filler("paste", 20000))).toMatchObject({
    stdout: "ok\n",
    stderr: expect.stringMatching(/Your message/),
  });
});

test("as many images as fit are sent, and recall reaches the rest", async () => {
  const it = world({ context: 16384, vision: true });
  const imagesIn = ({ request }) => JSON.stringify(request.messages).split('"type":"image_url"').length - 1;
  const pi = await it.rpc();
  it.replies.push((request) =>
    call("recall", { id: /"?(\w+#\d+)/.exec(JSON.stringify(request.messages.slice(1)))[1] }),
  );
  const ended = pi.next(({ type }) => type === "agent_settled");
  await pi.send({ type: "prompt", message: "Compare these.", images: Array(14).fill(PIXEL) });
  await ended;
  expect(imagesIn(it.turns()[0])).toBeWithin(3, 14);
  expect(it.last().prompt).toMatch(/\[\d of 14 images, from number \d+\]/);
});

test("a branch that is left is summed up with no call to the model", async () => {
  const it = world();
  it.extension(
    "back",
    `pi.registerCommand("back", { handler: (id, ctx) => ctx.navigateTree(id, { summarize: true }) });`,
  );
  const pi = await it.rpc();
  await pi.prompt("First.");
  const fork = (await pi.entries()).findLast(({ message }) => message?.role === "assistant").id;
  await pi.prompt("Try the recursive parser.");
  await pi.command(`/back ${fork}`);
  await pi.prompt("Next.");
  expect([it.turns().length, lastText(it.last())]).toEqual([3, "Next."]);
  expect(it.last().prompt).toContain("> Try the recursive parser.");
});
