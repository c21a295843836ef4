// Repairing one stopped step with its data at hand, or many in the same way.

import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { get, path, send } from "../api/client";
import { isObject, pretty, typed } from "../api/json";
import type { Active, Instance } from "../api/types";
import { Alert } from "../ui/basics";
import { Check, Choices, Field, TextField } from "../ui/fields";
import { Dialog, open, toast } from "../ui/overlays";
import { named, type Target, useEach } from "./operations";

const ACTIONS = [
  ["retry", "Retry", "Run it again."],
  ["complete", "Complete", "Go on as if it had completed."],
  ["skip", "Skip", "Go on without it."],
  ["fail", "Fail", "Let its fault propagate."],
] as const;

export interface Stopped extends Target {
  branch?: number;
}

export async function repair(targets: Stopped[], onDone?: () => void): Promise<void> {
  const [only, second] = targets;
  if (!only || second) return open(<RepairDialog targets={targets} onDone={onDone} />);
  try {
    const instance = await get<Instance>(path`/instances/${only.id}`);
    const active = instance.active.find((it) => it.state === "stopped" && (only.branch ?? it.branch) === it.branch);
    if (!active) throw new Error(`that step of ${only.id} is no longer stopped`);
    const [target, variables] = [{ id: only.id, branch: active.branch }, active.variables ?? instance.variables];
    open(<RepairDialog targets={[target]} active={active} variables={variables} onDone={onDone} />);
  } catch (error) {
    toast((error as Error).message, true);
  }
}

interface RepairProps {
  targets: Stopped[];
  active?: Active;
  variables?: unknown;
  onDone?: () => void;
}

function RepairDialog({ targets, active, variables = {}, onDone }: RepairProps): JSX.Element {
  const before = active?.input === undefined ? "" : pretty(active.input);
  const [action, setAction] = useState<(typeof ACTIONS)[number][0]>("retry");
  const [input, setInput] = useState(before);
  const [result, setResult] = useState("");
  const [assigned, setAssigned] = useState(pretty(variables));
  const [latest, setLatest] = useState(false);
  const each = useEach(targets);

  // Only what was edited is sent: other input makes a retry new work, with a new idempotency key.
  const edits = (): object => {
    const [now, old] = [typed(assigned.trim() || "{}", "The variables"), isObject(variables) ? variables : {}];
    if (!isObject(now)) throw new Error("The variables must be a JSON object.");
    const changed = Object.entries(now).filter(
      ([name, value]) => !(name in old) || pretty(value) !== pretty(old[name]),
    );
    const edited = action === "retry" && input.trim() ? typed(input, "The input") : undefined;
    return {
      input: edited !== undefined && pretty(edited) !== before ? edited : undefined,
      result: action === "complete" ? typed(result, "The result") : undefined,
      variables: changed.length > 0 ? Object.fromEntries(changed) : undefined,
    };
  };
  const run = async (): Promise<string> => {
    const body = { action, latest, step: active?.step, ...edits() };
    await each(({ id, branch }) => send("POST", path`/instances/${id}/repair`, { ...body, branch }));
    onDone?.();
    return `Repaired ${named(targets)}`;
  };
  const verb = ACTIONS.find(([it]) => it === action)?.[1];
  return (
    <Dialog
      title={active ? `Repair ${active.step} in ${named(targets)}` : `Repair ${targets.length} stopped steps`}
      verb={`${verb} ${active ? "the step" : "them"}`}
      danger={action === "skip" || action === "fail"}
      run={run}
    >
      {active?.fault && (
        <Alert tone="warn">{[<strong key="name">{active.fault.name}</strong>, `: ${active.fault.message}`]}</Alert>
      )}
      <Field label="How to go on" group>
        {() => <Choices value={action} options={ACTIONS} onChange={setAction} />}
      </Field>
      {action === "retry" && (
        <TextField
          label="Input"
          optional={!before}
          hint={
            before
              ? "What the call was given. Edit it to try again with other data."
              : "As JSON, in place of the step's own."
          }
          lines={3}
          value={input}
          onInput={setInput}
        />
      )}
      {action === "complete" && (
        <TextField
          label="Result"
          optional
          hint="As JSON: what the step is to have returned."
          lines={3}
          value={result}
          onInput={setResult}
        />
      )}
      <details>
        <summary>Variables</summary>
        <TextField label="Variables to assign first" lines={3} value={assigned} onInput={setAssigned} />
      </details>
      <Check checked={latest} onChange={setLatest}>
        Move to the newest version first
      </Check>
    </Dialog>
  );
}
