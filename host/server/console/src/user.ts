// Who is signed in. This only decides what is shown: the server decides what is allowed.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { User } from "./api/types";

export interface Rights {
  name: string;
  roles: string[];
  /** Operates instances and the node. */
  admin: boolean;
  /** Starts instances and sends messages. */
  start: boolean;
  /** Reads instances. */
  read: boolean;
  /** Reads everything. */
  view: boolean;
}

export function rightsOf({ user, roles = [] }: User): Rights {
  const has = (...wanted: string[]): boolean => ["admin", ...wanted].some((role) => roles.includes(role));
  return { name: user, roles, admin: has(), start: has("client"), read: has("client", "viewer"), view: has("viewer") };
}

export const Signed = createContext(rightsOf({ user: "", roles: [] }));

export const useRights = (): Rights => useContext(Signed);
