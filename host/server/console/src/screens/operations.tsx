// What an administrator does to one instance, or to a selection.

import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { path, send } from "../api/client";
import type { Status } from "../api/types";
import { plural } from "../format";
import { Alert, Button } from "../ui/basics";
import { Check } from "../ui/fields";
import { attempt, Dialog, open } from "../ui/overlays";

interface Operation {
  verb: string;
  done: string;
  about: string;
  /** The statuses in which it can be done. */
  from: Status[];
  /** One that can be taken back is done to a single instance with no question. */
  risk?: "none" | "high";
}

const LIVE: Status[] = ["running", "waiting", "stopped", "suspended", "halted", "failed"];

const OPERATIONS = {
  reprocess: {
    verb: "Reprocess",
    done: "Reprocessed",
    about: "It goes on from its last checkpoint.",
    from: ["failed"],
  },
  resume: { verb: "Resume", done: "Resumed", about: "It goes on.", from: ["suspended", "halted"], risk: "none" },
  suspend: {
    verb: "Suspend",
    done: "Suspended",
    about: "It pauses, and keeps its events for later.",
    from: ["running", "waiting", "stopped"],
    risk: "none",
  },
  migrate: {
    verb: "Migrate",
    done: "Migrated",
    about: "It moves to the newest version, and cannot move back.",
    from: LIVE,
  },
  interrupt: {
    verb: "Interrupt",
    done: "Interrupted",
    about: "Its open transaction rolls back, even an outside call is cut off, and it is halted until it is resumed.",
    from: ["running"],
    risk: "high",
  },
  cancel: {
    verb: "Cancel",
    done: "Cancelled",
    about: "It undoes its completed steps, and ends for good.",
    from: LIVE,
    risk: "high",
  },
  terminate: {
    verb: "Terminate",
    done: "Terminated",
    about: "It ends at once and for good. Nothing is undone.",
    from: LIVE,
    risk: "high",
  },
} satisfies Record<string, Operation>;

type Name = keyof typeof OPERATIONS;

export interface Target {
  id: string;
}

export const named = (targets: Target[]): string =>
  targets.length === 1 ? (targets[0]?.id ?? "") : plural(targets.length, "instance");

/** Does something to each target, one after another. After a failure, another try has only those that failed. */
export function useEach<T extends Target>(targets: T[]): (act: (target: T) => Promise<unknown>) => Promise<void> {
  const left = useRef(targets);
  return async (act) => {
    const failures: [T, string][] = [];
    for (const target of left.current)
      await act(target).catch((error: Error) => failures.push([target, error.message]));
    left.current = failures.map(([target]) => target);
    if (targets.length === 1 && failures[0]) throw new Error(failures[0][1]);
    const lines = failures.map(([{ id }, message]) => `${id}: ${message}`);
    const tally = `${targets.length - failures.length} of ${targets.length} done. These were not:`;
    if (failures.length > 0) throw new Error([tally, ...lines].join("\n"));
  };
}

export function operate(name: Name, ids: string[], onDone?: () => void, unfit: string[] = []): void {
  const { done, risk }: Operation = OPERATIONS[name];
  const [only = "", second] = ids;
  if (risk === "none" && !second && unfit.length === 0)
    attempt(send("POST", path`/instances/${only}/${name}`).then(onDone), `${done} ${only}`);
  else open(<Confirm name={name} targets={ids.map((id) => ({ id }))} unfit={unfit} onDone={onDone} />);
}

interface ConfirmProps {
  name: Name;
  targets: Target[];
  /** Why each of the others that were selected is left out. */
  unfit: string[];
  onDone?: () => void;
}

function Confirm({ name, targets, unfit, onDone }: ConfirmProps): JSX.Element {
  const { verb, done, about, risk }: Operation = OPERATIONS[name];
  const [latest, setLatest] = useState(false);
  const each = useEach(targets);
  const run = async (): Promise<string> => {
    await each(({ id }) => send("POST", path`/instances/${id}/${name}`, latest ? { latest } : undefined));
    onDone?.();
    return `${done} ${named(targets)}`;
  };
  const button = `${verb} ${targets.length === 1 ? "it" : "them"}`;
  return (
    <Dialog title={`${verb} ${named(targets)}?`} verb={button} danger={risk === "high"} run={run}>
      <p>{targets.length === 1 ? about : about.replace(/^It\b/, "Each")}</p>
      {unfit.length > 0 && <Alert tone="info">{["These are left out:", ...unfit].join("\n")}</Alert>}
      {name === "reprocess" && (
        <Check checked={latest} onChange={setLatest}>
          Move to the newest version first
        </Check>
      )}
    </Dialog>
  );
}

interface OperationsProps {
  instances: { id: string; status: Status }[];
  small?: boolean;
  onDone?: () => void;
}

/** A button for each operation that fits any of the instances. It acts on those that it fits. */
export function Operations({ instances, small, onDone }: OperationsProps): JSX.Element {
  const buttons = (Object.entries(OPERATIONS) as [Name, Operation][]).map(([name, { verb, from }]) => {
    const ids = [...new Set(instances.filter(({ status }) => from.includes(status)).map(({ id }) => id))];
    const unfit = instances.filter(({ id }) => !ids.includes(id)).map(({ id, status }) => `${id} is ${status}`);
    const look = !small && (name === "reprocess" || name === "resume") ? "primary" : undefined;
    return (
      ids.length > 0 && (
        <Button key={name} small={small} look={look} onClick={() => operate(name, ids, onDone, unfit)}>
          {verb}
        </Button>
      )
    );
  });
  return <>{buttons}</>;
}
