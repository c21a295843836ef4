// The server's errors about a value, for someone who has never seen its schema.

import type { ApiError } from "../api/client";
import { type Errors, within } from "./shape";

const PLAINER: [RegExp, string][] = [
  [/^.* does not match ".*"$/s, "this is not in the expected format"],
  [/^.* is not (at least|at most|greater than|less than|a multiple of) (\S+)$/s, "it must be $1 $2"],
  [/^.* is shorter than (\d+) (characters?)$/s, "type at least $1 $2"],
  [/^.* is longer than (\d+) (characters?)$/s, "type at most $1 $2"],
  [/^.* has less than (\d+) (items?)$/s, "add at least $1 $2"],
];

/** `hasField` says whether the form shows what is at a pointer. */
export function placed({ errors }: ApiError, hasField: (pointer: string) => boolean): Errors {
  const all = errors.map(({ pointer, detail }): [string, string] => {
    const [, missing] = /^"([^"\\]*)" is a required property$/.exec(detail) ?? [];
    if (missing !== undefined && hasField(within(pointer, missing)))
      return [within(pointer, missing), "this is needed"];
    return [pointer, PLAINER.reduce((text, [pattern, plainer]) => text.replace(pattern, plainer), detail)];
  });
  const byField = [...Map.groupBy(all, ([pointer]) => pointer)];
  return new Map(byField.map(([pointer, messages]) => [pointer, messages.map(([, it]) => it).join("; ")]));
}
