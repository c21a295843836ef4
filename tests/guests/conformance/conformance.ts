import { Bucket, Fault, log, needs, setting, step, variables } from "sprag";

needs({ settings: ["region"] });

const counts = new Bucket<number>("a");
let calls = 0;

export const echo = (value: unknown) => value;

/** Adds integers. */
export function add({ terms, extra }: { terms: bigint[]; extra?: bigint | null }): bigint {
  return terms.reduce((sum, term) => sum + term, extra ?? 0n);
}

export const shout = (text: string) => `${text}!`;

export function tally(key: string) {
  counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts.get(key);
}

export function listKeys(prefix: string) {
  counts.delete("gone");
  return [...counts.scan(prefix)].map(([key]) => key);
}

/** @faults out-of-stock */
export function refuse() {
  throw new Fault("out-of-stock", "only 3 left", { data: { left: 3 }, retryable: true });
}

function explode(reason: string) {
  throw new RangeError(reason);
}

export async function crash() {
  await new Promise((resolve) => setTimeout(resolve, 1));
  explode("the fuse is lit");
}

export function info() {
  log.warn("attempt", step().attempt);
  return [step().process, step().instance, step().id, step().idempotencyKey, setting("region")];
}

export const draw = () => Math.random();

export async function post(url: string) {
  const headers = { Authorization: setting("key") ?? "", "Content-Type": "application/json" };
  const response = await fetch(url, { method: "POST", headers, body: JSON.stringify({ n: 1 }) });
  if (!response.ok) throw new Fault(`http-${response.status}`, "", { retryable: response.status >= 500 });
  return response.json();
}

export function twice() {
  variables.set("n", variables.get<number>("n") * 2);
}

export const notANumber = () => Number.NaN;

export const count = () => ++calls;

export const hog = () => new Uint8Array(512 << 20).fill(1).length;

interface Parcel {
  size: "small" | "large";
  weight: number;
  due: Date;
  spot: [number, string];
  tags: Record<string, boolean>;
  inside?: Parcel;
  seals?: Set<string>;
  fees?: Map<string, number>;
  paid?: { by: "card"; no: string } | { by: "cash"; at: string };
}

export const rich = (parcel: Parcel) => ({
  year: parcel.due.getUTCFullYear(),
  tags: new Set(Object.keys(parcel.tags)),
  more: [parcel.inside?.due.getUTCDate(), parcel.seals?.has("a"), parcel.fees?.get("b"), new Uint8Array([7])],
});

export const lateError = () => new Promise(() => setTimeout(() => explode("in a timer"), 1));

export const forEver = () => new Promise(() => {});
