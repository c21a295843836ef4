// Lists: a table that becomes cards on a phone, selecting its rows, and its pages.

import { ChevronRight, ChevronsLeft } from "lucide-preact";
import type { ComponentChildren as Children, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { Loading } from "../api/hooks";
import type { Page } from "../api/types";
import { here } from "../router";
import { Button, Loaded } from "./basics";

export type Column<T> = [title: string, cell: (item: T) => Children, look?: "number" | "actions" | "wide"];

export interface Selection {
  keys: ReadonlySet<string>;
  set: (keys: Iterable<string>) => void;
}

/** It is emptied when `list` changes. */
export function useSelection(list: string): Selection {
  const [keys, setKeys] = useState<ReadonlySet<string>>(new Set());
  useEffect(() => setKeys(new Set()), [list]);
  return { keys, set: (chosen) => setKeys(new Set(chosen)) };
}

interface TableProps<T> {
  items: T[];
  keyOf: (item: T) => string;
  columns: (Column<T> | false)[];
  selection?: Selection;
  /** What a row is called in its check box. */
  nameOf?: (item: T) => string;
}

export function Table<T>({ items, keyOf, columns, selection, nameOf = keyOf }: TableProps<T>): JSX.Element {
  const shown = columns.filter((column) => column !== false);
  const box = (label: string, keys: string[]): Children => {
    const isOn = keys.every((key) => selection?.keys.has(key));
    const others = [...(selection?.keys ?? [])].filter((key) => !keys.includes(key));
    const toggle = (): void => selection?.set(isOn ? others : [...others, ...keys]);
    return <input type="checkbox" aria-label={label} checked={isOn} onChange={toggle} />;
  };
  return (
    <table>
      <thead>
        <tr>
          {selection && <td class="pick">{box("Select all on this page", items.map(keyOf))}</td>}
          {shown.map(([title, , look]) => (
            <th key={title} scope="col" class={look}>
              <span class={look === "actions" ? "unseen" : undefined}>{title}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {items.map((item) => (
          <tr key={keyOf(item)} class={selection?.keys.has(keyOf(item)) ? "picked" : undefined}>
            {selection && <td class="pick">{box(`Select ${nameOf(item)}`, [keyOf(item)])}</td>}
            {shown.map(([title, cell, look]) => (
              <td key={title} class={look} data-title={title}>
                {cell(item)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function SelectionBar({ count, children }: { count: number; children: Children }): JSX.Element | null {
  return count === 0 ? null : (
    <div class="selection">
      <strong role="status">{count} selected</strong>
      <div class="actions">{children}</div>
    </div>
  );
}

export function Pager({ cursor, next }: { cursor?: string; next?: string | null }): JSX.Element | null {
  return !cursor && !next ? null : (
    <nav class="pager" aria-label="Pages">
      {cursor && (
        <Button small icon={ChevronsLeft} href={here({ cursor: null })}>
          First page
        </Button>
      )}
      {next && (
        <Button small icon={ChevronRight} href={here({ cursor: next })}>
          Next page
        </Button>
      )}
    </nav>
  );
}

interface PagedProps<T> {
  from: Loading<Page<T>>;
  cursor?: string;
  children: (page: Page<T>) => Children;
}

/** A page of a list once it has come, and the links to others. */
export function Paged<T>({ from, cursor, children }: PagedProps<T>): JSX.Element {
  return (
    <Loaded from={from}>
      {(page) => (
        <>
          {children(page)}
          <Pager cursor={cursor} next={page.next} />
        </>
      )}
    </Loaded>
  );
}
