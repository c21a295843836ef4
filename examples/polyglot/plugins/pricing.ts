import { needs, setting } from "sprag";

needs({ settings: ["bulk-from"] });

/** Returns the price of an order in cents, with a tenth off for a large one. */
export function total({ count, cents }: { count: number; cents: number }): number {
  const isBulk = count >= Number(setting("bulk-from"));
  return Math.round(count * cents * (isBulk ? 0.9 : 1));
}
