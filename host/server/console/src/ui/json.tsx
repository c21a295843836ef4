// A value as a tree. Only what is open is drawn, so a large one costs little.

import { Copy } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isObject, pretty } from "../api/json";
import { count, plural } from "../format";
import { Button } from "./basics";
import { attempt } from "./overlays";

const ITEMS = 50;
const CHARACTERS = 500;

export function Json({ value }: { value: unknown }): JSX.Element {
  const copy = (): void => attempt(navigator.clipboard.writeText(pretty(value)), "Copied");
  return (
    <div class="json">
      {isSecureContext && <Button small look="quiet" icon={Copy} label="Copy as JSON" onClick={copy} />}
      <Value value={value ?? null} depth={0} />
    </div>
  );
}

/** The start of a value, on one line. */
export function Brief({ value }: { value: unknown }): JSX.Element {
  const text = JSON.stringify(value ?? null);
  return <code class="brief">{text.length > 200 ? `${text.slice(0, 200)}…` : text}</code>;
}

function Value({ name, value, depth }: { name?: string; value: unknown; depth: number }): JSX.Element {
  const members = Array.isArray(value) || isObject(value) ? Object.keys(value) : [];
  const [isOpen, setOpen] = useState(depth < 2 || (depth < 3 && members.length < 6));
  const [more, setMore] = useState(1);
  const key = name !== undefined && <span class="key">{name}</span>;
  if (members.length === 0) {
    const text = JSON.stringify(value);
    // A number is never cut short.
    const isCut = typeof value === "string" && more === 1 && text.length > CHARACTERS;
    return (
      <div>
        {key}
        <span class={typeof value === "string" ? "string" : "literal"}>{isCut ? text.slice(0, CHARACTERS) : text}</span>
        {isCut && (
          <button type="button" onClick={() => setMore(2)}>
            Show all {count(value.length)} characters
          </button>
        )}
      </div>
    );
  }
  const inside = isOpen && (
    <>
      {members.slice(0, ITEMS * more).map((member) => (
        <Value key={member} name={member} value={(value as Record<string, unknown>)[member]} depth={depth + 1} />
      ))}
      {members.length > ITEMS * more && (
        <button type="button" onClick={() => setMore(more * 4)}>
          Show more of {count(members.length)}
        </button>
      )}
    </>
  );
  if (depth === 0 && isObject(value)) return <div>{inside}</div>;
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {key}
        <span class="muted">{plural(members.length, Array.isArray(value) ? "item" : "key")}</span>
      </summary>
      <div class="members">{inside}</div>
    </details>
  );
}
