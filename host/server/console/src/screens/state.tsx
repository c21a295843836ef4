import { Database, Plus } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type ApiError, get, path, send, withQuery } from "../api/client";
import { useData, usePage } from "../api/hooks";
import { pretty, typed } from "../api/json";
import type { Page, StateEntry } from "../api/types";
import { here, href, refine } from "../router";
import { Button, Card, Empty, Loaded, Screen } from "../ui/basics";
import { TextField } from "../ui/fields";
import { Brief, Json } from "../ui/json";
import { Dialog, open } from "../ui/overlays";
import { Paged, Table } from "../ui/table";
import { useRights } from "../user";

interface StateProps {
  bucket?: string;
  prefix?: string;
  chosen?: string;
  cursor?: string;
}

export function State({ bucket: named, ...rest }: StateProps): JSX.Element {
  const { admin } = useRights();
  const buckets = useData<Page<string>>("/state?limit=200", { every: 10_000 });
  const bucket = named ?? buckets.data?.items[0];
  const add = admin && (
    <Button icon={Plus} onClick={() => open(<Edit bucket={bucket ?? ""} />)}>
      Add a key
    </Button>
  );
  return (
    <Screen title="State" about="What activities keep in their buckets." actions={add}>
      <Loaded from={buckets}>
        {({ items }) =>
          bucket === undefined ? (
            <Card>
              <Empty icon={Database} title="No bucket has a key yet" />
            </Card>
          ) : (
            <div class="buckets">
              <nav class="card" aria-label="Buckets">
                <ul class="list">
                  {[...new Set([...items, bucket])].map((name) => (
                    <li key={name}>
                      <a href={href(["state", name])} aria-current={name === bucket && "true"}>
                        {name}
                      </a>
                    </li>
                  ))}
                </ul>
              </nav>
              <Keys {...rest} bucket={bucket} />
            </div>
          )
        }
      </Loaded>
    </Screen>
  );
}

function Keys({ bucket, prefix = "", chosen, cursor }: StateProps & { bucket: string }): JSX.Element {
  const page = usePage<StateEntry>(withQuery(path`/state/${bucket}`, { prefix, limit: 50 }), cursor);
  return (
    <div class="stack">
      <div class="filters">
        <TextField label="Keys that begin with" type="search" value={prefix} onInput={(prefix) => refine({ prefix })} />
      </div>
      {chosen !== undefined && <Entry bucket={bucket} name={chosen} />}
      <Card flush>
        <Paged from={page} cursor={cursor}>
          {({ items }) =>
            items.length === 0 ? (
              <Empty icon={Database} title="No key matches" />
            ) : (
              <Table
                items={items}
                keyOf={(entry) => entry.key}
                columns={[
                  [
                    "Key",
                    ({ key }) => (
                      <a class="id" href={here({ key })} onClick={() => scrollTo(0, 0)}>
                        {key || '""'}
                      </a>
                    ),
                  ],
                  ["Value", ({ value }) => <Brief value={value} />, "wide"],
                ]}
              />
            )
          }
        </Paged>
      </Card>
    </div>
  );
}

function Entry({ bucket, name }: { bucket: string; name: string }): JSX.Element {
  const { admin } = useRights();
  const target = path`/state/${bucket}/${name}`;
  const value = useData<unknown>(target);
  const remove = async (): Promise<string> => {
    await send("DELETE", target);
    location.replace(here({ key: null }));
    return `Deleted ${name}`;
  };
  const confirm = (
    <Dialog title={`Delete ${name}?`} verb="Delete" danger run={remove}>
      <p>Activities will find it missing from {bucket}. This cannot be taken back.</p>
    </Dialog>
  );
  const actions = (
    <>
      {admin && value.data !== undefined && (
        <>
          <Button small onClick={() => open(<Edit bucket={bucket} name={name} before={pretty(value.data)} />)}>
            Edit
          </Button>
          <Button small onClick={() => open(confirm)}>
            Delete
          </Button>
        </>
      )}
      <Button small look="quiet" href={here({ key: null })}>
        Close
      </Button>
    </>
  );
  return (
    <Card title={name} actions={actions}>
      <Loaded from={value}>{(value) => <Json value={value} />}</Loaded>
    </Card>
  );
}

function Edit({ bucket, name, before }: { bucket: string; name?: string; before?: string }): JSX.Element {
  const [entry, setEntry] = useState({ bucket, key: name ?? "", value: before ?? "" });
  const run = async (): Promise<string> => {
    const [target, value] = [path`/state/${entry.bucket}/${entry.key}`, typed(entry.value, "The value")];
    const now = await get(target).then(pretty, (error: ApiError) =>
      error.status === 404 ? undefined : Promise.reject(error),
    );
    if (now !== before)
      throw new Error(
        before ? "The value has changed since you began. Go back, and edit it again." : "That key has a value already.",
      );
    await send("PUT", target, value);
    return `Saved ${entry.key}`;
  };
  return (
    <Dialog title={name === undefined ? "Add a key" : `Edit ${name}`} verb="Save" run={run}>
      {name === undefined && (
        <>
          <TextField
            label="Bucket"
            required
            value={entry.bucket}
            onInput={(bucket) => setEntry({ ...entry, bucket })}
          />
          <TextField label="Key" required value={entry.key} onInput={(key) => setEntry({ ...entry, key })} />
        </>
      )}
      <TextField
        label="Value"
        hint="As JSON."
        required
        lines={4}
        value={entry.value}
        onInput={(value) => setEntry({ ...entry, value })}
      />
    </Dialog>
  );
}
