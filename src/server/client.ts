import { createFetch } from "ofetch";
import { Failure } from "../failure.ts";
import { type Connection, notStrata, refusal, StrataError, unreachable } from "./errors.ts";
import { describeServer, type ServedModel, type Server } from "./models.ts";
import { authorization, directFetch, MEBIBYTE } from "./transport.ts";
import type { ChatFrame, ChatRequest, Health, Metrics, Status } from "./wire.ts";

const PROBE_MS = 3500;
const WORK_MS = 30 * 60_000;
const http = createFetch({ fetch: directFetch(4 * MEBIBYTE) as typeof fetch });

async function call<T>(connection: Connection, path: string, timeoutMs: number, body?: object): Promise<T> {
  const response = await http
    .raw(connection.baseUrl.replace(/\/v1$/, path), {
      method: body ? "POST" : "GET",
      body,
      headers: authorization(connection.apiKey),
      signal: AbortSignal.timeout(timeoutMs),
      responseType: "text",
      retry: false,
      ignoreResponseError: true,
    })
    .catch((error: Error) => {
      throw error instanceof Failure ? error : unreachable(connection, error.cause ?? error);
    });
  const text = response._data ?? "";
  if (response.status === 404 && !body) throw notStrata(connection, `it has no ${path}`);
  if (!response.ok && /^\s*</.test(text) && !body) {
    const isGateway = response.status >= 502 && response.status <= 504;
    throw isGateway
      ? unreachable(connection, `a proxy answered ${response.status}`)
      : notStrata(connection, `${path} is a web page (${response.status})`);
  }
  if (!response.ok) throw refusal(connection, response.status, text);
  try {
    return Object(JSON.parse(text)) as T;
  } catch {
    throw notStrata(connection, `${path} is ${/^\s*</.test(text) ? "a web page" : "not JSON"}`);
  }
}

/** Confirms that the address is Strata and reads what it serves. Loads nothing. */
export async function probe(connection: Connection, timeoutMs = PROBE_MS): Promise<Server> {
  const listing = call<{ data?: unknown }>(connection, "/v1/models", timeoutMs);
  listing.catch(() => "The status's failure says more, so it is reported first.");
  const status = await call<Status>(connection, "/v1/status", timeoutMs);
  if (status.service !== "strata") throw notStrata(connection, "its /v1/status belongs to another product");
  return describeServer(connection, status, (await listing).data);
}

export function health(connection: Connection): Promise<Health> {
  return call(connection, "/health", 10_000);
}

export function metrics(connection: Connection): Promise<Metrics> {
  return call(connection, "/metrics", PROBE_MS);
}

export async function load(connection: Connection, model: ServedModel): Promise<void> {
  await call(connection, "/v1/load", WORK_MS, { model: model.variant ?? model.id });
}

/** False when nothing was loaded. */
export async function unload(connection: Connection): Promise<boolean> {
  const { status } = await call<Status>(connection, "/v1/unload", WORK_MS, {});
  if (status === "unsupported")
    throw new StrataError("refused", "This server cannot unload. Stop it to free the card.");
  return status === "unloaded";
}

export function complete(connection: Connection, request: ChatRequest): Promise<ChatFrame> {
  return call(connection, "/v1/chat/completions", WORK_MS, request);
}
