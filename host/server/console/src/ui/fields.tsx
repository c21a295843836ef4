// Controls, each with its label, hint and error.

import type { ComponentChildren as Children, JSX } from "preact";
import { useId } from "preact/hooks";
import { sentence } from "../format";

/** What ties a control to its label, hint and error. */
export interface Ties {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

interface FieldProps {
  label: string;
  hint?: string;
  error?: string;
  optional?: boolean;
  /** Its place in a form's value. */
  pointer?: string;
  /** Whether its child is several controls. */
  group?: boolean;
  children: (ties: Ties) => Children;
}

export function Field({ label, hint, error, optional, pointer, group, children }: FieldProps): JSX.Element {
  const id = useId();
  const name = [label, optional && <small key="optional"> optional</small>];
  const body = [
    children({ id, "aria-describedby": `${id}-notes`, "aria-invalid": Boolean(error) }),
    <div key="notes" id={`${id}-notes`} class="notes">
      {error && <p class="error">{sentence(error)}</p>}
      {hint && <p>{hint}</p>}
    </div>,
  ];
  return group ? (
    <fieldset class="field" data-pointer={pointer} aria-describedby={`${id}-notes`}>
      <legend>{name}</legend>
      {body}
    </fieldset>
  ) : (
    <div class="field" data-pointer={pointer}>
      <label for={id}>{name}</label>
      {body}
    </div>
  );
}

interface TextProps extends Omit<FieldProps, "children" | "group"> {
  value: string;
  onInput: (value: string) => void;
  /** With this it is code, in a box of at least so many lines. */
  lines?: number;
  type?: "search" | "password" | "datetime-local";
  placeholder?: string;
  required?: boolean;
}

export function TextField({ value, onInput, lines, type, placeholder, required, ...field }: TextProps): JSX.Element {
  const common = { value, placeholder, required, spellcheck: false, autocapitalize: "off" } as const;
  const rows = lines && Math.max(lines, Math.min(value.split("\n", 14).length, 14));
  return (
    <Field {...field}>
      {(ties) =>
        rows ? (
          <textarea {...ties} {...common} class="code" rows={rows} onInput={(it) => onInput(it.currentTarget.value)} />
        ) : (
          <input {...ties} {...common} type={type as "text"} onInput={(it) => onInput(it.currentTarget.value)} />
        )
      }
    </Field>
  );
}

export function Check(props: { checked: boolean; onChange: (on: boolean) => void; children: string }): JSX.Element {
  return (
    <label class="check">
      <input type="checkbox" checked={props.checked} onChange={(it) => props.onChange(it.currentTarget.checked)} />
      {props.children}
    </label>
  );
}

interface ChoiceProps<T> {
  value: T;
  options: readonly (readonly [value: T, title: string, about?: string])[];
  onChange: (value: T) => void;
  disabled?: boolean;
  invalid?: boolean;
}

export function Choices<T extends string>({ value, options, onChange, ...rest }: ChoiceProps<T>): JSX.Element {
  const name = useId();
  return (
    <div class="choices" data-invalid={rest.invalid}>
      {options.map(([option, title, about]) => (
        <label key={option}>
          <input
            type="radio"
            name={name}
            checked={option === value}
            disabled={rest.disabled}
            onChange={() => onChange(option)}
          />
          <span>
            {title}
            {about && <small>{about}</small>}
          </span>
        </label>
      ))}
    </div>
  );
}
