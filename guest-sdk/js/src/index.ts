/// <reference path="./host.d.ts" />

/**
 * Write Sprag activities as plain functions. Each one that the plugin's module exports is an activity, which processes
 * call by its name in kebab case. It takes the step's `with`, and may be `async`. For HTTP, use `fetch`.
 * @module
 */

import * as context from "sprag:activity/context@1.0.0";
import * as state from "sprag:activity/state@1.0.0";
import * as host from "sprag:activity/variables@1.0.0";
import { describe, parse, stringify } from "./values.js";

export { Fault, parse as parseJson } from "./values.js";

/** The grants that a plugin can ask for. */
export type Needs = { [kind in "state" | "settings" | "secrets" | "http" | "dirs"]?: string[] };

/** @internal */
export const asked: Needs[] = [];

/** Asks for grants, at the top of a module. Asking grants nothing, but tells the operator what to grant. */
export function needs(grants: Needs): void {
  asked.push(grants);
}

/** The step that is running. */
export interface Step {
  process: string;
  instance: string;
  id: string;
  /** Counts from 1. */
  attempt: number;
  /** Stays the same whenever the same work is tried again: send it with outside requests. */
  idempotencyKey: string;
}

/** The step that is running. */
export function step(): Step {
  const { step: id, ...rest } = context.current();
  return { id, ...rest };
}

/** A setting or secret that the operator gave this component. */
export function setting(name: string): string | undefined {
  return context.setting(name);
}

const logAt =
  (level: Parameters<typeof context.log>[0]) =>
  (...parts: unknown[]) =>
    context.log(level, parts.map(describe).join(" ").toWellFormed());

/** Writes to Sprag's log. What `console` prints is kept only if the call faults. */
export const log = { debug: logAt("debug"), info: logAt("info"), warn: logAt("warn"), error: logAt("error") };

/** Business data, in the step's transaction. Making one at the top of a module asks for the bucket to be granted. */
export class Bucket<T = unknown> {
  constructor(readonly name: string) {
    needs({ state: [name] });
  }

  /** The value of a key, if it has one. Changing it changes nothing until it is set again. */
  get(key: string): T | undefined {
    const text = state.get(this.name, key);
    return text === undefined ? undefined : (parse(text) as T);
  }

  set(key: string, value: T): void {
    state.set(this.name, key, stringify(value, `the value for "${key}" in \`${this.name}\``));
  }

  delete(key: string): void {
    state.delete(this.name, key);
  }

  /** The entries whose keys start with `prefix` and sort after `after`, fetched a page at a time. */
  *scan(prefix = "", after?: string): Generator<[string, T]> {
    for (let size = 16, last = after; ; size = Math.min(size * 2, 256)) {
      const page = state.scan(this.name, prefix, last, size);
      for (const [key, text] of page) {
        last = key;
        yield [key, parse(text) as T];
      }
      if (page.length < size) return;
    }
  }
}

/** The process's variables. Only an activity that a `snippet` step runs may use them. */
export const variables = {
  names: (): string[] => host.names(),
  /** The value of a variable, a constant or `input`. */
  get: <T = unknown>(name: string): T => parse(host.get(name) ?? "null") as T,
  set: (name: string, value: unknown): void => host.set(name, stringify(value, `the value for \`${name}\``)),
};
