import { Puzzle, Search } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { withQuery } from "../api/client";
import { useData } from "../api/hooks";
import type { Found, Grant, Installed, Page } from "../api/types";
import { href, refine } from "../router";
import { Alert, Badge, Button, Card, Empty, Facts, Loaded, Screen, Tabs } from "../ui/basics";
import { TextField } from "../ui/fields";
import { Json } from "../ui/json";
import { Table } from "../ui/table";

export function Plugins({ isCatalogue, words = "" }: { isCatalogue: boolean; words?: string }): JSX.Element {
  const tabs: [string, string, boolean][] = [
    ["Installed", href(["plugins"]), !isCatalogue],
    ["Catalogues", href(["plugins", "catalogue"]), isCatalogue],
  ];
  return (
    <Screen title="Plugins" actions={<Tabs label="Which plugins" tabs={tabs} />}>
      {isCatalogue ? <Catalogues words={words} /> : <Components />}
    </Screen>
  );
}

function Components(): JSX.Element {
  const components = useData<Page<Installed>>("/components", { every: 60_000 });
  return (
    <Loaded from={components}>
      {({ items }) =>
        items.length > 0 ? (
          items.map((component) => <Component key={component.name} {...component} />)
        ) : (
          <Card>
            <Empty icon={Puzzle} title="This version has no components">
              Add one with <code>sprag plugin add</code>, or name a file in <code>sprag.toml</code>.
            </Empty>
          </Card>
        )
      }
    </Loaded>
  );
}

function Component({
  name,
  source,
  digest,
  signer,
  activities,
  grants,
  memory,
  timeout,
  rate,
}: Installed): JSX.Element {
  const isPlugin = source?.startsWith("oci://");
  const origin = source?.startsWith("builtin:") ? "built in" : isPlugin ? "no signature checked" : "local file";
  const given = ({ given, asked }: Grant): JSX.Element => (
    <Badge tone={!given ? "bad" : asked ? "good" : "warn"}>
      {!given ? "not given" : asked ? "given" : "given unasked"}
    </Badge>
  );
  return (
    <Card
      title={name}
      actions={
        <Badge tone={signer ? "good" : isPlugin ? "warn" : "plain"}>{signer ? `signed by ${signer}` : origin}</Badge>
      }
    >
      <Facts
        across
        items={[
          ["Source", source && <code>{source}</code>],
          ["Version", isPlugin && /:([^:/@]+)(@|$)/.exec(source?.replace(/@.*/, "") ?? "")?.[1]],
          [
            "File",
            <code key="digest" title={digest}>
              {digest.slice(0, 12)}
            </code>,
          ],
          ["Memory", memory],
          ["Time-out", timeout],
          ["Rate", rate],
        ]}
      />
      <div class="halves">
        <section>
          <h3>Activities</h3>
          {Object.entries(activities).map(([activity, { summary, faults = [], input, output }]) => (
            <details key={activity} class="activity">
              <summary>
                <code>{activity}</code> <span class="muted">{summary}</span>
              </summary>
              <Facts
                items={[
                  ["Input", input != null && <Json value={input} />],
                  ["Result", output != null && <Json value={output} />],
                  ["Faults", faults.join(", ") || "It names none."],
                ]}
              />
            </details>
          ))}
        </section>
        <section>
          <h3>Grants</h3>
          {grants.length === 0 ? (
            <p class="muted">It asks for none, and has none.</p>
          ) : (
            <Table
              items={grants}
              keyOf={(grant) => `${grant.kind} ${grant.name}`}
              columns={[
                ["Grant", (grant) => [`${grant.kind} `, <code key="name">{grant.name}</code>]],
                ["Asked for", (grant) => (grant.asked ? "Yes" : "No")],
                ["Given", given],
              ]}
            />
          )}
        </section>
      </div>
    </Card>
  );
}

function Catalogues({ words }: { words: string }): JSX.Element {
  const [text, setText] = useState(words);
  const found = useData<Found>(withQuery("/catalogue", { words }), { once: true });
  const search = (event: Event): void => {
    event.preventDefault();
    refine({ words: text.trim() });
  };
  return (
    <>
      <form class="filters" onSubmit={search}>
        <TextField
          label="Words"
          type="search"
          placeholder="In a name, description or activity"
          value={text}
          onInput={setText}
        />
        <Button submits icon={Search}>
          Search
        </Button>
      </form>
      <Loaded from={found}>
        {({ catalogues, plugins, failures }) => (
          <>
            {failures.map((failure) => (
              <Alert key={failure}>{`A catalogue cannot be read: ${failure}`}</Alert>
            ))}
            {plugins.length === 0 && (
              <Card>
                <Empty
                  icon={Search}
                  title={catalogues > 0 ? "No plugin has those words" : "The project names no catalogue"}
                >
                  Catalogues are listed in <code>[registry] catalogues</code> of <code>sprag.toml</code>.
                </Empty>
              </Card>
            )}
            {plugins.map(({ reference, description, versions, activities, grants, signed }) => (
              <Card
                key={reference}
                title={reference.replace(/^.*\/|[:@].*$/g, "")}
                actions={<Badge>{signed ? "listed as signed" : "not signed"}</Badge>}
              >
                {description && <p>{description}</p>}
                <Facts
                  items={[
                    ["Activities", activities.join(", ")],
                    ["Versions", versions.join(", ")],
                    ["Asks for", grants.map(({ kind, name }) => `${kind} ${name}`).join(", ") || "Nothing"],
                    ["To install it", <code key="command">sprag plugin add {reference}</code>],
                  ]}
                />
              </Card>
            ))}
          </>
        )}
      </Loaded>
    </>
  );
}
