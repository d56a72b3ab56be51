import { createFetch } from "ofetch";
import { Failure } from "../failure.ts";
import { describeServer, entriesOf, type Server } from "./description.ts";
import { type Connection, notStrata, refusal, StrataError, unreachable } from "./errors.ts";
import type { ServedModel } from "./models.ts";
import { authorization, directFetch, MEBIBYTE } from "./transport.ts";
import type { ChatFrame, ChatRequest, Health, Metrics, Props, Status } from "./wire.ts";

const PROBE_MS = 3500;
const LIVENESS_MS = 10_000;
const WORK_MS = 30 * 60_000;
/** One name, because Strata never deletes these files and each is over a gigabyte. */
const SAVED_SLOT = { filename: "strata-pi.bin" };
const http = createFetch({
  fetch: directFetch(4 * MEBIBYTE) as typeof fetch,
  defaults: { retry: false, ignoreResponseError: true },
});

/** Undefined when the server has no such page. */
async function call<T>(connection: Connection, path: string, timeout: number, body?: object): Promise<T | undefined> {
  const {
    ok,
    status,
    _data: data,
  } = await http
    .raw(connection.baseUrl.replace(/\/v1$/, path), {
      method: body ? "POST" : "GET",
      body,
      headers: authorization(connection.apiKey),
      signal: AbortSignal.timeout(timeout),
      responseType: "json",
    })
    .catch((error: Error) => {
      throw error instanceof Failure ? error : unreachable(connection, error.cause ?? error);
    });
  const isPage = typeof data === "string" && /^\s*</.test(data) && !body;
  if (status === 404 && !body) return undefined;
  if (isPage && status >= 502 && status <= 504) throw unreachable(connection, `a proxy answered ${status}`);
  if (isPage) throw notStrata(connection, `${path} is a web page`);
  if (!ok) throw refusal(connection, status, data);
  if (typeof data !== "object") throw notStrata(connection, `${path} is not JSON`);
  return data as T;
}

/** Finds out what the server is and what it can do. Loads nothing. */
export async function probe(connection: Connection, timeoutMs = PROBE_MS): Promise<Server> {
  const get = <T>(path: string): Promise<T | undefined> => call<T>(connection, path, timeoutMs);
  const optional = <T>(path: string): Promise<T | undefined> => get<T>(path).catch(() => undefined);
  const [models, status] = await Promise.all([get<{ data?: unknown }>("/v1/models"), get<Status>("/v1/status")]);
  if (!models) throw notStrata(connection, "it has no /v1/models");
  if (status && status.service !== "strata") throw notStrata(connection, "its /v1/status belongs to another product");
  const isLlama = !status && entriesOf(models.data)[0]?.owned_by === "llamacpp";
  return describeServer(connection, {
    listing: models.data,
    status,
    metrics: status && (await optional<Metrics>("/metrics")),
    props: isLlama ? await optional<Props>("/props") : undefined,
  });
}

/** Strata's health page needs no key, so a server that wants one can be told from a stranger before it gets it. */
export async function saysItIsStrata(baseUrl: string, timeoutMs = PROBE_MS): Promise<boolean> {
  const health = await call<Health>({ baseUrl }, "/api/health", timeoutMs).catch(() => undefined);
  return String(health?.service).startsWith("strata");
}

/** Rejects only when nothing answers: a refusal, too, shows that the server lives. */
export async function checkAlive(connection: Connection, livenessPath: string): Promise<void> {
  await call(connection, livenessPath, LIVENESS_MS).catch((error: unknown) => {
    if (error instanceof StrataError && error.kind === "down") throw error;
  });
}

function checkCanLoad({ product, can }: Server): void {
  if (!can.load)
    throw new StrataError("refused", `${product} does not load or unload a model on request. Do that in ${product}.`);
}

/** A server with `slot_save_path` keeps its conversation over an unload. Any other refuses, and reads it again. */
function slot(connection: Connection, action: "save" | "restore"): Promise<unknown> {
  return call(connection, `/slots/0?action=${action}`, 60_000, SAVED_SLOT).catch(() => undefined);
}

export async function load(connection: Connection, server: Server, model: ServedModel): Promise<void> {
  checkCanLoad(server);
  await call(connection, "/v1/load", WORK_MS, { model: model.variant ?? model.id });
}

/** Brings back the conversation that `unload` saved. It replaces the live one, so only for a server that was empty. */
export async function restoreConversation(connection: Connection): Promise<void> {
  await slot(connection, "restore");
}

/** False when nothing was loaded. */
export async function unload(connection: Connection, server: Server): Promise<boolean> {
  checkCanLoad(server);
  if (server.idleSeconds !== 0 && server.models.some(({ loaded }) => loaded)) await slot(connection, "save");
  const status = (await call<Status>(connection, "/v1/unload", WORK_MS, {}))?.status;
  if (status === "unsupported")
    throw new StrataError("refused", "This server cannot unload. Stop it to free the card.");
  return status === "unloaded";
}

export async function complete(connection: Connection, request: ChatRequest): Promise<ChatFrame> {
  return (await call(connection, "/v1/chat/completions", WORK_MS, request)) ?? {};
}
