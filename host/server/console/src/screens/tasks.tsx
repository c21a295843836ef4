// My inbox: tasks and notices, with the open task beside them.

import { Bell, Inbox } from "lucide-preact";
import type { JSX } from "preact";
import { path, send } from "../api/client";
import { usePage } from "../api/hooks";
import type { InboxItem, Task } from "../api/types";
import { href } from "../router";
import { Badge, Button, Card, Empty, InstanceLink, Screen, Tabs, When } from "../ui/basics";
import { attempt } from "../ui/overlays";
import { Paged } from "../ui/table";
import { useRights } from "../user";
import { TaskData, TaskView } from "./task";

const VIEWS = [
  ["Open", undefined],
  ["Mine", "mine"],
  ["Unclaimed", "unclaimed"],
  ["Notices", "notices"],
] as const;

export function Tasks({ id, view, cursor }: { id?: string; view?: string; cursor?: string }): JSX.Element {
  const tabs = VIEWS.map(([title, it]): [string, string, boolean] => [
    title,
    href(["tasks"], { view: it }),
    it === view,
  ]);
  return (
    <Screen title="Tasks" actions={<Tabs label="Which tasks" tabs={tabs} />}>
      {view === "notices" ? (
        <Notices cursor={cursor} />
      ) : (
        <div class={id ? "inbox opened" : "inbox"}>
          <TaskList key={view} {...{ id, view, cursor }} />
          {id ? (
            <TaskView key={id} id={id} back={href(["tasks"], { view, cursor })} />
          ) : (
            <div class="card placeholder">
              <Empty icon={Inbox} title="Choose a task" />
            </div>
          )}
        </div>
      )}
    </Screen>
  );
}

function TaskList({ id, view, cursor }: { id?: string; view?: string; cursor?: string }): JSX.Element {
  const { name } = useRights();
  const keep = ({ holder }: Task): boolean => (view === "mine" ? holder === name : view !== "unclaimed" || !holder);
  const page = usePage<Task>(view ? "/tasks?limit=500" : "/tasks?limit=50", cursor, { keep });
  return (
    <Card flush>
      <Paged from={page} cursor={cursor}>
        {({ items, next }) => (
          <>
            {items.length === 0 && (
              <Empty icon={Inbox} title={next ? "None so far: try the next page" : "There is nothing to do"}>
                {view === "mine"
                  ? "The tasks that you claim are listed here."
                  : "New tasks for you and your groups appear here."}
              </Empty>
            )}
            <ul class="list">
              {items.map((task) => (
                <li key={task.id}>
                  <a href={href(["tasks", task.id], { view, cursor })} aria-current={task.id === id && "true"}>
                    <strong class="clamp">{task.title || task.step}</strong>
                    <small>
                      {task.process} · <When time={task.created_at} /> {task.escalated && <Badge>escalated</Badge>}{" "}
                      {task.holder && (
                        <Badge tone={task.holder === name ? "info" : "plain"}>
                          {task.holder === name ? "yours" : task.holder}
                        </Badge>
                      )}
                    </small>
                  </a>
                </li>
              ))}
            </ul>
          </>
        )}
      </Paged>
    </Card>
  );
}

function Notices({ cursor }: { cursor?: string }): JSX.Element {
  const { read } = useRights();
  const page = usePage<InboxItem>("/inbox", cursor, { keep: (item) => item.kind === "notice" });
  return (
    <Card flush>
      <Paged from={page} cursor={cursor}>
        {({ items, next }) => (
          <>
            {items.length === 0 && (
              <Empty icon={Bell} title={next ? "None so far: try the next page" : "You have no notices"} />
            )}
            <ul class="rows">
              {items.map(({ id, title, process, instance, at, data }) => (
                <li key={id}>
                  <div class="line">
                    <strong>{title}</strong>
                    <span class="muted">
                      {process} · <When time={at} />
                    </span>
                    {read && <InstanceLink id={instance} />}
                    <Button
                      small
                      onClick={() => attempt(send("DELETE", path`/inbox/${id}`), "Dismissed, for your groups too")}
                    >
                      Dismiss
                    </Button>
                  </div>
                  <TaskData data={data} />
                </li>
              ))}
            </ul>
          </>
        )}
      </Paged>
    </Card>
  );
}
