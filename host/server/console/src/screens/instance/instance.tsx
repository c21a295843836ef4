import { Braces, Network } from "lucide-preact";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { getFigures, path, withQuery } from "../../api/client";
import { useData, useEvents } from "../../api/hooks";
import { isObject } from "../../api/json";
import type { Diagram, HistoryItem, Instance, Visits } from "../../api/types";
import { count, fullTime, plural } from "../../format";
import { here, href } from "../../router";
import { Alert, Badge, Card, Empty, Facts, InstanceLink, Loaded, Screen, Tabs, toneOf, When } from "../../ui/basics";
import { DiagramView, type Mark } from "../../ui/diagram";
import { Json } from "../../ui/json";
import { Table } from "../../ui/table";
import { useRights } from "../../user";
import { took } from "../instances";
import { Operations } from "../operations";
import { FaultBox } from "./fault";
import { ChildStatus, Position } from "./position";
import { type Place, Timeline, useHistory } from "./timeline";
import { trailOf } from "./trail";

interface InstanceProps extends Place {
  id: string;
  view?: string;
  step?: string;
}

export function InstanceScreen({ id, view = "timeline", step, ...place }: InstanceProps): JSX.Element {
  const { admin } = useRights();
  const loading = useData<Instance>(path`/instances/${id}`, { every: 5000 });
  const history = useHistory(id, place);
  useEvents(withQuery("/events", { instance: id }));
  const { data } = loading;
  const tab = (title: string, name: string): [string, string, boolean] => [title, here({ view: name }), view === name];
  return (
    <Screen
      title={id}
      up={["Instances", href(["instances"])]}
      beside={
        data && [<Badge key="status">{data.status}</Badge>, data.archived && <Badge key="archived">archived</Badge>]
      }
      actions={admin && data && !data.archived && <Operations instances={[data]} />}
    >
      <Loaded from={loading}>
        {(instance) => (
          <>
            <Summary instance={instance} />
            <div class="split even">
              <div class="stack">
                {instance.active.length > 0 && <Position instance={instance} />}
                {instance.active.length === 0 && instance.fault && <FaultBox fault={instance.fault} />}
                <Card flush>
                  <Tabs
                    label="About the instance"
                    tabs={[tab("Timeline", "timeline"), tab("Data", "data"), tab("Children", "children")]}
                  />
                  {view === "data" ? (
                    <Data instance={instance} />
                  ) : view === "children" ? (
                    <Children instance={instance} history={history.data?.items ?? []} />
                  ) : (
                    <Timeline history={history} mode={instance.mode} step={step} {...place} />
                  )}
                </Card>
              </div>
              <Card flush>
                <Path instance={instance} step={step} />
              </Card>
            </div>
          </>
        )}
      </Loaded>
    </Screen>
  );
}

function Summary({ instance }: { instance: Instance }): JSX.Element {
  const { process, version, mode, started_at, updated_at, started_by, parent } = instance;
  return (
    <Facts
      across
      items={[
        [
          "Process",
          <a key="process" href={href(["processes", process], { version })}>
            {process}
          </a>,
        ],
        ["Mode", mode],
        [
          "Version",
          <code key="version" title={version}>
            {version.slice(0, 8)}
          </code>,
        ],
        ["Started", fullTime(started_at)],
        ["By", started_by],
        ["Parent", parent && <InstanceLink id={parent} />],
        ["Last commit", <When key="updated" time={updated_at} />],
        ["Took", took(instance)],
      ]}
    />
  );
}

function Path({ instance, step }: { instance: Instance; step?: string }): JSX.Element {
  const { id, process, version, active } = instance;
  const diagram = useData<Diagram>(withQuery(path`/processes/${process}/diagram`, { version }), {
    read: getFigures,
    once: true,
  });
  const visits = useData<Record<string, Visits>>(path`/instances/${id}/path`, { every: 10_000 }).data;
  const passed = useMemo(() => new Map(Object.entries(visits ?? {})), [visits]);
  const trail = useMemo(
    () => diagram.data && trailOf(diagram.data, instance, passed),
    [diagram.data, instance, passed],
  );
  const branches = Map.groupBy(active, (it) => it.step);
  const mark = (step: string): Mark => {
    const { completed = 0, faulted = 0, last } = passed.get(step) ?? {};
    const [first, ...others] = branches.get(step) ?? [];
    const badges: (Mark["badges"][number] | false | undefined)[] = [
      last && ["undone", "rolled-back", "skipped", "withdrawn"].includes(last) && ["plain", last, ""],
      faulted > 0 && ["bad", plural(faulted, "fault"), "here"],
      completed > 1 && ["good", `${count(completed)} ×`, "completed"],
      first && [toneOf(first.state), others.length > 0 ? `${others.length + 1} ${first.state}` : first.state, "now"],
    ];
    return {
      tone: first ? toneOf(first.state) : last === "faulted" ? "bad" : last === "withdrawn" ? "plain" : undefined,
      badges: badges.filter((it) => Array.isArray(it)),
    };
  };
  const legend = <span class="legend path">Path taken</span>;
  return (
    <Loaded from={diagram}>{(diagram) => <DiagramView {...{ diagram, mark, trail, legend }} chosen={step} />}</Loaded>
  );
}

function Data({ instance }: { instance: Instance }): JSX.Element {
  const { input, variables, reply, replied, output, status, data_gone } = instance;
  if (data_gone) return <Empty icon={Braces} title="The archive no longer has its data" />;
  const parts: [string, unknown, boolean | undefined][] = [
    ["Input", input, true],
    ["Variables", variables, isObject(variables) && Object.keys(variables).length > 0],
    ["Reply", reply, replied],
    ["Output", output, status === "completed"],
  ];
  return (
    <div class="inside">
      {parts.map(
        ([title, value, isShown]) =>
          isShown && (
            <section key={title}>
              <h3>{title}</h3>
              <Json value={value} />
            </section>
          ),
      )}
    </div>
  );
}

function Children({ instance, history }: { instance: Instance; history: HistoryItem[] }): JSX.Element {
  const all = [...instance.active, ...history].flatMap(({ child, step }) => (child ? [[child, step] as const] : []));
  const children = [...new Map(all)];
  if (children.length === 0) {
    return (
      <Empty icon={Network} title="It has no children">
        The instances that its <code>run</code> and <code>start</code> steps make are listed here.
      </Empty>
    );
  }
  return (
    <>
      {children.length > 25 && <Alert tone="info">These are the latest 25. The timeline links to each one.</Alert>}
      <Table
        items={children.slice(0, 25)}
        keyOf={([id]) => id}
        columns={[
          ["Instance", ([id]) => <InstanceLink id={id} />],
          ["From the step", ([, step]) => step],
          ["Status", ([id]) => <ChildStatus id={id} />],
        ]}
      />
    </>
  );
}
