// The way that an instance has taken through its diagram.

import type { Diagram, Instance, Visits } from "../../api/types";
import type { Trail } from "../../ui/diagram";

/** A step counts as passed only if history or the instance's position has it, or a step inside it. */
export function trailOf({ nodes, edges }: Diagram, instance: Instance, path: Map<string, Visits>): Trail {
  const trail: Trail = { nodes: new Set(), edges: new Set() };
  const visits = (index: number): Visits | undefined => path.get(nodes[index]?.step ?? "");
  const active = new Set(instance.active.map((it) => it.step));
  const incoming = Map.groupBy(edges.entries(), ([, edge]) => (edge.kind === "repeat" ? -1 : edge.to));
  const outgoing = Map.groupBy(edges, (edge) => edge.from);
  const wasSkipped = (index: number): boolean => visits(index)?.last === "skipped";
  const hasCompleted = (index: number): boolean => (visits(index)?.completed ?? 0) > 0;

  for (const [index, { step, kind, within }] of [...nodes.entries()].reverse()) {
    const hasRun = visits(index) && (hasCompleted(index) || !wasSkipped(index));
    if (kind === "begin" || hasRun || (step && active.has(step))) trail.nodes.add(index);
    if (trail.nodes.has(index) && within != null) trail.nodes.add(within);
  }

  // A case with no steps leaves no trace, but it is the only way through a `switch` that has run no other.
  const tookEmptyWay = (head: number, label: string): boolean => {
    const ways = (outgoing.get(head) ?? []).filter((edge) => edge.kind === "flow" || edge.kind === "fork");
    if (nodes[head]?.kind === "choice")
      return visits(head)?.arms?.includes(label.replace(/^wait .*/s, "wait")) ?? false;
    const others = ways.filter(({ to }) => nodes[to]?.step);
    return (
      hasCompleted(head) &&
      ways.length - others.length === 1 &&
      others.every(({ to }) => !visits(to) && !trail.nodes.has(to))
    );
  };
  for (const [to, { step, kind }] of nodes.entries()) {
    for (const [edge, { from, label }] of incoming.get(to) ?? []) {
      const goesOn = nodes[from]?.step ? hasCompleted(from) || wasSkipped(from) : trail.nodes.has(from);
      const isHere = trail.nodes.has(from) || wasSkipped(from);
      const isTaken = step
        ? isHere && (trail.nodes.has(to) || wasSkipped(to))
        : kind === "pass"
          ? tookEmptyWay(from, String(label?.[0]))
          : goesOn && (kind !== "finish" || instance.status === "completed");
      if (isTaken) trail.edges.add(edge);
      if (isTaken && !step) trail.nodes.add(to);
    }
  }
  for (const [edge, { to }] of incoming.get(-1) ?? []) {
    if ((visits(to + 1)?.completed ?? 0) > 1) trail.edges.add(edge);
  }
  return trail;
}
