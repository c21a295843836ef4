import type { JSX } from "preact";
import type { Status } from "../api/types";
import { Button } from "../ui/basics";
import { SelectionBar } from "../ui/table";
import { Operations } from "./operations";
import { repair, type Stopped } from "./repair-dialog";

interface SelectedProps {
  instances: { id: string; status: Status }[];
  /** The steps among them that can be repaired. */
  stopped: Stopped[];
  onDone: () => void;
}

/** What can be done to the selected rows of a list. */
export function SelectedInstances({ instances, stopped, onDone }: SelectedProps): JSX.Element {
  return (
    <SelectionBar count={instances.length}>
      {stopped.length > 0 && (
        <Button small onClick={() => repair(stopped, onDone)}>
          Repair…
        </Button>
      )}
      <Operations small instances={instances} onDone={onDone} />
    </SelectionBar>
  );
}
