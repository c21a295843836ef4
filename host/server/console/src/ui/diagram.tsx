// Draws the diagram that the server has laid out: lines and shading in SVG, and steps as links above them.

import * as icons from "lucide-preact";
import type { ComponentChildren as Children, JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Diagram, DiagramNode } from "../api/types";
import { here } from "../router";
import { Button, type Tone } from "./basics";

const ICONS: Record<string, icons.LucideIcon | undefined> = {
  call: icons.Box,
  snippet: icons.Code,
  set: icons.Variable,
  scope: icons.Group,
  transaction: icons.ShieldCheck,
  session: icons.Link,
  switch: icons.Split,
  while: icons.Repeat,
  for: icons.ListOrdered,
  parallel: icons.GitFork,
  choice: icons.Signpost,
  raise: icons.Zap,
  end: icons.Flag,
  wait: icons.Clock,
  receive: icons.MailOpen,
  publish: icons.Send,
  task: icons.UserRound,
  notify: icons.Bell,
  run: icons.Workflow,
  start: icons.Play,
  reply: icons.Reply,
};

/** What to show on a step. */
export interface Mark {
  /** Its border, if an instance is there. */
  tone?: Tone;
  badges: [Tone, text: string, meaning: string][];
}

/** The indexes of the nodes and edges that an instance has passed. */
export interface Trail {
  nodes: Set<number>;
  edges: Set<number>;
}

interface DiagramProps {
  diagram: Diagram;
  mark: (step: string) => Mark | undefined;
  trail?: Trail;
  chosen?: string;
  legend?: Children;
}

/** Of a long process, only the steps this near to what is in view are drawn. */
const MARGIN = 1500;

export function DiagramView({ diagram, mark, trail, chosen, legend }: DiagramProps): JSX.Element {
  const { width, height, nodes } = diagram;
  const frame = useRef<HTMLDivElement>(null);
  const [zoom, setZoom] = useState(1);
  const [isWide, setWide] = useState(false);
  const [band, setBand] = useState(0);
  const fit = (): number => Math.min(1, ((frame.current?.clientWidth ?? width) - 8) / width);
  useLayoutEffect(() => {
    const scale = Math.max(fit(), 0.6);
    setZoom(scale);
    const focus = nodes.find(({ step }) => step && (chosen ? step === chosen : trail && mark(step)?.tone));
    const { clientHeight = 0 } = frame.current ?? {};
    if (focus) requestAnimationFrame(() => frame.current?.scrollTo(0, focus.area.y * scale - clientHeight / 2));
  }, [diagram.process, width, height, isWide]);
  const lines = useMemo(() => <Lines diagram={diagram} trail={trail} />, [diagram, trail]);
  const isNear = ({ area }: DiagramNode): boolean =>
    nodes.length < 300 || Math.abs(area.y * zoom - band * MARGIN) < MARGIN * 2;
  return (
    <div class={`diagram ${trail ? "followed" : ""} ${isWide ? "wide" : ""}`}>
      <div
        class="viewport"
        ref={frame}
        onScroll={(event) => setBand(Math.round(event.currentTarget.scrollTop / MARGIN))}
      >
        <div class="canvas" style={{ width: `${width}px`, height: `${height}px`, zoom }}>
          {lines}
          {nodes.map(
            (node, index) =>
              node.step &&
              isNear(node) && (
                <Step
                  key={node.step}
                  node={node}
                  mark={mark(node.step)}
                  isPassed={trail?.nodes.has(index) ?? false}
                  isChosen={node.step === chosen}
                />
              ),
          )}
        </div>
      </div>
      <footer>
        <span class="legend region">Transaction</span>
        <span class="legend boundary">Commit</span>
        {legend}
        <div class="actions">
          <Button small look="quiet" icon={icons.ZoomOut} label="Zoom out" onClick={() => setZoom(zoom / 1.25)} />
          <Button small look="quiet" icon={icons.ZoomIn} label="Zoom in" onClick={() => setZoom(zoom * 1.25)} />
          <Button small look="quiet" icon={icons.Maximize} label="Fit to width" onClick={() => setZoom(fit())} />
          <Button
            small
            look="quiet"
            icon={icons.MoveHorizontal}
            label={isWide ? "Share the screen" : "Use the whole width"}
            onClick={() => setWide(!isWide)}
          />
        </div>
      </footer>
    </div>
  );
}

