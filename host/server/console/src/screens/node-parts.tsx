// Nodes, queues and running work, which several screens show.

import { Activity } from "lucide-preact";
import type { JSX } from "preact";
import { path, send } from "../api/client";
import { useData } from "../api/hooks";
import type { ClusterNode, Page, QueueInfo, RunningActivity } from "../api/types";
import { count, duration, plural, size } from "../format";
import { Badge, Button, Card, Empty, InstanceLink, Loaded, When } from "../ui/basics";
import { attempt, Dialog, open } from "../ui/overlays";
import { Table } from "../ui/table";
import { useRights } from "../user";
import { operate } from "./operations";

export function NodeTable({ nodes, brief }: { nodes: ClusterNode[]; brief?: boolean }): JSX.Element {
  return (
    <Table
      items={nodes}
      keyOf={(node) => String(node.id)}
      columns={[
        [
          "Node",
          (node) => (
            <>
              <strong>{node.name}</strong> {node.this && nodes.length > 1 && <Badge>this one</Badge>}
            </>
          ),
        ],
        ["Phase", (node) => <Badge>{node.phase === "serving" && !node.ready ? "not ready" : node.phase}</Badge>],
        !brief && ["Release", (node) => node.release],
        !brief && ["Started", (node) => <When time={node.started_at} />],
        !brief && ["Free disk", (node) => (node.disk_free == null ? "–" : size(node.disk_free)), "number"],
        !brief && ["Sessions", (node) => count(node.sessions), "number"],
        ["Running", (node) => count(node.running), "number"],
        ["In line", (node) => count(node.waiting), "number"],
      ]}
    />
  );
}

export function QueueTable({ queues, operable }: { queues: QueueInfo[]; operable?: boolean }): JSX.Element {
  const meter = (value: number, most: number, what: string): JSX.Element => (
    <span class="meter">
      <meter value={value} max={most} aria-label={what} />
      {count(value)} <span class="muted">of {count(most)}</span>
    </span>
  );
  return (
    <Table
      items={queues}
      keyOf={(queue) => queue.name}
      columns={[
        [
          "Queue",
          (queue) => (
            <>
              <strong>{queue.name}</strong> {queue.blocked && <Badge>blocked</Badge>}
            </>
          ),
        ],
        ["Running", (queue) => meter(queue.running, queue.concurrency, "Places taken")],
        ["In line", (queue) => meter(queue.waiting, queue.backlog, "Backlog used")],
        Boolean(operable) && ["Actions", (queue) => <QueueActions {...queue} />, "actions"],
      ]}
    />
  );
}

function QueueActions({ name, blocked, waiting }: QueueInfo): JSX.Element {
  const ask = (verb: string, about: string): void => {
    const run = (): Promise<string> =>
      send("POST", path`/queues/${name}/${verb.toLowerCase()}`).then(() => `${verb}ed ${name}`);
    open(
      <Dialog title={`${verb} the queue ${name}?`} verb={verb} danger run={run}>
        <p>{about}</p>
      </Dialog>,
    );
  };
  const block = (): void => ask("Block", "It gives no more turns. New instances join its line until it is unblocked.");
  const drain = (): void =>
    ask("Drain", `All that wait in it are halted until it is unblocked. It has ${plural(waiting, "instance")} now.`);
  const unblock = (): void => attempt(send("POST", path`/queues/${name}/unblock`), `Unblocked ${name}`);
  return (
    <>
      {!blocked && (
        <Button small onClick={block}>
          Block
        </Button>
      )}
      <Button small onClick={drain}>
        Drain
      </Button>
      <Button small onClick={unblock}>
        Unblock
      </Button>
    </>
  );
}

export function Activities(): JSX.Element {
  const { admin } = useRights();
  const activities = useData<Page<RunningActivity>>("/activities", { every: 1000 });
  const actions = ({ instance }: RunningActivity): JSX.Element => (
    <>
      <Button small onClick={() => operate("interrupt", [instance])}>
        Interrupt
      </Button>
      <Button small onClick={() => operate("terminate", [instance])}>
        Terminate
      </Button>
    </>
  );
  return (
    <Card title="Running now" actions={activities.data?.next && <span class="muted">The oldest 100</span>} flush>
      <Loaded from={activities}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={Activity} title="Nothing is running on this node" />
          ) : (
            <Table
              items={items}
              keyOf={(it) => JSON.stringify([it.instance, it.step, it.session, it.since])}
              columns={[
                ["Instance", (it) => <InstanceLink id={it.instance} />],
                ["Process", (it) => it.process],
                ["Step", (it) => it.step],
                ["Doing", (it) => it.activity ?? (it.session ? `a session with ${it.session}` : "between calls")],
                ["Queue", (it) => it.queue],
                ["For", (it) => duration(Math.max(0, Date.now() - Date.parse(it.since)) / 1000), "number"],
                admin && ["Actions", actions, "actions"],
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}
