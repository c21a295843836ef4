import { CircleCheck } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { path, send } from "../api/client";
import { useData } from "../api/hooks";
import { isObject } from "../api/json";
import type { Task } from "../api/types";
import { SchemaForm } from "../form/form";
import { label } from "../format";
import { go } from "../router";
import { Alert, Button, Card, Empty, Facts, InstanceLink, Loaded, When } from "../ui/basics";
import { TextField } from "../ui/fields";
import { Json } from "../ui/json";
import { attempt, Dialog, open, toast } from "../ui/overlays";
import { type Column, Table } from "../ui/table";
import { useRights } from "../user";

export function TaskView({ id, back }: { id: string; back: string }): JSX.Element {
  const task = useData<Task>(path`/tasks/${id}`);
  const start = useRef<HTMLAnchorElement & HTMLDivElement>(null);
  useEffect(() => start.current?.focus(), []);
  return (
    <div class="stack" ref={start} tabIndex={-1}>
      <a class="up" href={back}>
        All tasks
      </a>
      {task.error?.status === 404 ? (
        <Card>
          <Empty icon={CircleCheck} title="This task is no longer open">
            It has been completed or withdrawn, or it is not for you.
          </Empty>
        </Card>
      ) : (
        <Loaded from={task}>{(task) => <Open task={task} back={back} />}</Loaded>
      )}
    </div>
  );
}

function Open({ task, back }: { task: Task; back: string }): JSX.Element {
  const { name, roles, admin, read } = useRights();
  const { id, holder } = task;
  const isAmong = (people: string[]): boolean => [name, ...roles].some((it) => people.includes(it));
  const isMine = holder === name;
  const mayAct = !isAmong(task.except) && (admin || isMine || isAmong(task.for));
  const mayMove = mayAct && (!holder || isMine || admin);
  const act = (verb: string, done: string) => (): void => attempt(send("POST", path`/tasks/${id}/${verb}`), done);
  const complete = async (answer: unknown): Promise<void> => {
    await send("POST", path`/tasks/${id}/complete`, answer);
    toast("The task is completed");
    go(back);
  };
  const actions = mayMove && (
    <>
      <Button small onClick={holder ? act("release", "Released") : act("claim", "The task is yours")}>
        {holder ? "Release" : "Claim"}
      </Button>
      <Button small onClick={() => open(<Assign id={id} />)}>
        Assign…
      </Button>
    </>
  );
  return (
    <>
      <Card title={task.title || task.step} actions={actions}>
        <Facts
          across
          items={[
            ["Process", task.process],
            ["Instance", read ? <InstanceLink id={task.instance} /> : task.instance],
            ["For", task.for.join(", ")],
            ["Held by", isMine ? "you" : (holder ?? "nobody")],
            ["Created", <When key="created" time={task.created_at} />],
          ]}
        />
        <TaskData data={task.data} />
      </Card>
      {mayAct && (!holder || isMine) ? (
        <Card title="Your answer">
          <SchemaForm
            schema={task.form ?? { description: "The task needs none. If you give one, it is JSON." }}
            label="Answer"
            verb="Complete"
            keptAs={id}
            run={complete}
          />
        </Card>
      ) : (
        <Alert tone="info">
          {mayAct
            ? `Only ${holder} can complete it, until it is released.`
            : "You may see this task, but not act on it."}
        </Alert>
      )}
    </>
  );
}

/** For people who do not read JSON, as far as it is flat. */
export function TaskData({ data }: { data: unknown }): JSX.Element | null {
  const shown = (value: unknown): JSX.Element | string => {
    if (typeof value === "boolean") return value ? "Yes" : "No";
    if (value === null || value === "") return "–";
    if (typeof value === "string" && value.length < 2000) return value;
    const rows = Array.isArray(value) && value.length <= 100 && value.every(isObject) ? [...value.entries()] : [];
    const keys = [...new Set(rows.flatMap(([, row]) => Object.keys(row)))];
    if (keys.length > 0 && keys.length <= 8) {
      const columns = keys.map(
        (key): Column<(typeof rows)[number]> => [
          label(key),
          ([, row]) => shown(Object.hasOwn(row, key) ? row[key] : null),
        ],
      );
      return <Table items={rows} keyOf={([at]) => String(at)} columns={columns} />;
    }
    return typeof value === "number" || JSON.isRawJSON(value) ? JSON.stringify(value) : <Json value={value} />;
  };
  if (data == null) return null;
  const members = isObject(data) ? Object.entries(data) : [];
  return (
    <div class="task-data">
      {members.length > 0 && members.length <= 50 ? (
        <Facts items={members.map(([key, it]) => [label(key), shown(it)])} />
      ) : (
        shown(data)
      )}
    </div>
  );
}

function Assign({ id }: { id: string }): JSX.Element {
  const [to, setTo] = useState("");
  const run = (): Promise<string> =>
    send("POST", path`/tasks/${id}/assign`, { to: to.trim() }).then(() => `Assigned to ${to}`);
  return (
    <Dialog title="Assign the task" verb="Assign" run={run}>
      <TextField
        label="User"
        hint="Check the name: from then on only they, or an administrator, can release the task."
        required
        value={to}
        onInput={setTo}
      />
    </Dialog>
  );
}
