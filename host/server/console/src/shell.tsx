// The navigation, and which screen a URL stands for.

import * as icons from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { useData } from "./api/hooks";
import { href, type Route, useRoute } from "./router";
import { InstanceScreen } from "./screens/instance/instance";
import { Instances } from "./screens/instances";
import { Messages } from "./screens/messages";
import { Nodes } from "./screens/nodes";
import { Overview } from "./screens/overview";
import { Plugins } from "./screens/plugins";
import { Process } from "./screens/process";
import { Processes } from "./screens/processes";
import { Repair } from "./screens/repair";
import { SoftStopScreen } from "./screens/soft-stop";
import { Start } from "./screens/start";
import { State } from "./screens/state";
import { Tasks } from "./screens/tasks";
import { switchTheme } from "./theme";
import { Alert, Button, Empty, Screen } from "./ui/basics";
import { Logo } from "./ui/logo";
import { Overlays } from "./ui/overlays";
import { type Rights, useRights } from "./user";

interface Section {
  path: string;
  title: string;
  icon: icons.LucideIcon;
  /** Without it, the section is for anyone. */
  needs?: keyof Rights;
  show: (rest: string[], query: Route["query"]) => JSX.Element;
}

const SECTIONS: Section[] = [
  {
    path: "overview",
    title: "Overview",
    icon: icons.Gauge,
    needs: "view",
    show: (_, query) => <Overview {...query} />,
  },
  {
    path: "processes",
    title: "Processes",
    icon: icons.Workflow,
    needs: "read",
    show: ([name, view], query) =>
      !name ? <Processes {...query} /> : view === "start" ? <Start name={name} /> : <Process {...query} name={name} />,
  },
  {
    path: "instances",
    title: "Instances",
    icon: icons.Rows3,
    needs: "read",
    show: ([id], query) => (id ? <InstanceScreen {...query} id={id} /> : <Instances {...query} />),
  },
  { path: "repair", title: "Repair", icon: icons.Wrench, needs: "admin", show: (_, query) => <Repair {...query} /> },
  { path: "tasks", title: "Tasks", icon: icons.Inbox, show: ([id], query) => <Tasks {...query} id={id} /> },
  { path: "messages", title: "Messages", icon: icons.Mail, needs: "read", show: (_, query) => <Messages {...query} /> },
  {
    path: "state",
    title: "State",
    icon: icons.Database,
    needs: "view",
    show: ([bucket], { key, ...query }) => <State {...query} bucket={bucket} chosen={key} />,
  },
  {
    path: "plugins",
    title: "Plugins",
    icon: icons.Puzzle,
    needs: "view",
    show: ([view], query) => <Plugins {...query} isCatalogue={view === "catalogue"} />,
  },
  {
    path: "nodes",
    title: "Nodes",
    icon: icons.Server,
    needs: "view",
    show: ([view]) => (view === "stop" ? <SoftStopScreen /> : <Nodes />),
  },
];

export function Shell({ onSignOut }: { onSignOut: () => void }): JSX.Element {
  const [rights, { parts, query }] = [useRights(), useRoute()];
  const sections = SECTIONS.filter(({ needs }) => !needs || rights[needs]);
  const section = parts[0] ? sections.find(({ path }) => path === parts[0]) : sections[0];
  // A task opens beside its list, which stays as it is.
  const screen = parts[0] === "tasks" ? "tasks" : href(parts);
  const main = useRef<HTMLElement>(null);
  const focusMain = (): void => main.current?.focus({ preventScroll: true });
  useEffect(() => {
    scrollTo(0, 0);
    focusMain();
    document.querySelector("[aria-current=page]")?.scrollIntoView({ inline: "center", block: "nearest" });
  }, [screen, query.cursor]);
  const isCutOff = useData("/me", { every: 5000 }).error?.status === 0;
  return (
    <div class="shell">
      <header class="side">
        <button type="button" class="skip button" onClick={focusMain}>
          Skip to the content
        </button>
        <Logo />
        <nav aria-label="Main">
          {sections.map((it) => (
            <a key={it.path} href={href([it.path])} aria-current={it === section && "page"}>
              <it.icon size={17} aria-hidden />
              {it.title}
            </a>
          ))}
        </nav>
        <div class="user">
          <span title={rights.roles.join(", ")}>
            <strong>{rights.name}</strong>
            <small>{rights.roles.join(", ")}</small>
          </span>
          <Button small look="quiet" icon={icons.SunMoon} label="Switch between light and dark" onClick={switchTheme} />
          <Button small look="quiet" icon={icons.LogOut} label="Sign out" onClick={onSignOut} />
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        {isCutOff && <Alert tone="warn">The server cannot be reached. What you see may be out of date.</Alert>}
        <Guarded key={screen}>{section?.show(parts.slice(1), query) ?? <Nowhere />}</Guarded>
      </main>
      <Overlays />
    </div>
  );
}

function Guarded({ children }: { children: JSX.Element }): JSX.Element {
  const [error] = useErrorBoundary((error) => console.error(error));
  return error ? <Alert>{`This screen cannot be shown: ${error}`}</Alert> : children;
}

function Nowhere(): JSX.Element {
  return (
    <Screen title="Not found">
      <Empty icon={icons.Signpost} title="There is no such page, or your roles do not open it">
        <a href={href([])}>Go to the first page</a>
      </Empty>
    </Screen>
  );
}