function Lines({ diagram, trail }: { diagram: Diagram; trail?: Trail }): JSX.Element {
  const { width, height, nodes, edges, frames, transactions } = diagram;
  const passed = (set: Set<number> | undefined, index: number): string => (set?.has(index) ? "passed" : "");
  const arrowhead = ([x = 0, y = 0]: number[], [fromX]: number[]): string =>
    fromX === x ? `M${x - 4} ${y - 7}h8l-4 7z` : `M${x - 7} ${y - 4}v8l7-4z`;
  return (
    <>
      <svg width={width} height={height} aria-hidden="true">
        {transactions.map(({ areas, nodes: [first] }) => (
          <g key={first} class="transaction">
            {areas.map((area) => (
              <rect key={area} {...area} rx={12} />
            ))}
          </g>
        ))}
        {frames.map((area) => (
          <rect key={area} {...area} class="frame" rx={12} />
        ))}
        {[...edges.entries()]
          .sort(([a], [b]) => passed(trail?.edges, a).length - passed(trail?.edges, b).length)
          .map(([index, { points, kind, to, commit }]) => (
            <g key={index} class={`edge ${kind} ${passed(trail?.edges, index)}`}>
              <polyline points={points.join(" ")} />
              {!["join", "pass"].includes(nodes[to]?.kind ?? "") && (
                <path d={arrowhead(points.at(-1) ?? [], points.at(-2) ?? [])} />
              )}
              {commit && <rect x={(commit[0] ?? 0) - 14} y={(commit[1] ?? 0) - 2} width={28} height={4} rx={2} />}
            </g>
          ))}
        {nodes.map(
          ({ step, kind, area }, index) =>
            !step && <rect key={area} {...area} rx={9} class={`point ${kind} ${passed(trail?.nodes, index)}`} />,
        )}
      </svg>
      {edges.map(({ label, kind, to }) => {
        const [text, [x, y]] = (label ?? ["", []]) as [string, number[]];
        return (
          text && (
            <span key={to} class={`caption ${kind}`} style={{ left: `${x}px`, top: `${y}px` }} title={text}>
              {text}
            </span>
          )
        );
      })}
    </>
  );
}

function Step(props: { node: DiagramNode; mark?: Mark; isPassed: boolean; isChosen: boolean }): JSX.Element {
  const { step, kind, title, detail, condition, area } = props.node;
  const Icon = ICONS[kind] ?? icons.Box;
  const second = [detail, condition && `if ${condition}`].filter(Boolean).join(", ");
  return (
    <a
      class={`step ${props.mark?.tone ?? ""} ${props.isPassed ? "passed" : ""}`}
      style={{ left: `${area.x}px`, top: `${area.y}px`, width: `${area.width}px`, height: `${area.height}px` }}
      href={here({ step: props.isChosen ? null : step })}
      aria-current={props.isChosen && "true"}
      title={`${step}\n${second}`}
    >
      <Icon size={16} aria-hidden />
      <span>
        <strong>{title}</strong>
        <small>{second}</small>
      </span>
      <span class="marks">
        {condition && <span class="badge plain">if</span>}
        {props.mark?.badges.map(([tone, text, meaning]) => (
          <span key={meaning} class={`badge solid ${tone}`} title={`${text} ${meaning}`}>
            {text}
            <span class="unseen"> {meaning}</span>
          </span>
        ))}
      </span>
    </a>
  );
}
