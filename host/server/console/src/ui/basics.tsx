// The pieces that every screen is made of.

import { CircleAlert, type LucideIcon } from "lucide-preact";
import type { ComponentChildren as Children, JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { Loading } from "../api/hooks";
import { ago, fullTime, sentence } from "../format";
import { href } from "../router";

interface ScreenProps {
  title: string;
  /** The list that it is under. */
  up?: [label: string, href: string];
  beside?: Children;
  about?: Children;
  actions?: Children;
  children: Children;
}

export function Screen({ title, up, beside, about, actions, children }: ScreenProps): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Sprag`;
  }, [title]);
  return (
    <>
      <header class="heading">
        <div>
          {up && (
            <a class="up" href={up[1]}>
              {up[0]}
            </a>
          )}
          <div class="title">
            <h1>{title}</h1>
            {beside}
          </div>
          {about && <p class="muted">{about}</p>}
        </div>
        {actions && <div class="actions">{actions}</div>}
      </header>
      {children}
    </>
  );
}

interface CardProps {
  title?: string;
  actions?: Children;
  /** For a table or a diagram, which runs to the edges. */
  flush?: boolean;
  children: Children;
}

export function Card({ title, actions, flush, children }: CardProps): JSX.Element {
  return (
    <section class="card">
      {title && (
        <header>
          <h2>{title}</h2>
          {actions && <div class="actions">{actions}</div>}
        </header>
      )}
      {flush ? children : <div class="inside">{children}</div>}
    </section>
  );
}

interface ButtonProps {
  icon?: LucideIcon;
  look?: "primary" | "danger" | "quiet";
  small?: boolean;
  /** For one that has only an icon, or whose text needs its row to make sense. */
  label?: string;
  href?: string;
  submits?: boolean;
  disabled?: boolean;
  onClick?: () => void;
  children?: Children;
}

export function Button({ icon: Icon, look, small, label, href, submits, children, ...rest }: ButtonProps): JSX.Element {
  const common = { class: `button ${look ?? ""} ${small ? "small" : ""}`, "aria-label": label, title: label };
  const content = [Icon && <Icon key="icon" size={small ? 14 : 16} aria-hidden />, children];
  return href ? (
    <a {...common} href={href}>
      {content}
    </a>
  ) : (
    <button {...common} {...rest} type={submits ? "submit" : "button"}>
      {content}
    </button>
  );
}

export type Tone = "good" | "bad" | "warn" | "info" | "wait" | "plain";

const TONES: Record<string, Tone | undefined> = {
  ...{ completed: "good", serving: "good", repaired: "good", running: "info", waiting: "wait" },
  ...{ failed: "bad", faulted: "bad", stopped: "warn", halted: "warn", "rolled-back": "warn", caught: "warn" },
  ...{ refusing: "warn", blocking: "warn", draining: "warn", finishing: "warn", escalated: "warn", blocked: "warn" },
};

/** The colour of a status, a phase or an event. */
export const toneOf = (word: string): Tone => TONES[word] ?? "plain";

export function Badge({ tone, children }: { tone?: Tone; children: string }): JSX.Element {
  return <span class={`badge ${tone ?? toneOf(children)}`}>{children}</span>;
}

export function When({ time }: { time: string }): JSX.Element {
  return (
    <time dateTime={time} title={fullTime(time)}>
      {ago(time)}
    </time>
  );
}

export function InstanceLink({ id }: { id: string }): JSX.Element {
  return (
    <a class="id" href={href(["instances", id])} title={id}>
      {id}
    </a>
  );
}

/** Names and values. One with no value is left out. */
export function Facts({ items, across }: { items: [string, Children][]; across?: boolean }): JSX.Element {
  return (
    <dl class={across ? "facts across" : "facts"}>
      {items
        .filter(([, value]) => value || value === 0)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Empty(props: { icon: LucideIcon; title: string; children?: Children }): JSX.Element {
  return (
    <div class="empty">
      <props.icon size={24} aria-hidden />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
    </div>
  );
}

/** A message of Sprag's, which has code between backticks. */
export function Prose({ text }: { text: string }): JSX.Element {
  return (
    <>{[...text.split(/`([^`]+)`/).entries()].map(([at, part]) => (at % 2 ? <code key={at}>{part}</code> : part))}</>
  );
}

export function Alert({ tone = "bad", children }: { tone?: Tone; children: Children }): JSX.Element {
  return (
    <div class={`alert ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <CircleAlert size={16} aria-hidden />
      <div>{typeof children === "string" ? <Prose text={sentence(children)} /> : children}</div>
    </div>
  );
}

/** Its children once there is data. The shell says when the server cannot be reached. */
export function Loaded<T>({ from, children }: { from: Loading<T>; children: (data: T) => Children }): JSX.Element {
  const { data, error } = from;
  if (data !== undefined) {
    return (
      <>
        {error && error.status !== 0 && <Alert tone="warn">{`This may be out of date: ${error.message}`}</Alert>}
        {children(data)}
      </>
    );
  }
  if (error) return <Alert>{error.message}</Alert>;
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** Links between the views of one screen. */
export function Tabs({ label, tabs }: { label: string; tabs: [string, string, boolean][] }): JSX.Element {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(([title, to, isCurrent]) => (
        <a key={title} href={to} aria-current={isCurrent && "true"}>
          {title}
        </a>
      ))}
    </nav>
  );
}
