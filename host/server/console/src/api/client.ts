// Requests to the HTTP API. The token goes in a header and no cookie is set, so no other site can act with it.

import { parse } from "./json";
import type { Problem } from "./types";

const PREFIX = location.pathname.replace(/\/+$/, "");
const TOKEN = `sprag-token ${PREFIX}`;

export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN) ?? localStorage.getItem(TOKEN),
  set: (value: string, lasting: boolean): void => (lasting ? localStorage : sessionStorage).setItem(TOKEN, value),
  forget(): void {
    sessionStorage.removeItem(TOKEN);
    localStorage.removeItem(TOKEN);
  },
};

/** Has `changed` after each request that may have changed something, and `refused` when the token is no good. */
export const news = new EventTarget();

export class ApiError extends Error {
  constructor(
    /** It is 0 if there was no answer. */
    readonly status: number,
    message: string,
    readonly errors: NonNullable<Problem["errors"]> = [],
  ) {
    super(message);
  }
}

export type Query = Record<string, string | number | boolean | null | undefined>;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return search ? `${path}${path.includes("?") ? "&" : "?"}${search}` : path;
}

/** A path in which each value is one segment. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  String.raw(parts, ...values.map((value) => encodeURIComponent(value.toWellFormed())));

async function request(target: string, init: RequestInit): Promise<Response> {
  // A browser would resolve it, and so ask for something else.
  if (/\/\.\.?(\/|\?|$)/.test(target)) {
    throw new ApiError(400, "A browser cannot ask for something named . or ..: use the command line.");
  }
  const headers = { Authorization: `Bearer ${token.get()}` };
  const url = `${location.origin}${PREFIX}/v1${target}`;
  const response = await fetch(url, { ...init, headers, cache: "no-store" }).catch(() => {
    throw new ApiError(0, "The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401) news.dispatchEvent(new Event("refused"));
  const problem: Partial<Problem> = await response.json().catch(() => ({}));
  throw new ApiError(response.status, problem.detail ?? `The server answered ${response.status}.`, problem.errors);
}

/** Gets what has users' data in it, whose numbers must stay exact. */
export async function get<T>(target: string, signal?: AbortSignal): Promise<T> {
  return parse(await (await request(target, { signal })).text()) as T;
}

/** Gets what has only Sprag's own figures, to calculate with. */
export async function getFigures<T>(target: string, signal?: AbortSignal): Promise<T> {
  return (await request(target, { signal })).json();
}

export async function send<T>(method: "POST" | "PUT" | "DELETE", target: string, body?: unknown): Promise<T> {
  try {
    return parse((await (await request(target, { method, body: JSON.stringify(body) })).text()) || "null") as T;
  } finally {
    news.dispatchEvent(new Event("changed"));
  }
}

/** The data of each server-sent event, until the stream ends. `EventSource` cannot send a header. */
export async function* events(target: string, signal: AbortSignal): AsyncGenerator<string[]> {
  const reader = (await request(target, { signal })).body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    yield lines.filter((line) => line.startsWith("data:")).map((line) => line.slice("data:".length));
  }
}
