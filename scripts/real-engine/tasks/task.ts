import type { Call } from "../exchange.ts";
import type { Step } from "../script.ts";

/** What a run has come to so far. */
export interface Outcome {
  /** The model's latest text. */
  answer: string;
  /** The calls that reached a tool, directly or through the gateway. */
  calls: Call[];
  file(path: string): string;
}

export interface Task {
  name: string;
  prompt: string;
  /** Added to the group's files. */
  files?: Record<string, string>;
  passes(outcome: Outcome): boolean;
}

export interface Group {
  title: string;
  files?: Record<string, string>;
  /** Scripted once for each seed and then compacted. Each task continues a copy of that session. */
  history?: { files: Record<string, string>; steps: Step[] };
  /** Scripted in the task's own process, just before its prompt. */
  opening?: Step[];
  extensions?: string[];
  tasks: Task[];
}
