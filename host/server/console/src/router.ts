// Each view's URL is in the fragment, so the server has one page to serve, under whatever prefix.

import { useEffect, useState } from "preact/hooks";
import { type Query, withQuery } from "./api/client";

export interface Route {
  parts: string[];
  query: Record<string, string | undefined>;
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function current(): Route {
  const [, path = "", search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  return {
    parts: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = (): void => setRoute(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}

export const href = (parts: string[], query: Query = {}): string =>
  withQuery(`#/${parts.map((part) => encodeURIComponent(part.toWellFormed())).join("/")}`, query);

/** This view, with some of its query changed. */
export function here(changes: Query): string {
  const { parts, query } = current();
  return href(parts, { ...query, ...changes });
}

export function go(to: string): void {
  location.hash = to;
}

/** Changes a filter, which starts its list again and adds nothing to the browser's history. */
export function refine(changes: Query): void {
  history.replaceState(null, "", here({ cursor: null, ...changes }));
  // At once, or a field that shows the filter would lose keys that are typed meanwhile.
  dispatchEvent(new Event("hashchange"));
}
