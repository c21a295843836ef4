// The API's types by name. `schema.d.ts` is made from the server's OpenAPI document.

import type { components } from "./schema";

type Schemas = components["schemas"];

export type Active = Schemas["Active"];
export type ClusterNode = Schemas["ClusterNode"];
export type Counts = Schemas["Counts"];
export type DeadLetter = Schemas["DeadLetter"];
export type Deployment = Schemas["Deployment"];
export type Diagram = Schemas["Diagram"];
export type DiagramNode = Schemas["DiagramNode"];
export type Fault = Schemas["Fault"];
export type Found = Schemas["Found"];
export type Grant = Schemas["Grant"];
export type HistoryItem = Schemas["HistoryItem"];
export type InboxItem = Schemas["InboxItem"];
export type Installed = Schemas["Installed"];
export type Instance = Schemas["Instance"];
export type Interval = Schemas["Interval"];
export type NodeInfo = Schemas["NodeInfo"];
export type Outline = Schemas["Outline"];
export type Phase = Schemas["Phase"];
export type Problem = Schemas["Problem"];
export type QueueInfo = Schemas["QueueInfo"];
export type RunningActivity = Schemas["RunningActivity"];
export type SoftStop = Schemas["SoftStop"];
export type StateEntry = Schemas["StateEntry"];
export type Status = Schemas["Status"];
export type Summary = Schemas["Summary"];
export type Task = Schemas["Task"];
export type Trend = Schemas["Trend"];
export type User = Schemas["User"];
export type Visits = Schemas["Visits"];

export interface Page<T> {
  items: T[];
  next?: string | null;
}
