import * as v from "valibot";
import { PrioritySchema } from "../../config/schema.ts";
import { ServerCache } from "../../context/server-cache.ts";
import { Failure } from "../../failure.ts";
import { load, probe, restoreConversation } from "../../server/client.ts";
import type { Server } from "../../server/description.ts";
import { type Abilities, STRATA } from "../../server/description.ts";
import type { Connection } from "../../server/errors.ts";
import { findModel, type ServedModel } from "../../server/models.ts";
import { CHARS_PER_TOKEN } from "../../server/speed.ts";
import type { ChatRequest } from "../../server/wire.ts";
import { PRIORITY_VARIABLE, type Run } from "../run.ts";
import type { RequestKind } from "../signals.ts";
import type { SessionFields } from "./fields.ts";

/** One session's tie to its server: what is served, and what the session sends with each request. */
export class Link {
  readonly run: Run;
  readonly session: SessionFields;
  /** Requests sent, by kind. */
  readonly sent = new Map<string, number>();
  lastRequest: ChatRequest | undefined;
  /** Of a request's JSON, learned from the server's own counts. */
  charsPerToken = CHARS_PER_TOKEN * 1.1;
  /** A model that is being selected for the user, not by them. */
  restored: string | undefined;
  readonly cache = new ServerCache();
  readonly #inherited = process.env[PRIORITY_VARIABLE] ?? "";
  onChange: () => void = () => {};

  constructor(run: Run) {
    this.run = run;
    const inherited = Number.parseInt(this.#inherited, 10);
    const priority = v.is(PrioritySchema, inherited) ? inherited : run.config.strata.priority;
    this.session = { priority, prefix: run.config.strata.prefix === "system", drop: false };
  }

  get connection(): Connection {
    return this.run.config.strata;
  }

  get can(): Abilities {
    return this.run.server?.can ?? STRATA;
  }

  model(id: string): ServedModel | undefined {
    return this.run.server?.models.find((model) => model.id === id);
  }

  record(kind: RequestKind, request: ChatRequest): void {
    this.sent.set(kind, (this.sent.get(kind) ?? 0) + 1);
    if (kind !== "main") return;
    this.lastRequest = request;
    this.session.drop = false;
  }

  adopt(server: Server): Server {
    const hasChanged = JSON.stringify(server.models) !== JSON.stringify(this.run.server?.models);
    this.run.server = server;
    if (hasChanged) this.onChange();
    return server;
  }

  async refresh(timeoutMs?: number): Promise<Server> {
    return this.adopt(await probe(this.connection, timeoutMs));
  }

  /** For a caller that can go on with what is already known. */
  async tryRefresh(): Promise<Server | undefined> {
    return this.refresh(1000).catch(() => undefined);
  }

  /** Returns the seconds that it took. */
  async load(name: string): Promise<number> {
    const start = Date.now();
    const server = await this.refresh();
    await load(this.connection, server, findModel(server, name));
    if (findModel(server, name).id === server.activeId && !findModel(server, name).loaded)
      await restoreConversation(this.connection);
    await this.tryRefresh();
    return (Date.now() - start) / 1000;
  }

  /** The next session must not inherit this one's priority. */
  close(): void {
    process.env[PRIORITY_VARIABLE] = this.#inherited;
  }

  setPriority(typed: string): void {
    const priority = typed === "off" ? undefined : /^[-+]?\d+$/.test(typed) ? Number(typed) : Number.NaN;
    if (priority !== undefined && !v.is(PrioritySchema, priority)) {
      throw new Failure(`The priority must be a whole number from -20 to 19, or off, not "${typed}".`);
    }
    this.session.priority = priority;
    process.env[PRIORITY_VARIABLE] = typed;
  }
}
