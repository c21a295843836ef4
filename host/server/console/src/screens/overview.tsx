import type { JSX } from "preact";
import { getFigures, withQuery } from "../api/client";
import { useData } from "../api/hooks";
import type { ClusterNode, Counts, DeadLetter, Interval, Page, Status, Trend } from "../api/types";
import { count, duration, rounded } from "../format";
import { here, href } from "../router";
import { Card, Loaded, Screen, Tabs, type Tone, toneOf } from "../ui/basics";
import { Chart, type Series } from "../ui/chart";
import { NodeTable, QueueTable } from "./node-parts";

const SPANS = [
  ["15m", "15 minutes"],
  ["3h", "3 hours"],
  ["24h", "24 hours"],
] as const;

const TILES: [Status, string, string][] = [
  ["running", "Running", "have work to do"],
  ["waiting", "Waiting", "for an event"],
  ["stopped", "Stopped", "need a repair"],
  ["failed", "Failed", "can be reprocessed"],
  ["halted", "Halted", "need resuming"],
];

export function Overview({ over = "15m" }: { over?: string }): JSX.Element {
  const counts = useData<Counts>("/counts").data;
  const letters = useData<Page<DeadLetter>>("/dead-letters?limit=100", { every: 15_000 }).data;
  const trend = useData<Trend>(withQuery("/node/trend", { over }), { every: 5000, read: getFigures });
  const nodes = useData<Page<ClusterNode>>("/nodes");
  const own = nodes.data?.items.find((node) => node.this);
  const tabs = SPANS.map(([span, title]): [string, string, boolean] => [title, here({ over: span }), span === over]);
  return (
    <Screen
      title="Overview"
      about={(nodes.data?.items.length ?? 0) > 1 && `The charts and queues are those of ${own?.name}.`}
      actions={<Tabs label="Time span" tabs={tabs} />}
    >
      <div class="tiles">
        {TILES.map(([status, title, about]) => (
          <Tile
            key={status}
            {...{ title, about }}
            value={counts && count(counts.statuses[status] ?? 0, counts.limit)}
            tone={toneOf(status)}
            to={href(["instances"], { status })}
          />
        ))}
        <Tile
          title="Dead letters"
          about="reached nobody"
          value={letters && count(letters.items.length, letters.next ? 0 : Infinity)}
          tone="warn"
          to={href(["messages"])}
        />
      </div>
      <Loaded from={trend}>{(trend) => <Charts trend={trend} />}</Loaded>
      <div class="halves">
        <Card title="Queues" flush>
          <Loaded from={nodes}>{() => <QueueTable queues={own?.queues ?? []} />}</Loaded>
        </Card>
        <Card title="Nodes" flush>
          <Loaded from={nodes}>{({ items }) => <NodeTable nodes={items} brief />}</Loaded>
        </Card>
      </div>
    </Screen>
  );
}

function Tile(props: { title: string; about: string; value?: string; tone: Tone; to: string }): JSX.Element {
  return (
    <a class={`tile card ${props.value && props.value !== "0" ? props.tone : ""}`} href={props.to}>
      <span>{props.title}</span>
      <strong>{props.value ?? "…"}</strong>
      <small>{props.about}</small>
    </a>
  );
}

/** An instance's times are whole milliseconds. */
const inMillis = (seconds: number): string => (seconds > 0 && seconds < 0.0009 ? "< 1 ms" : duration(seconds));

function Charts({ trend: { seconds, intervals: all } }: { trend: Trend }): JSX.Element {
  // The last is not over, and so would show as a drop.
  const intervals = all.length > 1 ? all.slice(0, -1) : all;
  const times = intervals.map((it) => it.at);
  const series = (name: string, tone: Tone, value: (it: Interval) => number | undefined): Series => ({
    name,
    tone,
    values: intervals.map((it) => value(it) ?? null),
  });
  const spread = (of: "instance_seconds" | "call_seconds"): Series[] => [
    series("Median", "info", (it) => it[of]?.[0]),
    series("99th percentile", "wait", (it) => it[of]?.[1]),
  ];
  const throughput = [
    series("Started", "info", (it) => it.started / seconds),
    series("Ended", "good", (it) => it.ended / seconds),
  ];
  const faults = [
    series("Faulted calls", "warn", (it) => (it.faults * 60) / seconds),
    series("Failed or stopped", "bad", (it) => (it.failed * 60) / seconds),
  ];
  return (
    <div class="halves">
      <Card title="Instances a second">
        <Chart times={times} series={throughput} format={rounded} />
      </Card>
      <Card title="Faults a minute">
        <Chart times={times} series={faults} format={rounded} />
      </Card>
      <Card title="From start to end">
        <Chart times={times} series={spread("instance_seconds")} format={inMillis} />
      </Card>
      <Card title="Time in a call">
        <Chart times={times} series={spread("call_seconds")} format={duration} />
      </Card>
    </div>
  );
}
