import type { Entry } from "../../context/history.ts";
import type { Message } from "../../context/messages.ts";
import type { ChatRequest } from "../../server/wire.ts";
import type { CommandContext } from "../commands/compaction.ts";
import type { SlashCommand } from "../commands/slash-command.ts";

/** The part of OMP 18's extension API that the adapter uses. OMP is too large to be a dependency for its types. */

export interface OmpContext extends CommandContext {
  sessionManager: { getBranch(): Entry[]; getSessionId(): string };
  mode: string;
  isIdle(): boolean;
  getSystemPrompt(): string[];
  compact(instructions?: string): Promise<void>;
  reload(): Promise<void>;
}

interface Events {
  session_start: unknown;
  session_compact: unknown;
  session_shutdown: unknown;
  agent_start: unknown;
  agent_end: unknown;
  input: unknown;
  context: { messages: Message[] };
  before_agent_start: { systemPrompt: string[] };
  before_provider_request: { payload: ChatRequest };
  session_before_compact: {
    preparation: { tokensBefore: number; settings?: { strategy?: string } };
    branchEntries: Entry[];
    customInstructions?: string;
    signal: AbortSignal;
  };
}

export interface Omp {
  pi: {
    settings: { get(key: string): unknown; isConfigured(key: string): boolean };
    getAgentDir(): string;
    getActiveSkills(): readonly { name: string; description: string; filePath: string }[];
  };
  on<E extends keyof Events>(event: E, handler: (event: Events[E], ctx: OmpContext) => unknown): void;
  registerCommand(name: string, command: SlashCommand<OmpContext>): void;
  registerTool(tool: object): void;
  registerProvider(name: string, config: object): void;
  getActiveTools(): string[];
  getThinkingLevel(): string | undefined;
  appendEntry(type: string, data: unknown): void;
}
