// Where each branch of an instance is, and what would move it on.

import type { JSX } from "preact";
import { path, withQuery } from "../../api/client";
import { useData } from "../../api/hooks";
import type { Active, Instance, Page, Task } from "../../api/types";
import { count } from "../../format";
import { href } from "../../router";
import { Badge, Button, Card, InstanceLink, When } from "../../ui/basics";
import { useRights } from "../../user";
import { repair } from "../repair-dialog";
import { FaultBox } from "./fault";

const SHOWN = 10;

export function Position({ instance: { id, active } }: { instance: Instance }): JSX.Element {
  const tasks = useData<Page<Task>>(withQuery("/tasks", { instance: id, limit: SHOWN }), { every: 10_000 }).data?.items;
  return (
    <Card title="Where it is" flush>
      <ul class="rows">
        {active.slice(0, SHOWN).map((it) => (
          <Branch key={it.branch} id={id} active={it} />
        ))}
        {active.length > SHOWN && <li class="muted">And {count(active.length - SHOWN, 1000 - SHOWN)} more branches</li>}
        {tasks?.map((task) => (
          <li key={task.id}>
            <span>
              The task <a href={href(["tasks", task.id])}>{task.title}</a>{" "}
              <span class="muted">{task.holder ? `is held by ${task.holder}` : `is for ${task.for.join(", ")}`}</span>
            </span>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Branch({ id, active }: { id: string; active: Active }): JSX.Element {
  const { admin, start } = useRights();
  const { step, state, branch, attempt, iteration, due, messages = [], child, fault } = active;
  const notes = [iteration != null && `iteration ${iteration}`, attempt > 1 && `attempt ${attempt}`];
  return (
    <li>
      <div class="line">
        <strong>{step}</strong>
        <Badge>{state}</Badge>
        <span class="muted">{notes.filter(Boolean).join(" · ")}</span>
        {admin && state === "stopped" && (
          <Button small look="primary" onClick={() => repair([{ id, branch }])}>
            Repair…
          </Button>
        )}
      </div>
      {due && (
        <p>
          Its wait ends <When time={due} />.
        </p>
      )}
      {child && (
        <p>
          It waits for <InstanceLink id={child} /> <ChildStatus id={child} />
        </p>
      )}
      {messages.map(({ channel, key }) => (
        <p key={`${channel} ${key}`}>
          It waits for a message on <code>{channel}</code>
          {key != null && [" with the key ", <code key="key">{key}</code>]}.{" "}
          {start && <a href={href(["messages"], { channel, with: key })}>Send one</a>}
        </p>
      ))}
      {fault && <FaultBox fault={fault} />}
    </li>
  );
}

export function ChildStatus({ id }: { id: string }): JSX.Element | null {
  const { data, error } = useData<Instance>(path`/instances/${id}`, { every: 5000 });
  if (error?.status === 404) return <span class="muted">not recorded</span>;
  return data ? <Badge>{data.status}</Badge> : null;
}
