import { Bucket, Fault } from "sprag";

const visitsOf = new Bucket<number>("visits");

/**
 * Greets someone, and counts their visits.
 * @faults no-name
 */
export function greet({ name }: { name: string }) {
  if (!name) throw new Fault("no-name", "there is nobody to greet");
  const visits = (visitsOf.get(name) ?? 0) + 1;
  visitsOf.set(name, visits);
  return { text: `Hello, ${name}!`, visits };
}
