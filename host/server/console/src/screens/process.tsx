import { Play, Rows3 } from "lucide-preact";
import type { JSX } from "preact";
import { getFigures, path, withQuery } from "../api/client";
import { useData } from "../api/hooks";
import type { Counts, Diagram, DiagramNode, Outline } from "../api/types";
import { count, plural } from "../format";
import { here, href } from "../router";
import { Badge, Button, Card, Facts, Loaded, Prose, Screen, toneOf } from "../ui/basics";
import { DiagramView, type Mark } from "../ui/diagram";
import { useRights } from "../user";
import { StatusLinks } from "./processes";

export function Process({ name, step, version }: { name: string; step?: string; version?: string }): JSX.Element {
  const { start } = useRights();
  const outline = useData<Outline>(withQuery(path`/processes/${name}`, { version }), { every: 30_000 }).data;
  const diagram = useData<Diagram>(withQuery(path`/processes/${name}/diagram`, { version }), {
    every: 30_000,
    read: getFigures,
  });
  const counts = useData<Counts>(withQuery("/counts", { process: name, limit: 100_000 }), { every: 2000 }).data;
  const steps = new Map(Object.entries(counts?.steps ?? {}));
  const isCut = (status: string): boolean => counts !== undefined && (counts.statuses[status] ?? 0) >= counts.limit;
  const mark = (step: string): Mark => ({
    badges: Object.entries(steps.get(step) ?? {}).map(([status, value]) => [
      toneOf(status),
      count(value, isCut(status) ? 0 : Infinity),
      status,
    ]),
  });
  const chosen = diagram.data?.nodes.find((node) => step && node.step === step);
  const drawn = new Set(diagram.data?.nodes.map((node) => node.step));
  const elsewhere = [...steps].filter(([step]) => !drawn.has(step));
  const actions = (
    <>
      <Button icon={Rows3} href={href(["instances"], { process: name })}>
        Instances
      </Button>
      {start && (
        <Button look="primary" icon={Play} href={href(["processes", name, "start"])}>
          Start
        </Button>
      )}
    </>
  );
  return (
    <Screen
      title={name}
      up={["Processes", href(["processes"])]}
      beside={
        outline && (
          <>
            <Badge>{outline.mode}</Badge>
            {version && (
              <span class="muted">
                version <code>{version.slice(0, 8)}</code> · <a href={here({ version: null })}>See the newest</a>
              </span>
            )}
          </>
        )
      }
      about={outline?.description}
      actions={outline && actions}
    >
      <Loaded from={diagram}>
        {(diagram) => (
          <div class="split">
            <Card flush>
              <DiagramView diagram={diagram} mark={mark} chosen={step} />
            </Card>
            <div class="stack">
              {chosen && (
                <Card title="Step">
                  <StepFacts node={chosen} />
                  <StepCounts counts={steps.get(step ?? "") ?? {}} />
                </Card>
              )}
              <Card title="Instances now">
                {counts && <StatusLinks process={name} counts={counts.statuses} limit={counts.limit} />}
                {elsewhere.length > 0 && (
                  <>
                    <p class="muted">Some are at steps of another version or of a sub-process:</p>
                    <Facts
                      items={elsewhere
                        .slice(0, 20)
                        .map(([step, counts]) => [step, <StepCounts key={step} counts={counts} />])}
                    />
                  </>
                )}
                {counts && Object.keys(counts.statuses).some(isCut) && (
                  <p class="muted">The steps show where the newest {count(counts.limit)} of each status are.</p>
                )}
              </Card>
              <Card title={`Why it is ${diagram.mode}`}>
                <Why diagram={diagram} />
              </Card>
            </div>
          </div>
        )}
      </Loaded>
    </Screen>
  );
}

function StepCounts({ counts }: { counts: Counts["statuses"] }): JSX.Element {
  return (
    <span class="badges">
      {Object.entries(counts).map(([status, value]) => (
        <Badge key={status} tone={toneOf(status)}>{`${count(value)} ${status}`}</Badge>
      ))}
    </span>
  );
}

function StepFacts({ node }: { node: DiagramNode }): JSX.Element {
  return (
    <Facts
      items={[
        ["Id", <code key="id">{node.step}</code>],
        ["Does", node.title === node.step ? node.detail : `${node.detail} ${node.title}`],
        ["Only if", node.condition && <code>{node.condition}</code>],
      ]}
    />
  );
}

function Why({ diagram: { mode, because, transactions } }: { diagram: Diagram }): JSX.Element {
  const reasons = (because ?? []) as [string, string][];
  return (
    <>
      {reasons.length === 0 ? (
        <p>{because ? "Nothing in it forces a boundary." : "Its file says so."}</p>
      ) : (
        <ul>
          {reasons.slice(0, 20).map(([step, why]) => (
            <li key={step + why}>
              <a href={here({ step })}>{step}</a> <Prose text={why} />
            </li>
          ))}
        </ul>
      )}
      <p class="muted">
        {mode === "stateless"
          ? "The whole run is one transaction, in memory."
          : `It has ${plural(transactions.length, "shaded region")}. The steps in one commit together, with a checkpoint, or not at all.`}
      </p>
    </>
  );
}
