// A form made from a JSON Schema, with each error beside its field.

import { Braces, Plus, X } from "lucide-preact";
import type { ComponentChildren as Children, JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { ApiError } from "../api/client";
import { pretty, typed } from "../api/json";
import { Alert, Button } from "../ui/basics";
import { Choices, Field, TextField } from "../ui/fields";
import { useSubmit } from "../ui/overlays";
import { type Draft, draftOf, type Errors, gather, type Shape, shapeOf, within } from "./shape";
import { placed } from "./wording";

interface FormProps {
  schema: unknown;
  /** What the whole value is called. */
  label: string;
  verb: string;
  /** What is typed is kept under this name until the page is left, or the form is sent. */
  keptAs: string;
  run: (value: unknown) => Promise<void>;
  /** More fields, above the button. */
  children?: Children;
}

const drafts = new Map<string, Draft>();

export function SchemaForm({ schema, label, verb, keptAs, run, children }: FormProps): JSX.Element {
  const name = keptAs + pretty(schema);
  const shape = useMemo(() => shapeOf(schema), [name]);
  const [draft, setDraft] = useState(() => drafts.get(name) ?? draftOf(shape));
  const change = (draft: Draft): void => {
    drafts.set(name, draft);
    setDraft(draft);
  };
  const [json, setJson] = useState<string>();
  const [errors, setErrors] = useState<Errors>(new Map());
  const form = useRef<HTMLFormElement>(null);

  const { busy, error, submit } = useSubmit(async () => {
    let found: Errors = new Map();
    const fields = [...(form.current?.querySelectorAll<HTMLElement>("[data-pointer]") ?? [])];
    const value = json === undefined ? gather(shape, draft, true, "", found) : typed(json, label);
    // A date that is half typed has no value, and would pass for one that was left out.
    for (const field of fields) {
      const { badInput, typeMismatch } = field.querySelector<HTMLInputElement>(":scope > input")?.validity ?? {};
      if (badInput || typeMismatch)
        found.set(field.dataset.pointer ?? "", "this is incomplete, or not in the expected format");
    }
    try {
      if (found.size > 0) return;
      await run(value);
      drafts.delete(name);
    } catch (error) {
      if (!(error instanceof ApiError) || error.errors.length === 0 || json !== undefined) throw error;
      found = placed(error, (pointer) => fields.some((field) => field.dataset.pointer === pointer));
    } finally {
      setErrors(found);
    }
  });
  useEffect(() => {
    form.current?.querySelector<HTMLElement>("[aria-invalid=true], [data-invalid=true] input")?.focus();
  }, [errors]);
  const asJson = (): void => setJson(pretty(gather(shape, draft, true, "", new Map())));

  return (
    <form ref={form} onSubmit={submit} noValidate>
      {json === undefined ? (
        <Part {...{ shape, draft, errors, label }} pointer="" required onChange={change} />
      ) : (
        <TextField label={`${label} as JSON`} lines={6} value={json} onInput={setJson} />
      )}
      {children}
      {error && <Alert>{error.message}</Alert>}
      <footer class="actions">
        <Button submits look="primary">
          {busy ? "Working…" : verb}
        </Button>
        {shape.kind !== "json" && (
          <Button look="quiet" icon={Braces} onClick={json === undefined ? asJson : () => setJson(undefined)}>
            {json === undefined ? "Edit as JSON" : "Back to the form"}
          </Button>
        )}
      </footer>
    </form>
  );
}

interface PartProps {
  shape: Shape;
  draft: Draft;
  label: string;
  pointer: string;
  required: boolean;
  errors: Errors;
  onChange: (draft: Draft) => void;
}

function Part(props: PartProps): JSX.Element {
  const { shape, draft, pointer, errors, onChange } = props;
  const inside = [...errors].filter(([at]) => shape.kind === "json" && at.startsWith(`${pointer}/`));
  const messages = [errors.get(pointer), ...inside.map(([at, message]) => `${at.slice(pointer.length)}: ${message}`)];
  const error = messages.filter(Boolean).join("; ");
  const field = { label: shape.title ?? props.label, hint: shape.hint, optional: !props.required, error, pointer };
  if (typeof draft !== "string") return <Group {...props} draft={draft} field={field} />;
  if (shape.kind === "json") {
    return (
      <TextField {...field} hint={shape.hint ?? "As JSON."} lines={pointer ? 1 : 4} value={draft} onInput={onChange} />
    );
  }
  const input = (event: Event): void => onChange((event.currentTarget as HTMLInputElement).value);
  if (shape.kind === "choice" && shape.options.length <= 4 && props.required) {
    return (
      <Field {...field} group>
        {() => <Choices value={draft} options={shape.options} onChange={onChange} invalid={Boolean(error)} />}
      </Field>
    );
  }
  const type = shape.kind === "text" && new Map<string, string>(TYPES).get(shape.format ?? "");
  return (
    <Field {...field}>
      {(ties) =>
        shape.kind === "choice" ? (
          <select {...ties} value={draft} onChange={input}>
            {[["", ""], ...shape.options].map(([value, title]) => (
              <option key={value} value={value}>
                {title}
              </option>
            ))}
          </select>
        ) : shape.kind === "text" && shape.isLong ? (
          <textarea {...ties} rows={3} value={draft} onInput={input} />
        ) : (
          <input {...ties} type={(type || "text") as "text"} class={shape.kind} value={draft} onInput={input} />
        )
      }
    </Field>
  );
}

const TYPES = [
  ["date", "date"],
  ["date-time", "datetime-local"],
  ["email", "email"],
  ["uri", "url"],
] as const;

type GroupProps = PartProps & { draft: Draft[]; field: { label: string; hint?: string; error: string } };

function Group({ shape, draft, pointer, errors, onChange, field }: GroupProps): JSX.Element {
  const part = (shape: Shape, at: number, key: string | number, required: boolean): JSX.Element => (
    <Part
      key={key}
      {...{ shape, errors, required }}
      draft={draft[at] ?? ""}
      label={`${field.label} ${at + 1}`}
      pointer={within(pointer, key)}
      onChange={(changed) => onChange(draft.with(at, changed))}
    />
  );
  if (shape.kind === "list") {
    const item = (_: Draft, at: number): JSX.Element => (
      <div key={at} class="item">
        {part(shape.item, at, at, true)}
        <Button
          small
          look="quiet"
          icon={X}
          label={`Remove ${field.label} ${at + 1}`}
          onClick={() => onChange(draft.toSpliced(at, 1))}
        />
      </div>
    );
    return (
      <Field {...field} group>
        {() => (
          <div class="nested">
            {draft.map(item)}
            <Button
              small
              icon={Plus}
              label={`Add to ${field.label}`}
              onClick={() => onChange([...draft, draftOf(shape.item)])}
            >
              Add
            </Button>
          </div>
        )}
      </Field>
    );
  }
  const members = shape.kind === "object" && shape.members.map((it, at) => part(it.shape, at, it.key, it.required));
  if (pointer !== "")
    return (
      <Field {...field} group>
        {() => <div class="nested">{members}</div>}
      </Field>
    );
  return (
    <>
      {field.hint && <p class="muted">{field.hint}</p>}
      {members}
      {field.error && <Alert>{field.error}</Alert>}
    </>
  );
}
