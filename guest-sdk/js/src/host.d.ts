// The component's imports, as wit/activity.wit has them.

declare module "sprag:activity/context@1.0.0" {
  export function current(): {
    process: string;
    instance: string;
    step: string;
    attempt: number;
    idempotencyKey: string;
  };
  export function setting(name: string): string | undefined;
  export function log(level: "debug" | "info" | "warn" | "error", message: string): void;
}

declare module "sprag:activity/state@1.0.0" {
  export function get(bucket: string, key: string): string | undefined;
  export function set(bucket: string, key: string, value: string): void;
  function _delete(bucket: string, key: string): void;

  export { _delete as delete };
  export function scan(bucket: string, prefix: string, after: string | undefined, limit: number): [string, string][];
}

declare module "sprag:activity/variables@1.0.0" {
  export function names(): string[];
  export function get(name: string): string | undefined;
  export function set(name: string, value: string): void;
}
