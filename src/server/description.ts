import { oneLine } from "../terminal/text.ts";
import { type Connection, notStrata, StrataError } from "./errors.ts";
import { modelsIn, type ServedModel } from "./models.ts";
import { SpeedGauge, type Speeds } from "./speed.ts";
import type { ListedModel, Metrics, Props, Status } from "./wire.ts";

/** What a server can do. Features ask this, and never which product it is. */
export interface Abilities {
  /** Loads and unloads a model on request. */
  load: boolean;
  /** Switches between variants of a model. */
  variants: boolean;
  /** Reports how much of a prompt it has read. */
  progress: boolean;
  /** Keeps a conversation in RAM while it serves another. Undefined when it does not say. */
  parking?: boolean | undefined;
  /** Reuses any common start of two prompts. Strata resumes only from a saved state. */
  anyPrefix: boolean;
  /** Takes the `strata_*` fields and Strata's efforts. Otherwise thinking is set through the chat template. */
  strataFields: boolean;
  /** The efforts that the chat template tells apart, where the server lists them. */
  efforts?: string[] | undefined;
  /** A path that answers even while a prompt is being read. */
  livenessPath: string;
}

export interface Server {
  /** For messages only. */
  product: "Strata" | "Strata's desktop app" | "llama.cpp";
  can: Abilities;
  models: [ServedModel, ...ServedModel[]];
  /** The model that answers a request without a switch. */
  activeId: string;
  engine?: string;
  isFork?: boolean;
  switches?: { count: number; lastSeconds: number };
  /** How long it has had no request; 0 while it serves one. Undefined when it does not say. */
  idleSeconds?: number | undefined;
  /** It is serving a request now. */
  isBusy?: boolean;
  freeRamGib?: number | undefined;
  /** Measured on its last request, where it reports that. */
  speeds?: Speeds | undefined;
}

/** The answers of the endpoints that the server has. */
export interface Answers {
  listing: unknown;
  status?: Status | undefined;
  metrics?: Metrics | undefined;
  props?: Props | undefined;
}

const MAX_MODELS = 200;
export const STRATA: Abilities = {
  load: true,
  variants: false,
  progress: true,
  anyPrefix: false,
  strataFields: true,
  livenessPath: "/health",
};

export function entriesOf(listing: unknown): ListedModel[] {
  return Array.isArray(listing) ? listing.filter((entry) => typeof entry?.id === "string") : [];
}

function fromStatus(status: Status, metrics: Metrics | undefined): Omit<Server, "models" | "activeId"> {
  const { activity, machine, last_timings: timings, models } = status;
  const lastActive = activity?.last_request_at ?? status.started;
  const idle = machine?.at && lastActive ? machine.at - lastActive : undefined;
  return {
    product: "Strata",
    can: { ...STRATA, variants: Boolean(models), parking: metrics?.conversation_cache?.enabled },
    isFork: Boolean(models || metrics?.turns),
    ...(status.engine && { engine: oneLine(String(status.engine)) }),
    ...(models && {
      switches: { count: Number(models.switches ?? 0), lastSeconds: Number(models.last_switch_s ?? 0) },
    }),
    idleSeconds: activity?.in_flight ? 0 : idle,
    isBusy: Boolean(activity?.in_flight),
    freeRamGib: machine?.ram ? machine.ram.total_gib - machine.ram.used_gib : undefined,
    speeds: timings ? new SpeedGauge().add(timings).measured : undefined,
  };
}

function productOf(
  connection: Connection,
  { listing, status, metrics, props }: Answers,
): ReturnType<typeof fromStatus> {
  if (status) return fromStatus(status, metrics);
  const owner = entriesOf(listing)[0]?.owned_by;
  if (owner === "strata")
    return { product: "Strata's desktop app", can: { ...STRATA, load: false, livenessPath: "/v1/models" } };
  if (owner === "llamacpp") {
    const efforts = props?.chat_template_caps?.reasoning_effort_levels;
    return {
      product: "llama.cpp",
      can: { ...STRATA, load: false, anyPrefix: true, strataFields: false, ...(Array.isArray(efforts) && { efforts }) },
      ...(props?.build_info && { engine: oneLine(String(props.build_info)) }),
    };
  }
  if (entriesOf(listing).length > 0)
    throw notStrata(connection, `its models belong to another product (${oneLine(String(owner ?? "unnamed"), 40)})`);
  throw new StrataError(
    "foreign",
    `The server at ${connection.baseUrl} lists no model. If it is Strata's desktop app, load a model there; if not, check the address.`,
  );
}

export function describeServer(connection: Connection, answers: Answers): Server {
  const { listing, status, props } = answers;
  if (!Array.isArray(listing)) throw notStrata(connection, "its /v1/models holds no list");
  if (listing.length > 4 * MAX_MODELS)
    throw notStrata(connection, `it lists more than the limit of ${MAX_MODELS} models`);
  const product = productOf(connection, answers);
  const [first, ...rest] = modelsIn(entriesOf(listing), { status, props, window: connection.contextWindow });
  if (rest.length >= MAX_MODELS) throw notStrata(connection, `it lists more than the limit of ${MAX_MODELS} models`);
  if (!first) throw new StrataError("refused", `Strata at ${connection.baseUrl} has no chat model. Load one there.`);
  const models: Server["models"] = [first, ...rest];
  const active = models.find(({ loaded }) => loaded) ?? models.find(({ id }) => id === status?.model) ?? first;
  return { ...product, models, activeId: active.id };
}

/** A description that was stored before it held abilities was of Strata's own server. */
export function storedServer(stored: Partial<Server>): Server {
  return { product: "Strata", can: { ...STRATA, variants: Boolean(stored.switches) }, ...stored } as Server;
}

/** A loaded model that has had no request for this long is not in use. */
const UNUSED_SECONDS = 600;

/** Whether to start loading `model` unasked. It never takes the card from a model that may be in use. */
export function shouldPreload({ can, models, idleSeconds }: Server, model: ServedModel): boolean {
  if (model.loaded || !can.load || idleSeconds === 0) return false;
  return !models.some(({ loaded }) => loaded) || (idleSeconds ?? 0) >= UNUSED_SECONDS;
}
