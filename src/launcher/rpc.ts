import { Failure } from "../failure.ts";
import { oneLine } from "../terminal/text.ts";

export interface RpcEvent {
  type: string;
  [field: string]: unknown;
}

/** Drives a pi in RPC mode. pi's own `RpcClient` can only start `node`. */
export class Rpc implements AsyncDisposable {
  readonly process: Bun.Subprocess<"pipe", "pipe", "pipe">;
  readonly #listeners = new Set<(event: RpcEvent) => void>();
  readonly #ended: Promise<never>;
  #requests = 0;

  constructor(command: string[], options: { cwd: string; env: NodeJS.ProcessEnv }) {
    this.process = Bun.spawn(command, { ...options, stdio: ["pipe", "pipe", "pipe"] });
    this.#ended = Promise.all([new Response(this.process.stderr).text(), this.#read()]).then(([stderr]) => {
      throw new Failure(`pi stopped early: ${oneLine(stderr.slice(-1500), 1500) || "it gave no reason"}`);
    });
    this.#ended.catch(() => "Only a caller that is still waiting needs to hear of it.");
  }

  async #read(): Promise<void> {
    let rest = "";
    for await (const chunk of this.process.stdout.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop() ?? "";
      for (const event of lines.map((line): RpcEvent => JSON.parse(line)))
        for (const listener of this.#listeners) listener(event);
    }
  }

  listen(listener: (event: RpcEvent) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** The next event that matches. Rejects if pi ends first. */
  next(matches: (event: RpcEvent) => boolean): Promise<RpcEvent> {
    const { promise, resolve } = Promise.withResolvers<RpcEvent>();
    const stop = this.listen((event) => matches(event) && resolve(event));
    return Promise.race([promise, this.#ended]).finally(stop);
  }

  /** Returns the response's data. */
  async send<T>(command: RpcEvent): Promise<T> {
    const id = `request-${++this.#requests}`;
    const answer = this.next((event) => event.type === "response" && event.id === id);
    this.process.stdin.write(`${JSON.stringify({ ...command, id })}\n`);
    const { success, data, error } = await answer;
    if (!success) throw new Failure(`pi refused ${command.type}: ${error}`);
    return data as T;
  }

  /** Sends a message and waits for its run to end. */
  async prompt(message: string): Promise<void> {
    await Promise.all([this.next(({ type }) => type === "agent_settled"), this.send({ type: "prompt", message })]);
  }

  async commandNames(): Promise<string[]> {
    return (await this.send<{ commands: { name: string }[] }>({ type: "get_commands" })).commands.map(
      ({ name }) => name,
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.process.kill();
    await this.process.exited;
  }
}
