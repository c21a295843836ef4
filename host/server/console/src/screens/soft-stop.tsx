import { Check as Tick } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { send } from "../api/client";
import { useData, useEvents } from "../api/hooks";
import type { ClusterNode, Page, Phase, SoftStop } from "../api/types";
import { plural } from "../format";
import { href } from "../router";
import { Alert, Badge, Button, Card, Facts, Loaded, Screen } from "../ui/basics";
import { Check, Choices, Field, TextField } from "../ui/fields";
import { Dialog, open } from "../ui/overlays";
import { useRights } from "../user";
import { Activities, QueueTable } from "./node-parts";

const PHASES: [Phase, string, string][] = [
  ["refusing", "Refusing", "Takes no new work, and stops its timers and triggers."],
  ["blocking", "Blocking", "Running instances go on as far as the policy says."],
  ["draining", "Draining", "Takes instances out of its queues."],
  ["finishing", "Finishing", "Runs what is left."],
  ["stopped", "Stopped", "Has stored everything."],
];

const COMPLETIONS = [
  ["finish-process", "Finish the process", "To its end or next wait."],
  ["finish-cycle", "Finish the cycle", "To the end of its turn in the queue."],
  ["finish-step", "Finish the step", "To its next boundary."],
] as const;

const DRAINS = [
  ["all", "All", "Every instance that waits in a queue."],
  ["not-started", "Not started", "Those that have not begun."],
  ["not-started-no-session", "Not started, no caller", "The same, unless a caller still waits."],
  ["none", "None", "The queues run empty."],
] as const;

export function SoftStopScreen(): JSX.Element {
  const { admin } = useRights();
  const nodes = useData<Page<ClusterNode>>("/nodes", { every: 500 });
  const usual = useData<SoftStop>("/node/soft-stop", { every: 0 });
  // The server exits as soon as it has stopped, so only an event can tell that from a crash. No instance has this id.
  const [hasStopped, setStopped] = useState(false);
  useEvents("/events?instance=%00", (data) => JSON.parse(data).phase === "stopped" && setStopped(true));
  const [stoppedRun, setStoppedRun] = useState<string>();
  const node = nodes.data?.items.find((it) => it.this);
  if (hasStopped && node) {
    setStopped(false);
    setStoppedRun(node.started_at);
  }
  const phase = node && node.started_at === stoppedRun ? "stopped" : (node?.phase ?? "serving");
  const actions = admin && phase !== "serving" && phase !== "stopped" && (
    <Button look="danger" onClick={force}>
      Force the stop
    </Button>
  );
  return (
    <Screen
      title="Soft stop"
      up={["Nodes", href(["nodes"])]}
      beside={node && <Badge>{phase}</Badge>}
      about={node && `Of ${node.name}, the node that serves this page.`}
      actions={actions}
    >
      <Loaded from={nodes}>
        {({ items }) => (
          <>
            {phase !== "serving" && <Progress phase={phase} how={node?.soft_stop} />}
            {phase === "serving" && admin && (
              <Loaded from={usual}>{(usual) => <Policies usual={usual} others={items.length - 1} />}</Loaded>
            )}
            {phase === "stopped" ? (
              <Alert tone="good">
                The node has stopped in good order. What it drained goes on elsewhere, or at its next start.
              </Alert>
            ) : (
              <>
                <Card title="Queues" flush>
                  <QueueTable queues={node?.queues ?? []} />
                </Card>
                <Activities />
              </>
            )}
          </>
        )}
      </Loaded>
    </Screen>
  );
}

function force(): void {
  const run = (): Promise<string> => send("POST", "/node/soft-stop", { force: true }).then(() => "The stop is forced");
  open(
    <Dialog title="Force the stop?" verb="Force the stop" danger run={run}>
      <p>Everything is interrupted now. Open sessions are lost, and an at-most-once call will need a repair.</p>
    </Dialog>,
  );
}

function Progress({ phase, how }: { phase: Phase; how?: SoftStop | null }): JSX.Element {
  const reached = PHASES.findIndex(([it]) => it === phase);
  return (
    <Card>
      <ol class="phases">
        {PHASES.map(([it, title, about], at) => {
          const isDone = at < reached || phase === "stopped";
          return (
            <li key={it} class={isDone ? "done" : undefined} aria-current={at === reached && "step"}>
              <span class="number">{isDone ? <Tick size={14} aria-label="Done" /> : at + 1}</span>
              <strong>{title}</strong>
              <small>{about}</small>
            </li>
          );
        })}
      </ol>
      {how && (
        <Facts
          across
          items={[
            ["Completion", how.completion],
            ["Drain", how.drain],
            ["Time-out", how.timeout],
            ["Open sessions", how["finish-sessions"] ? "always finish" : "end at the time-out"],
          ]}
        />
      )}
    </Card>
  );
}

function Policies({ usual, others }: { usual: SoftStop; others: number }): JSX.Element {
  const [how, setHow] = useState(usual as Required<SoftStop>);
  const change = (changes: Partial<SoftStop>): void => setHow({ ...how, ...changes });
  const drainsAll = how.completion !== "finish-process";
  const ask = (event: Event): void => {
    event.preventDefault();
    const run = (): Promise<string> => send("POST", "/node/soft-stop", how).then(() => "The stop has begun");
    open(
      <Dialog title="Stop this node?" verb="Stop the node" danger run={run}>
        <p>
          {others > 0
            ? `What it drains goes to the ${plural(others, "other node")}.`
            : "It is the only node, so nothing runs until it is started again."}{" "}
          The console cannot start it.
        </p>
      </Dialog>,
    );
  };
  return (
    <Card title="Policies">
      <form onSubmit={ask}>
        <Field label="How far running instances go" group>
          {() => (
            <Choices value={how.completion} options={COMPLETIONS} onChange={(completion) => change({ completion })} />
          )}
        </Field>
        <Field
          label="Which queued instances are drained"
          hint={drainsAll ? "That completion drains all." : undefined}
          group
        >
          {() => (
            <Choices
              value={drainsAll ? "all" : how.drain}
              options={DRAINS}
              disabled={drainsAll}
              onChange={(drain) => change({ drain })}
            />
          )}
        </Field>
        <div class="filters">
          <TextField
            label="Time-out"
            hint="When what still runs is interrupted."
            required
            value={how.timeout}
            onInput={(timeout) => change({ timeout })}
          />
        </div>
        <Check checked={how["finish-sessions"]} onChange={(on) => change({ "finish-sessions": on })}>
          Wait for open sessions past the time-out
        </Check>
        <footer class="actions">
          <Button submits look="danger">
            Stop this node…
          </Button>
        </footer>
      </form>
    </Card>
  );
}
