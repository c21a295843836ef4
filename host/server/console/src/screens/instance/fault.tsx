import type { JSX } from "preact";
import type { Fault } from "../../api/types";
import { Json } from "../../ui/json";

export function FaultLine({ fault }: { fault?: Fault | null }): JSX.Element | null {
  return fault ? (
    <span class="clamp" title={fault.message}>
      <strong>{fault.name}</strong> <span class="muted">{fault.message}</span>
    </span>
  ) : null;
}

/** `output` is what the guest printed. */
export function FaultBox({ fault, output }: { fault: Fault; output?: string | null }): JSX.Element {
  return (
    <div class="fault">
      <p>
        <strong>{fault.name}</strong> {fault.retryable && <span class="muted">(retryable) </span>}
        {fault.message}
      </p>
      {fault.data != null && <Json value={fault.data} />}
      {output && (
        <details open={output.length < 600}>
          <summary>What the activity printed</summary>
          <pre>{output}</pre>
        </details>
      )}
    </div>
  );
}
