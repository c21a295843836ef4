import { Play, Workflow } from "lucide-preact";
import type { JSX } from "preact";
import { withQuery } from "../api/client";
import { getAll, type Loading, useData } from "../api/hooks";
import type { Counts, Outline, Status } from "../api/types";
import { count } from "../format";
import { href, refine } from "../router";
import { Badge, Button, Card, Empty, Loaded, Screen, toneOf } from "../ui/basics";
import { TextField } from "../ui/fields";
import { Pager, Table } from "../ui/table";
import { useRights } from "../user";

const PAGE = 25;

export const useProcesses = (): Loading<Outline[]> => useData<Outline[]>("/processes", { every: 30_000, read: getAll });

export function Processes({ find = "", cursor }: { find?: string; cursor?: string }): JSX.Element {
  const [{ start }, processes, from] = [useRights(), useProcesses(), Number(cursor) || 0];
  const fits = (it: Outline): boolean =>
    `${it.name} ${it.description ?? ""}`.toLowerCase().includes(find.trim().toLowerCase());
  const name = ({ name, description }: Outline): JSX.Element => (
    <>
      <a href={href(["processes", name])}>{name}</a>
      {description && <small class="clamp">{description}</small>}
    </>
  );
  const starter = ({ name }: Outline): JSX.Element => (
    <Button small icon={Play} label={`Start ${name}`} href={href(["processes", name, "start"])}>
      Start
    </Button>
  );
  return (
    <Screen title="Processes" about="Those of the newest version.">
      <div class="filters">
        <TextField
          label="Find"
          type="search"
          placeholder="Name or description"
          value={find}
          onInput={(find) => refine({ find })}
        />
      </div>
      <Card flush>
        <Loaded from={processes}>
          {(all) => {
            const found = all.filter(fits);
            return found.length === 0 ? (
              <Empty icon={Workflow} title={all.length > 0 ? "No process matches" : "There are no processes yet"}>
                Put a YAML file in <code>processes/</code>, and run <code>sprag deploy</code>.
              </Empty>
            ) : (
              <>
                <Table
                  items={found.slice(from, from + PAGE)}
                  keyOf={(it) => it.name}
                  columns={[
                    ["Process", name, "wide"],
                    ["Mode", (it) => <Badge>{it.mode}</Badge>],
                    ["Instances", (it) => <Live process={it.name} />],
                    start && ["Actions", starter, "actions"],
                  ]}
                />
                <Pager cursor={cursor} next={from + PAGE < found.length ? String(from + PAGE) : null} />
              </>
            );
          }}
        </Loaded>
      </Card>
    </Screen>
  );
}

function Live({ process }: { process: string }): JSX.Element | null {
  const { data } = useData<Counts>(withQuery("/counts", { process }), { every: 10_000 });
  return data ? <StatusLinks process={process} counts={data.statuses} limit={data.limit} /> : null;
}

export function StatusLinks(props: { process: string; counts: Counts["statuses"]; limit: number }): JSX.Element {
  const some = (Object.entries(props.counts) as [Status, number][]).filter(([, value]) => value > 0);
  return (
    <span class="badges">
      {some.length === 0 && <span class="muted">None under way</span>}
      {some.map(([status, value]) => (
        <a
          key={status}
          class={`badge ${toneOf(status)}`}
          href={href(["instances"], { process: props.process, status })}
        >
          {count(value, props.limit)} {status}
        </a>
      ))}
    </span>
  );
}
