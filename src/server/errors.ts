import { destr } from "destr";
import { codeOf, Failure, messageOf } from "../failure.ts";
import { oneLine } from "../terminal/text.ts";

export interface Connection {
  baseUrl: string;
  apiKey?: string | undefined;
  /** For a server that does not state its window. */
  contextWindow?: number | undefined;
}

export type FaultKind = "down" | "key" | "host" | "foreign" | "busy" | "window" | "refused";

export class StrataError extends Failure {
  readonly kind: FaultKind;

  constructor(kind: FaultKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Text from a server, fit to show: a server may echo the key or send escape codes. */
export function quote(text: string, apiKey: string | undefined): string {
  return oneLine(apiKey ? text.replaceAll(apiKey, "[key]") : text, 600);
}

export function unreachable({ baseUrl, apiKey }: Connection, cause: unknown): StrataError {
  const root = (cause as Error).cause ?? cause;
  const isTimeout = /^(?:Timeout|Abort)Error$/.test((root as Error).name);
  const reason = isTimeout ? "no answer in time" : codeOf(root) || quote(messageOf(root), apiKey);
  return new StrataError(
    "down",
    `Cannot reach Strata at ${baseUrl} (connection error: ${reason}). Start the server and wait for its model to load, ` +
      "or give its address with --base-url, STRATA_BASE_URL or strata.baseUrl.",
  );
}

export function notStrata({ baseUrl }: Connection, found: string): StrataError {
  return new StrataError(
    "foreign",
    `The server at ${baseUrl} is not Strata or llama.cpp: ${found}. Check the address and port.`,
  );
}

/** The message of an error body, whether it is the server's JSON or something else. */
export function errorText(body: unknown): string {
  const error = (destr(body) as { error?: { message?: unknown } } | undefined)?.error;
  return String(error?.message ?? error ?? (typeof body === "object" ? JSON.stringify(body) : (body ?? "")));
}

/** Whether a 503 says that the model is on its way, in Strata's words or llama.cpp's. */
export function isStarting(message: string): boolean {
  return /the engine is starting|^Loading model/.test(message);
}

export function refusal(connection: Connection, status: number, body: unknown): StrataError {
  const { baseUrl, apiKey } = connection;
  const said = quote(errorText(body), apiKey);
  if (status === 401) {
    const cause = apiKey ? "refused the API key" : "needs an API key, and none is set for this address";
    const remedy =
      "Set STRATA_API_KEY, or apiKey in the strata section of your config, or use /login in pi. " +
      "A key goes only to an address that you set yourself: --base-url confirms one that a project names.";
    return new StrataError("key", `Strata at ${baseUrl} ${cause} (401). ${remedy}`);
  }
  if (status === 403) {
    const remedy = `Use its IP address, add this host name to "allowed_hosts" in Strata's config, or give Strata an API key.`;
    return new StrataError("host", `Strata at ${baseUrl} refused the request (403). ${remedy} It said: ${said}`);
  }
  if (status >= 300 && status < 400) {
    const remedy = "Redirects are not followed, so that the key stays with this server. Set the final address.";
    return new StrataError("refused", `The server at ${baseUrl} answered with a redirect (${status}). ${remedy}`);
  }
  if (status === 503 && isStarting(said))
    return new StrataError("busy", `The server at ${baseUrl} is still loading its model (503). Try again in a minute.`);
  if (status === 409) {
    return new StrataError("busy", "Strata is busy: a request is running or queued. Try again when it has finished.");
  }
  return new StrataError("refused", `Strata at ${baseUrl} answered ${status}: ${said}`);
}

export interface Overflow {
  promptTokens: number;
  window: number;
}

const OVERFLOW_WORDINGS = [
  /prompt \((\d+) tokens\).*? the context \((\d+)\)/,
  /prompt \((\d+) tokens\) leaves -?\d+ of the (\d+)-token context/,
  /\((\d+) tokens\) (?:exceeds the available|is larger than the max) context size \((\d+) tokens\)/,
];

/** Reads Strata's and llama.cpp's wordings for a request that does not fit. */
export function parseOverflow(message: string): Overflow | undefined {
  const plain = message.replace(/(?<=\d),(?=\d{3})/g, "");
  const match = OVERFLOW_WORDINGS.map((wording) => wording.exec(plain)).find(Boolean);
  return match ? { promptTokens: Number(match[1]), window: Number(match[2]) } : undefined;
}

/** Worded so that pi, OMP and `parseOverflow` all recognise it. */
export function overflowText({ promptTokens, window }: Overflow): string {
  return `The request exceeds the context window: prompt (${promptTokens} tokens) leaves no room to answer in the context (${window}).`;
}

export class OverflowError extends StrataError {
  readonly overflow: Overflow;

  constructor(overflow: Overflow) {
    super("refused", overflowText(overflow));
    this.overflow = overflow;
  }
}
