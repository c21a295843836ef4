import { Rows3 } from "lucide-preact";
import type { JSX } from "preact";
import { withQuery } from "../api/client";
import { usePage } from "../api/hooks";
import type { Status, Summary } from "../api/types";
import { duration } from "../format";
import { go, href, refine } from "../router";
import { Badge, Button, Card, Empty, InstanceLink, Screen, When } from "../ui/basics";
import { Field, TextField } from "../ui/fields";
import { Paged, Table, useSelection } from "../ui/table";
import { useRights } from "../user";
import { FaultLine } from "./instance/fault";
import { useProcesses } from "./processes";
import { SelectedInstances } from "./selected";

const ENDED: Status[] = ["completed", "failed", "cancelled", "terminated"];
const STATUSES: Status[] = ["running", "waiting", "stopped", "suspended", "halted", ...ENDED];

type Filters = Partial<Record<"id" | "process" | "status" | "since" | "before" | "cursor", string>>;

/** Seconds from its start to its end, if it has had one. */
export const took = (it: Pick<Summary, "status" | "started_at" | "updated_at">): string | false =>
  ENDED.includes(it.status) &&
  duration((Date.parse(it.updated_at) - Date.parse(it.started_at)) / 1000).replace(/^0$/, "< 1 ms");

/** A time as a `datetime-local` control has it. */
function local(time: string | undefined): string {
  const date = new Date(time ?? "");
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? "";
}

export function Instances({ id = "", process, status, since, before, cursor }: Filters): JSX.Element {
  const { admin } = useRights();
  const target = withQuery("/instances", { "id-prefix": id.trim(), process, status, since, before, limit: 50 });
  const selection = useSelection(target + cursor);
  const page = usePage<Summary>(target, cursor, { paused: selection.keys.size > 0 });
  const names = useProcesses().data?.map((it) => it.name) ?? [];
  const chosen = page.data?.items.filter((it) => selection.keys.has(it.id)) ?? [];
  const stopped = chosen.filter((it) => it.status === "stopped").map(({ id }) => ({ id }));
  const clear = (): void => selection.set([]);
  const isFiltered = Boolean(id || process || status || since || before);
  const openExact = (event: Event): void => {
    event.preventDefault();
    if (id.trim()) go(href(["instances", page.data?.items.length === 1 ? (page.data.items[0]?.id ?? "") : id.trim()]));
  };
  const time = (label: string, name: string, value?: string): JSX.Element => (
    <TextField
      label={label}
      type="datetime-local"
      value={local(value)}
      onInput={(it) => refine({ [name]: new Date(it).toJSON() })}
    />
  );
  return (
    <Screen title="Instances">
      <div class="filters">
        <form onSubmit={openExact}>
          <TextField
            label="Id"
            type="search"
            placeholder="An id, or how it begins"
            value={id}
            onInput={(id) => refine({ id })}
          />
        </form>
        <Select
          label="Process"
          value={process}
          options={[...names, ...(page.data?.items ?? []).map((it) => it.process)]}
          onChange={(process) => refine({ process })}
        />
        <Select label="Status" value={status} options={STATUSES} onChange={(status) => refine({ status })} />
        {time("Started since", "since", since)}
        {time("Started before", "before", before)}
        {isFiltered && (
          <Button look="quiet" href={href(["instances"])}>
            Clear
          </Button>
        )}
      </div>
      <Card flush>
        <SelectedInstances instances={chosen} stopped={stopped} onDone={clear} />
        <Paged from={page} cursor={cursor}>
          {({ items, next }) =>
            items.length > 0 ? (
              <Table
                items={items}
                keyOf={(it) => it.id}
                selection={admin ? selection : undefined}
                columns={[
                  ["Instance", (it) => <InstanceLink id={it.id} />],
                  ["Process", (it) => it.process],
                  ["Status", (it) => <Badge>{it.status}</Badge>],
                  ["Fault", (it) => <FaultLine fault={it.fault} />, "wide"],
                  ["Started", (it) => <When time={it.started_at} />],
                  ["Took", took, "number"],
                ]}
              />
            ) : (
              <Empty
                icon={Rows3}
                title={
                  next
                    ? "None so far: try the next page"
                    : isFiltered
                      ? "No instance matches"
                      : "There are no instances yet"
                }
              >
                {id.trim() ? (
                  <a href={href(["instances", id.trim()])}>Look for this id in the archive</a>
                ) : (
                  "Archived instances are not listed, nor are stateless runs that were given no id."
                )}
              </Empty>
            )
          }
        </Paged>
      </Card>
    </Screen>
  );
}

function Select(props: {
  label: string;
  value?: string;
  options: string[];
  onChange: (value: string) => void;
}): JSX.Element {
  const { label, value = "", options, onChange } = props;
  return (
    <Field label={label}>
      {(ties) => (
        <select {...ties} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
          {[...new Set(["", ...options, value])].map((option) => (
            <option key={option} value={option}>
              {option || "Any"}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}
