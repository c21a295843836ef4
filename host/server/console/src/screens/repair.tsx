import { CircleCheck } from "lucide-preact";
import type { JSX } from "preact";
import { usePage } from "../api/hooks";
import type { InboxItem, Status } from "../api/types";
import { Badge, Button, Card, Empty, InstanceLink, Screen, When } from "../ui/basics";
import { Paged, Table, useSelection } from "../ui/table";
import { FaultLine } from "./instance/fault";
import { operate } from "./operations";
import { repair, type Stopped } from "./repair-dialog";
import { SelectedInstances } from "./selected";

/** A work item's id ends in the number of its branch. */
const stepOf = ({ id, instance }: InboxItem): Stopped => ({ id: instance, branch: Number(id.split(".").at(-1)) });

export function Repair({ cursor }: { cursor?: string }): JSX.Element {
  const selection = useSelection(cursor ?? "");
  const keep = (item: InboxItem): boolean => item.kind !== "notice";
  const page = usePage<InboxItem>("/inbox", cursor, { keep, paused: selection.keys.size > 0 });
  const chosen = page.data?.items.filter((item) => selection.keys.has(item.id)) ?? [];
  const stopped = chosen.filter((item) => item.kind === "stopped").map(stepOf);
  const clear = (): void => selection.set([]);
  const action = (item: InboxItem): JSX.Element => (
    <Button
      small
      onClick={() => (item.kind === "stopped" ? repair([stepOf(item)]) : operate("reprocess", [item.instance]))}
    >
      {item.kind === "stopped" ? "Repair…" : "Reprocess…"}
    </Button>
  );
  return (
    <Screen title="Repair" about="Steps that have stopped and instances that have failed, oldest first.">
      <Card flush>
        <SelectedInstances
          instances={chosen.map((it) => ({ id: it.instance, status: it.kind as Status }))}
          stopped={stopped}
          onDone={clear}
        />
        <Paged from={page} cursor={cursor}>
          {({ items, next }) =>
            items.length === 0 ? (
              <Empty icon={CircleCheck} title={next || cursor ? "Nothing on this page" : "Nothing needs repair"}>
                A step with <code>on-fault: stop</code> waits here when it faults, as does a fault that nothing catches.
              </Empty>
            ) : (
              <Table
                items={items}
                keyOf={(item) => item.id}
                nameOf={(item) => item.instance}
                selection={selection}
                columns={[
                  ["Instance", (item) => <InstanceLink id={item.instance} />],
                  ["Process", (item) => item.process],
                  ["Step", (item) => item.step],
                  ["State", (item) => <Badge>{item.kind}</Badge>],
                  ["Fault", (item) => <FaultLine fault={item.fault} />, "wide"],
                  ["Since", (item) => <When time={item.at} />],
                  ["Actions", action, "actions"],
                ]}
              />
            )
          }
        </Paged>
      </Card>
    </Screen>
  );
}
