import * as v from "valibot";
import { PrioritySchema } from "../config/schema.ts";
import type { RequestKind, SessionFields } from "../context/request.ts";
import { Failure } from "../failure.ts";
import { load, probe, restoreConversation } from "../server/client.ts";
import { type Abilities, type Server, STRATA } from "../server/description.ts";
import type { Connection } from "../server/errors.ts";
import { findModel, type ServedModel } from "../server/models.ts";
import { RTX_5070, SpeedGauge, type Speeds } from "../server/speed.ts";
import type { ChatRequest } from "../server/wire.ts";
import { PRIORITY_VARIABLE, type Runtime } from "./runtime.ts";

/** For a caller that can go on with what is already known. */
const QUICK_PROBE_MS = 1000;

/** One session's tie to its server: what is served, and what the session sends with each request. */
export class ServerSession {
  readonly runtime: Runtime;
  /** As of the last probe. */
  description: Server | undefined;
  readonly fields: SessionFields;
  readonly gauge = new SpeedGauge();
  /** Requests sent, by kind. */
  readonly sent = new Map<string, number>();
  lastRequest: ChatRequest | undefined;
  /** A model that is being selected for the user, not by them. */
  restored: string | undefined;
  readonly #inheritedPriority = process.env[PRIORITY_VARIABLE] ?? "";
  onChange: () => void = () => {};

  constructor(runtime: Runtime, description: Server | undefined) {
    this.runtime = runtime;
    this.description = description;
    const inherited = Number.parseInt(this.#inheritedPriority, 10);
    const { priority, prefix } = runtime.config.strata;
    this.fields = {
      priority: v.is(PrioritySchema, inherited) ? inherited : priority,
      prefix: prefix === "system",
      drop: false,
    };
  }

  get connection(): Connection {
    return this.runtime.config.strata;
  }

  get can(): Abilities {
    return this.description?.can ?? STRATA;
  }

  get speeds(): Speeds {
    return this.gauge.measured ?? this.description?.speeds ?? RTX_5070;
  }

  /** Those that a host can use: it needs their window. */
  get models(): ServedModel[] {
    return this.description?.models.filter(({ window }) => window > 0) ?? [];
  }

  model(id: string | undefined): ServedModel | undefined {
    return this.models.find((model) => model.id === id);
  }

  record(kind: RequestKind, request: ChatRequest): void {
    this.sent.set(kind, (this.sent.get(kind) ?? 0) + 1);
    if (kind !== "main") return;
    this.lastRequest = request;
    this.fields.drop = false;
  }

  adopt(description: Server): Server {
    const hasChanged = JSON.stringify(description.models) !== JSON.stringify(this.description?.models);
    this.description = description;
    if (hasChanged) this.onChange();
    return description;
  }

  async refresh(timeoutMs?: number): Promise<Server> {
    return this.adopt(await probe(this.connection, timeoutMs));
  }

  async tryRefresh(): Promise<Server | undefined> {
    return this.refresh(QUICK_PROBE_MS).catch(() => undefined);
  }

  /** Returns the seconds that it took. */
  async load(name: string): Promise<number> {
    const start = Date.now();
    const before = await this.refresh();
    const model = findModel(before, name);
    await load(this.connection, before, model);
    if (model.id === before.activeId && !model.loaded) await restoreConversation(this.connection);
    await this.tryRefresh();
    return (Date.now() - start) / 1000;
  }

  /** The next session must not inherit this one's priority. */
  close(): void {
    process.env[PRIORITY_VARIABLE] = this.#inheritedPriority;
  }

  setPriority(typed: string): void {
    const priority = typed === "off" ? undefined : /^[-+]?\d+$/.test(typed) ? Number(typed) : Number.NaN;
    if (priority !== undefined && !v.is(PrioritySchema, priority)) {
      throw new Failure(`The priority must be a whole number from -20 to 19, or off, not "${typed}".`);
    }
    this.fields.priority = priority;
    process.env[PRIORITY_VARIABLE] = typed;
  }
}
