/**
 * strata-pi's own cost beside stock pi, against a simulator that answers at once: bun scripts/overhead.ts [SESSION] [NODE]
 *
 * Times a whole `-p hi`, then each turn and the peak memory in print, RPC and TUI modes, on a new session and on
 * SESSION repeated ten and fifty times. With NODE, it also times stock pi on that Node. Linux only: memory is read from /proc.
 */

import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readRecording } from "../src/bench/recording.ts";
import { stockPi } from "../src/bench/stock.ts";
import { STRATA_PI } from "../src/launcher/pi.ts";
import { createSandbox } from "../src/launcher/sandbox.ts";
import { startSimulator } from "../src/simulator/server.ts";

const LAUNCHES = 30;
const TURNS = 30;
const WINDOW = 65_536;
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

let arrivals: number[] = [];
let turnsLeft = 0;
let onLastTurn = (): void => {};
const simulator = startSimulator({
  context: WINDOW,
  respond({ tools, max_completion_tokens }) {
    if (!tools || max_completion_tokens === 1) return { text: "A summary." };
    arrivals.push(performance.now());
    if (turnsLeft-- > 0) return { calls: [{ name: "read", args: { path: "note.txt" } }] };
    onLastTurn();
    return { text: "Done." };
  },
});

using stockBox = createSandbox();
using ourBox = createSandbox();
const sides = {
  "stock pi": { box: stockBox, command: await stockPi(stockBox.folder, simulator.baseUrl, WINDOW) },
  "strata-pi": {
    box: ourBox,
    command: [...STRATA_PI, "launch", "--base-url", simulator.baseUrl, "--"],
  },
};
type Side = (typeof sides)["stock pi"];
for (const { box } of Object.values(sides))
  await Bun.write(join(box.folder, "note.txt"), "A line of text.\n".repeat(20));

async function launchMs({ box, command }: Side): Promise<number> {
  const start = performance.now();
  const code = await Bun.spawn([...command, "-p", "hi"], { cwd: box.folder, env: box.env, stdout: "ignore" }).exited;
  if (code !== 0) throw new Error(`${command.join(" ")} exited with ${code}`);
  return performance.now() - start;
}

/** The recording many times over, compacted up to its last few messages as a long session would be. */
async function longSession(recording: string, times: number): Promise<string> {
  const timestamp = new Date().toISOString();
  const messages = Array(times)
    .fill(readRecording(recording).filter(({ message }) => message.role !== "custom"))
    .flat();
  const entries = messages.map(({ message }, index) => ({
    type: "message",
    id: `m${index}`,
    parentId: index ? `m${index - 1}` : null,
    timestamp,
    message,
  }));
  const firstKeptEntryId = entries.findLast(({ message }) => message.role === "user")?.id;
  const compaction = {
    type: "compaction",
    id: "c",
    parentId: entries.at(-1)?.id,
    timestamp,
    summary: "Earlier work.",
    firstKeptEntryId,
    tokensBefore: 0,
  };
  const file = join(stockBox.folder, "long", "session.jsonl");
  const header = { type: "session", version: 3, id: "long", timestamp, cwd: stockBox.folder };
  await Bun.write(file, `${[header, ...entries, compaction].map((entry) => JSON.stringify(entry)).join("\n")}\n`);
  return file;
}

async function toolLoop({ box, command }: Side, mode: string, session: string | undefined): Promise<string> {
  const copy = join(stockBox.folder, "long", "copy.jsonl");
  if (session) copyFileSync(session, copy);
  arrivals = [];
  turnsLeft = TURNS;
  const args = [
    ...command,
    ...(session ? ["--session", copy] : []),
    ...({ print: ["-p", "go"], RPC: ["--mode", "rpc"] }[mode] ?? ["go"]),
  ];
  const options = { cwd: stockBox.folder, env: box.env };
  const child =
    mode === "TUI"
      ? Bun.spawn(args, { ...options, terminal: { cols: 100, rows: 40, data() {} } })
      : Bun.spawn(args, { ...options, stdin: mode === "RPC" ? "pipe" : "ignore", stdout: "ignore" });
  if (mode === "RPC") (child.stdin as Bun.FileSink).write('{"type":"prompt","message":"go"}\n');
  const { pids, mebibytes } = await new Promise<{ pids: number[]; mebibytes: number }>((resolve) => {
    onLastTurn = () => {
      // Under a launch, pi is the child of the Node that the command started on. Both count.
      const children = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8").match(/\d+/g) ?? [];
      const all = [child.pid, ...children.map(Number)];
      const peakOf = (pid: number): number =>
        Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
      resolve({ pids: all, mebibytes: all.reduce((total, pid) => total + peakOf(pid), 0) / 1024 });
    };
  });
  for (const pid of pids) process.kill(pid, "SIGKILL");
  await child.exited;
  const gaps = arrivals.slice(1).map((time, index) => time - (arrivals[index] ?? 0));
  return `${median(gaps).toFixed(1)} ms a turn, ${Math.round(mebibytes)} MiB`;
}

const times: Record<string, number[]> = { "stock pi": [], "strata-pi": [] };
const node = process.argv[3];
const onNode = { ...sides["stock pi"], command: [node ?? "", ...sides["stock pi"].command.slice(1)] };
const nodeTimes: number[] = [];
for (let round = 0; round <= LAUNCHES; round++) {
  for (const [name, side] of Object.entries(sides)) times[name]?.push(await launchMs(side));
  if (node) nodeTimes.push(await launchMs(onNode));
}
const [stock = 0, ours = 0] = Object.values(times).map((values) => median(values.slice(1)));
const rows: Record<string, Record<string, string>> = {
  "first launch": Object.fromEntries(Object.entries(times).map(([name, [first]]) => [name, `${first?.toFixed(0)} ms`])),
  "launch -p hi": {
    "stock pi": `${stock.toFixed(0)} ms`,
    "strata-pi": `${ours.toFixed(0)} ms (${(ours / stock).toFixed(2)} times)`,
  },
};
if (node) rows["the same on Node"] = { "stock pi": `${median(nodeTimes.slice(1)).toFixed(0)} ms` };
const recording = process.argv[2];
for (const times of recording ? [0, 10, 50] : [0]) {
  const session = recording && times ? await longSession(recording, times) : undefined;
  for (const mode of ["print", "RPC", "TUI"]) {
    const row: Record<string, string> = {};
    for (const [name, side] of Object.entries(sides)) row[name] = await toolLoop(side, mode, session);
    rows[`${mode}, ${times ? `${times} times the recording` : "new session"}`] = row;
  }
}
console.table(rows);
await simulator.stop();
