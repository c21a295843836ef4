import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { path, send, withQuery } from "../api/client";
import { useData } from "../api/hooks";
import type { Instance, Outline } from "../api/types";
import { SchemaForm } from "../form/form";
import { go, href } from "../router";
import { Card, Loaded, Screen } from "../ui/basics";
import { TextField } from "../ui/fields";

const newId = (): string =>
  Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export function Start({ name }: { name: string }): JSX.Element {
  const outline = useData<Outline>(path`/processes/${name}`, { every: 0 });
  const [id, setId] = useState("");
  // With an id of the form's own, a second try after a lost answer starts nothing twice, and a stateless run is kept.
  const own = useRef(`${name.slice(0, 100)}-${newId()}`);
  const run = async (input: unknown): Promise<void> => {
    const target = withQuery(path`/processes/${name}/instances`, { id: id.trim() || own.current, wait: "300ms" });
    go(href(["instances", (await send<Instance>("POST", target, input)).id]));
  };
  return (
    <Screen title={`Start ${name}`} up={[name, href(["processes", name])]} about={outline.data?.description}>
      <Loaded from={outline}>
        {({ input }) => (
          <div class="narrow">
            <Card>
              <SchemaForm schema={input} label="Input" verb="Start" keptAs={name} run={run}>
                <TextField
                  label="Instance id"
                  optional
                  hint="Such as an order's number. The same id never starts twice."
                  value={id}
                  onInput={setId}
                />
              </SchemaForm>
            </Card>
          </div>
        )}
      </Loaded>
    </Screen>
  );
}
