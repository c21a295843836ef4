import { MailCheck, Send } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { path, send, withQuery } from "../api/client";
import { usePage } from "../api/hooks";
import { typed } from "../api/json";
import type { DeadLetter } from "../api/types";
import { plural } from "../format";
import { Alert, Button, Card, Empty, Screen, When } from "../ui/basics";
import { TextField } from "../ui/fields";
import { Brief, Json } from "../ui/json";
import { Dialog, open, toast, useSubmit } from "../ui/overlays";
import { Paged, SelectionBar, Table, useSelection } from "../ui/table";
import { useRights } from "../user";
import { useEach } from "./operations";

export function Messages(props: { channel?: string; with?: string; cursor?: string }): JSX.Element {
  const { start, view } = useRights();
  return (
    <Screen title="Messages">
      {start && <Compose channel={props.channel ?? ""} address={props.with ?? ""} />}
      {view && <DeadLetters cursor={props.cursor} />}
    </Screen>
  );
}

function Compose({ channel, address }: { channel: string; address: string }): JSX.Element {
  const [message, setMessage] = useState({ channel, key: address, id: "", ttl: "", data: "" });
  const bound = (name: keyof typeof message): { value: string; onInput: (value: string) => void } => ({
    value: message[name],
    onInput: (value) => setMessage({ ...message, [name]: value }),
  });
  const { busy, error, submit } = useSubmit(async () => {
    const { channel, data, ...query } = message;
    const target = withQuery(path`/channels/${channel.trim()}/messages`, query);
    const { duplicate } = await send<{ duplicate: boolean }>("POST", target, typed(data, "The data"));
    toast(duplicate ? "A message with this id was sent before, so this one was not" : `Sent on ${channel}`, duplicate);
  });
  return (
    <Card title="Send a message">
      <form onSubmit={submit}>
        <div class="filters">
          <TextField label="Channel" required {...bound("channel")} />
          <TextField label="Key" optional {...bound("key")} />
          <TextField label="Message id" optional {...bound("id")} />
          <TextField label="Keep for" optional placeholder="7 days" {...bound("ttl")} />
        </div>
        <TextField label="Data" optional hint="As JSON." lines={3} {...bound("data")} />
        {error && <Alert>{error.message}</Alert>}
        <footer class="actions">
          <Button submits look="primary" icon={Send}>
            {busy ? "Working…" : "Send"}
          </Button>
        </footer>
      </form>
    </Card>
  );
}

function DeadLetters({ cursor }: { cursor?: string }): JSX.Element {
  const [{ admin }, selection] = [useRights(), useSelection(cursor ?? "")];
  const page = usePage<DeadLetter>("/dead-letters?limit=50", cursor, { paused: selection.keys.size > 0 });
  const chosen = page.data?.items.filter((letter) => selection.keys.has(letter.id)) ?? [];
  const actions = (letters: DeadLetter[]): JSX.Element[] =>
    [true, false].map((resends) => (
      <Button key={resends} small onClick={() => open(<Confirm letters={letters} resends={resends} />)}>
        {resends ? "Send again" : "Delete"}
      </Button>
    ));
  const data = ({ data }: DeadLetter): JSX.Element => (
    <details>
      <summary>
        <Brief value={data} />
      </summary>
      <Json value={data} />
    </details>
  );
  return (
    <Card title="Dead letters" flush>
      <SelectionBar count={chosen.length}>{actions(chosen)}</SelectionBar>
      <Paged from={page} cursor={cursor}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty icon={MailCheck} title="There are no dead letters">
              A message comes here when nobody has received it by the end of its time to live.
            </Empty>
          ) : (
            <Table
              items={items}
              keyOf={(letter) => letter.id}
              selection={admin ? selection : undefined}
              columns={[
                ["Channel", (letter) => <strong>{letter.channel}</strong>],
                ["Key", (letter) => letter.key],
                ["Data", data, "wide"],
                ["Published", (letter) => <When time={letter.published_at} />],
                admin && ["Actions", (letter) => actions([letter]), "actions"],
              ]}
            />
          )
        }
      </Paged>
    </Card>
  );
}

function Confirm({ letters, resends }: { letters: DeadLetter[]; resends: boolean }): JSX.Element {
  const [each, what] = [useEach(letters), plural(letters.length, "message")];
  const run = async (): Promise<string> => {
    await each(({ id }) =>
      resends ? send("POST", path`/dead-letters/${id}/resend`) : send("DELETE", path`/dead-letters/${id}`),
    );
    return resends ? `Sent ${what} again` : `Deleted ${what}`;
  };
  return (
    <Dialog
      title={resends ? `Send ${what} again?` : `Delete ${what}?`}
      verb={resends ? "Send again" : "Delete"}
      danger={!resends}
      run={run}
    >
      <p>{resends ? "A message may wake an instance, or start one." : "This cannot be taken back."}</p>
    </Dialog>
  );
}
