// Dialogs and toasts, which any screen can open.

import type { ComponentChildren as Children, JSX } from "preact";
import { useEffect, useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { sentence } from "../format";
import { Alert, Button } from "./basics";

let setDialog: (dialog: JSX.Element | null) => void = () => {};
let setToast: (toast: { text: string; isBad: boolean } | null) => void = () => {};

export const open = (dialog: JSX.Element): void => setDialog(dialog);

export const toast = (text: string, isBad = false): void => setToast({ text: sentence(text), isBad });

/** Does something that needs no question, and says how it went. */
export function attempt(work: Promise<unknown>, done: string): void {
  work.then(
    () => toast(done),
    (error: Error) => toast(error.message, true),
  );
}

export function Overlays(): JSX.Element {
  const [dialog, showDialog] = useState<JSX.Element | null>(null);
  const [shown, showToast] = useState<{ text: string; isBad: boolean } | null>(null);
  [setDialog, setToast] = [showDialog, showToast];
  useEffect(() => {
    const timer = setTimeout(() => showToast(null), shown?.isBad ? 10_000 : 4000);
    return () => clearTimeout(timer);
  }, [shown]);
  useEffect(() => {
    const close = (): void => showDialog(null);
    addEventListener("hashchange", close);
    return () => removeEventListener("hashchange", close);
  }, []);
  return (
    <>
      {dialog}
      <div class="toasts" role="status">
        {shown && <p class={shown.isBad ? "bad" : undefined}>{shown.text}</p>}
      </div>
    </>
  );
}

/** Runs a form's action once at a time, and keeps its error. */
export function useSubmit(run: () => Promise<unknown>): {
  busy: boolean;
  error?: Error;
  submit: (event: Event) => void;
} {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const isRunning = useRef(false);
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ busy: true });
    const error = await run().then(
      () => undefined,
      (error: Error) => error,
    );
    isRunning.current = false;
    setState({ busy: false, error });
  };
  return { ...state, submit };
}

interface DialogProps {
  title: string;
  /** What its button says. */
  verb: string;
  danger?: boolean;
  /** If it fails, the dialog stays and shows why. Otherwise it gives the toast. */
  run: () => Promise<string>;
  children?: Children;
}

export function Dialog({ title, verb, danger, run, children }: DialogProps): JSX.Element {
  const [element, id] = [useRef<HTMLDialogElement>(null), useId()];
  const close = (): void => element.current?.close();
  const { busy, error, submit } = useSubmit(async () => {
    toast(await run());
    close();
  });
  useLayoutEffect(() => element.current?.showModal(), []);
  return (
    <dialog ref={element} aria-labelledby={id} onClose={() => setDialog(null)}>
      <form onSubmit={submit}>
        <h2 id={id}>{title}</h2>
        {children}
        {error && <Alert>{error.message}</Alert>}
        <footer class="actions">
          <Button onClick={close}>Go back</Button>
          <Button submits look={danger ? "danger" : "primary"}>
            {busy ? "Working…" : verb}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}
