// Figures and times, for people.

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const dated = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const minutes = new Intl.DateTimeFormat(undefined, clock);
const seconds = new Intl.DateTimeFormat(undefined, { ...clock, second: "2-digit" });
const millis = new Intl.DateTimeFormat(undefined, { ...clock, second: "2-digit", fractionalSecondDigits: 3 });

/** A count that stopped at `limit` may be more. */
export const count = (value: number, limit = Infinity): string => whole.format(value) + (value >= limit ? "+" : "");

export const plural = (value: number, one: string, many = `${one}s`): string =>
  `${count(value)} ${value === 1 ? one : many}`;

export const rounded = (value: number): string => brief.format(value);

const UNITS = [
  [86_400, "d", "day"],
  [3600, "h", "hour"],
  [60, "min", "minute"],
  [1, "s", "second"],
] as const;

export function duration(inSeconds: number): string {
  const [size, unit] = [...UNITS, [1e-3, "ms"] as const].find(([size]) => inSeconds >= size) ?? [1e-6, "µs"];
  return inSeconds === 0 ? "0" : `${Number((inSeconds / size).toPrecision(3))} ${unit}`;
}

export function ago(time: string): string {
  const ahead = (Date.parse(time) - Date.now()) / 1000;
  const [size, , unit] = UNITS.find(([size]) => Math.abs(ahead) >= size * 2) ?? [];
  return size && unit ? relative.format(Math.round(ahead / size), unit) : "now";
}

export const fullTime = (time: string): string => dated.format(Date.parse(time));

export const timeOfDay = (time: string, to: "minutes" | "seconds" | "millis"): string =>
  ({ minutes, seconds, millis })[to].format(Date.parse(time));

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** `unit_price` and `unitPrice` as "Unit price". */
export const label = (key: string): string =>
  sentence(key.replace(/[_-]+/g, " ").replace(/(?<=\p{Ll})\p{Lu}(?=\p{Ll})/gu, (it) => ` ${it.toLowerCase()}`));

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
