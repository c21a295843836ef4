import { Power } from "lucide-preact";
import type { JSX } from "preact";
import { useData } from "../api/hooks";
import type { ClusterNode, Deployment, Page } from "../api/types";
import { href } from "../router";
import { Button, Card, Loaded, Screen, When } from "../ui/basics";
import { Table } from "../ui/table";
import { useRights } from "../user";
import { Activities, NodeTable, QueueTable } from "./node-parts";

export function Nodes(): JSX.Element {
  const { admin } = useRights();
  const nodes = useData<Page<ClusterNode>>("/nodes", { every: 1000 });
  const deployments = useData<Page<Deployment>>("/deployments?limit=10", { every: 10_000 });
  const own = nodes.data?.items.find((node) => node.this);
  const isStopping = own && own.phase !== "serving";
  const stop = (admin || isStopping) && (
    <Button icon={Power} href={href(["nodes", "stop"])}>
      {isStopping ? "Watch the stop" : "Soft stop…"}
    </Button>
  );
  return (
    <Screen title="Nodes" actions={stop}>
      <Card flush>
        <Loaded from={nodes}>{({ items }) => <NodeTable nodes={items} />}</Loaded>
      </Card>
      <Card title="Queues of this node" flush>
        <Loaded from={nodes}>{() => <QueueTable queues={own?.queues ?? []} operable={admin} />}</Loaded>
      </Card>
      <Activities />
      <Card title="Latest deployments" flush>
        <Loaded from={deployments}>
          {({ items }) => (
            <Table
              items={items}
              keyOf={(it) => it.at + it.version}
              columns={[
                ["Version", (it) => <code>{it.version}</code>],
                ["Deployed", (it) => <When time={it.at} />],
                ["By", (it) => it.by ?? <span class="muted">a node, as it started</span>],
              ]}
            />
          )}
        </Loaded>
      </Card>
    </Screen>
  );
}
