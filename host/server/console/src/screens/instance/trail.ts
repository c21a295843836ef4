// The way that an instance has taken through its diagram.

import type { Diagram, Instance, Visits } from "../../api/types";
import type { Trail } from "../../ui/diagram";

/** History leaves out some steps, such as `set`. One that is the only way to a known step must have been passed too. */
export function trailOf({ nodes, edges }: Diagram, instance: Instance, path: Map<string, Visits>): Trail {
  const trail: Trail = { nodes: new Set(), edges: new Set() };
  const last = (index: number): string | undefined => path.get(nodes[index]?.step ?? "")?.last;
  const active = new Set(instance.active.map((it) => it.step));
  const incoming = Map.groupBy(edges.entries(), ([, edge]) => (edge.kind === "repeat" ? -1 : edge.to));
  const hasEndedEarly = nodes.some((node, index) => node.kind === "end" && last(index) === "completed");
  const isOver = (index: number): boolean => {
    const node = nodes[index];
    const into = (incoming.get(index) ?? []).map(([, edge]) => edge.from);
    if (node?.step) return ["completed", "skipped", "undone"].includes(last(index) ?? "");
    return node?.kind === "join" && into.some(isOver);
  };

  for (const [index, { step, kind }] of [...nodes.entries()].reverse()) {
    const isFinished = kind === "finish" && instance.status === "completed" && !hasEndedEarly;
    if (isFinished || kind === "begin" || (step && (path.has(step) || active.has(step)))) trail.nodes.add(index);
    const ways = trail.nodes.has(index) ? (incoming.get(index) ?? []) : [];
    const known = ways.filter(([, { from }]) => isOver(from));
    const silent = ways.filter(([, { from }]) => last(from) === undefined);
    const taken = ways.length === 1 ? ways : known.length > 0 ? known : silent.length === 1 ? silent : [];
    for (const [edge, { from }] of taken) {
      trail.edges.add(edge);
      trail.nodes.add(from);
    }
  }
  for (const [edge, { from }] of incoming.get(-1) ?? []) {
    if (trail.nodes.has(from)) trail.edges.add(edge);
  }
  return trail;
}
