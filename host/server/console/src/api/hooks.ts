// Data that keeps itself fresh while its tab is in view.

import { useEffect, useRef, useState } from "preact/hooks";
import { type ApiError, events, get, news, withQuery } from "./client";
import type { Page } from "./types";

export interface Loading<T> {
  /** The last that was read. It stays when a later reading fails. */
  data?: T;
  error?: ApiError;
}

interface Options<T> {
  /** Milliseconds between readings. With 0, it is read again only after a change. */
  every?: number;
  /** Whether it is not read again even then. */
  once?: boolean;
  read?: (target: string, signal: AbortSignal) => Promise<T>;
  /** Keeps what it has, as while rows are selected. */
  paused?: boolean;
}

/** A slow answer is asked for less often, so that the console takes at most this share of the server's time. */
const SHARE = 0.1;

const sleep = (ms: number): Promise<void> => new Promise((wake) => setTimeout(wake, ms));

export function useData<T>(target: string, options: Options<T> = {}): Loading<T> {
  const { every = 3000, once, read = get, paused } = options;
  const [state, setState] = useState<Loading<T> & { target?: string }>({});
  const latest = useRef({ read, paused });
  latest.current = { read, paused };

  useEffect(() => {
    const ending = new AbortController();
    const { signal } = ending;
    let isStale = true;
    let wake = (): void => {};
    const refresh = (): void => {
      isStale = true;
      wake();
    };
    news.addEventListener("changed", refresh, { signal });
    document.addEventListener("visibilitychange", () => wake(), { signal });
    (async () => {
      while (!signal.aborted) {
        const began = performance.now();
        let hasFailed = false;
        if (isStale || !(document.hidden || latest.current.paused)) {
          isStale = false;
          const outcome = await latest.current.read(target, signal).then(
            (data) => ({ data, error: undefined }),
            (error: ApiError) => (error.status === 404 ? { data: undefined, error } : { error }),
          );
          hasFailed = outcome.error !== undefined;
          if (!signal.aborted) setState((old) => ({ ...(old.target === target ? old : {}), ...outcome, target }));
          if (once && !hasFailed) return;
        }
        const rest = (performance.now() - began) / SHARE;
        const woken = new Promise<void>((resolve) => {
          wake = resolve;
        });
        if (!isStale) await Promise.race(every || hasFailed ? [woken, sleep(Math.max(every || 3000, rest))] : [woken]);
      }
    })();
    return () => {
      ending.abort();
      wake();
    };
  }, [target, every]);

  return state.target === target ? state : {};
}

/** A page of a list. One that `keep` or the server leaves nearly empty is filled from the next few. */
export function usePage<T>(
  target: string,
  cursor: string | undefined,
  { keep, ...options }: Options<Page<T>> & { keep?: (item: T) => boolean } = {},
): Loading<Page<T>> {
  const read = async (_: string, signal: AbortSignal): Promise<Page<T>> => {
    const page: Page<T> = { items: [], next: cursor };
    for (let round = 0; round === 0 || (page.next && page.items.length < 20 && round < 10); round++) {
      const { items, next } = await get<Page<T>>(withQuery(target, { cursor: page.next }), signal);
      page.items.push(...(keep ? items.filter(keep) : items));
      page.next = next;
    }
    return page;
  };
  return useData(withQuery(target, { cursor }), { ...options, read });
}

/** Every item of a list that is known to be short. */
export async function getAll<T>(target: string, signal: AbortSignal): Promise<T[]> {
  const all: T[] = [];
  let cursor: Page<T>["next"];
  do {
    const page: Page<T> = await get(withQuery(target, { limit: 1000, cursor }), signal);
    all.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return all;
}

/** Reads everything on the screen again when there are events, at most twice a second. */
export function useEvents(target: string, hear?: (data: string) => void): void {
  const latest = useRef(hear);
  latest.current = hear;
  const [isHidden, setHidden] = useState(document.hidden);

  useEffect(() => {
    const ending = new AbortController();
    const { signal } = ending;
    // A browser has few connections to one server, so a tab that is out of view gives up its own.
    document.addEventListener("visibilitychange", () => setHidden(document.hidden), { signal });
    let [isDue, isResting] = [false, false];
    const refresh = async (): Promise<void> => {
      isDue = true;
      if (isResting) return;
      for (isResting = true; isDue && !signal.aborted; await sleep(500)) {
        isDue = false;
        news.dispatchEvent(new Event("changed"));
      }
      isResting = false;
    };
    (async () => {
      for (; !signal.aborted && !isHidden; await sleep(2000)) {
        try {
          for await (const batch of events(target, signal)) {
            for (const data of batch) latest.current?.(data);
            if (batch.length > 0) refresh();
          }
        } catch {
          // Whatever is wrong shows when the screen's data is next read.
        }
      }
    })();
    return () => ending.abort();
  }, [target, isHidden]);
}
