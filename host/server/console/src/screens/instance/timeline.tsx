// An instance's history, with what committed together in one group.

import { ChevronsDown, ChevronsUp, ChevronUp, History } from "lucide-preact";
import type { JSX } from "preact";
import { path, withQuery } from "../../api/client";
import { type Loading, useData } from "../../api/hooks";
import type { HistoryItem, Page } from "../../api/types";
import { fullTime, timeOfDay } from "../../format";
import { here } from "../../router";
import { Badge, Button, Empty, InstanceLink, Loaded, toneOf } from "../../ui/basics";
import { FaultBox } from "./fault";

/** The latest page, unless the URL has a cursor to read `before` or `from`. */
export interface Place {
  before?: string;
  from?: string;
}

export function useHistory(id: string, { before, from }: Place): Loading<Page<HistoryItem>> {
  const query = { backwards: !from, cursor: from ?? before, limit: 200 };
  return useData(withQuery(path`/instances/${id}/history`, query), { every: 10_000 });
}

interface TimelineProps extends Place {
  history: Loading<Page<HistoryItem>>;
  mode: string;
  step?: string;
}

export function Timeline({ history, mode, before, from, step }: TimelineProps): JSX.Element {
  const to = (place: Place): string => here({ before: null, from: null, ...place });
  return (
    <Loaded from={history}>
      {({ items, next }) => {
        const groups: HistoryItem[][] = [];
        for (const item of from ? items : items.toReversed()) {
          if (groups.at(-1)?.[0]?.transaction === item.transaction) groups.at(-1)?.push(item);
          else groups.push([item]);
        }
        const [earlier, later] = from ? [undefined, next] : [next, undefined];
        return (
          <>
            {(earlier || before || from) && (
              <nav class="pager" aria-label="Parts of the history">
                <Button small icon={ChevronsUp} href={to({ from: "00" })}>
                  First
                </Button>
                {(earlier || later) && (
                  <Button
                    small
                    icon={earlier ? ChevronUp : undefined}
                    href={to(earlier ? { before: earlier } : { from: later ?? "" })}
                  >
                    {earlier ? "Earlier" : "Later"}
                  </Button>
                )}
                <Button small icon={ChevronsDown} href={to({})}>
                  Latest
                </Button>
              </nav>
            )}
            {groups.length === 0 && (
              <Empty icon={History} title="Nothing is recorded">
                {mode === "stateless"
                  ? "A stateless instance records only its faults."
                  : "Steps appear here as their transactions commit."}
              </Empty>
            )}
            <ol class="timeline">
              {[...groups.entries()].map(([at, group]) => (
                <li key={`${group[0]?.transaction} ${at}`}>
                  <h3>Transaction {group[0]?.transaction}</h3>
                  <ol>
                    {[...group.entries()].map(([at, item]) => (
                      <Entry key={at} item={item} isChosen={step !== undefined && item.step === step} />
                    ))}
                  </ol>
                </li>
              ))}
            </ol>
          </>
        );
      }}
    </Loaded>
  );
}

function Entry({ item, isChosen }: { item: HistoryItem; isChosen: boolean }): JSX.Element {
  const { step, event, at, attempt, iteration, process, by, fault, detail, child } = item;
  const notes = [
    process && `in ${process}`,
    iteration != null && `iteration ${iteration}`,
    attempt > 1 && `attempt ${attempt}`,
    by && `by ${by}`,
    !fault && detail,
  ];
  return (
    <li class={`${toneOf(event)} ${isChosen ? "picked" : ""}`}>
      <div class="line">
        <strong>{step ?? "The instance"}</strong>
        <Badge>{event}</Badge>
        <span class="muted">{notes.filter(Boolean).join(" · ")}</span>
        {child && <InstanceLink id={child} />}
        <time dateTime={at} title={fullTime(at)}>
          {timeOfDay(at, "millis")}
        </time>
      </div>
      {fault && (event === "faulted" ? <FaultBox fault={fault} output={detail} /> : <p class="muted">{fault.name}</p>)}
    </li>
  );
}
