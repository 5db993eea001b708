// The parts of the API's answers that the console reads. /openapi.json describes them in full.

export type Counts = Record<string, number>;

export interface Vocabulary {
  statuses: string[];
  channels: string[];
  categories: Record<string, string>;
  reasons: Record<string, string>;
  skips: Record<string, string>;
  gaps: Record<string, string>;
}

export interface Provider {
  name: string;
  channel: string;
  standby: boolean;
  quota: string;
  down: boolean;
  paused: boolean;
  held_until: string | null;
  throughput: { accepted: number; deferred: number; failed: number };
}

export interface Backlog {
  stage: string;
  provider: string | null;
  lane: string | null;
  state: string;
  notifications: number;
  age_seconds: number;
}

export interface Pause {
  scope: Record<string, string>;
  by: string;
  at: string;
}
export interface Deed {
  what: string;
  by: string;
  at: string;
}

export interface Receipt {
  user: string | null;
  channel: string | null;
  provider: string | null;
  status: string;
  reason: string | null;
  detail: string | null;
  attempt: number;
  until: string | null;
  at: string;
}

export interface Notification {
  service: string;
  id: string;
  campaign: string | null;
  category: string;
  lane: string;
  status: string;
  taken_at: string;
  receipts: Receipt[];
}

export interface Preference {
  category: string;
  channel: string;
  enabled: boolean;
  locked: boolean;
  opt_in: boolean;
}

export interface Choice {
  choice: string;
  category: string | null;
  channel: string | null;
  at: string;
  by: string;
  source: string | null;
}

export interface DeadLetter {
  number: number;
  at: string;
  reason: string;
  detail: string;
  topic: string;
  partition: number;
  offset: number;
  bytes: number;
  cut: boolean;
  requeued: boolean;
}

export interface RequeueReport {
  requeued: number;
  already: number;
  impossible: number;
}
export interface Named {
  service: string;
  id: string;
  user: string | null;
}

export interface ReplayReport {
  executed: boolean;
  replayed: number;
  skipped: Counts;
  named: (Named & { skipped: string | null })[];
}

export interface AuditReport {
  since: string;
  until: string;
  taken_in: number;
  by_status: Counts;
  dead_letters: number;
  receipts: number;
  missing: Counts;
  named: (Named & { gap: string })[];
}

export interface Content {
  title: string | null;
  body: string | null;
  sms: string | null;
}
export interface Sample {
  user: string | null;
  channel: string;
  content: Content | null;
  problem: string | null;
}
export interface CurvePoint {
  seconds: number;
  people: number;
}

export interface StagingReport {
  rows: number;
  people: number;
  repeated: number;
  bad: number;
  bad_rows: string[];
  reachable: number;
  opted_out: number;
  unreachable: number;
  by_channel: Counts;
  unrenderable: Counts;
  variables: Counts;
}

export interface Campaign {
  name: string;
  service: string;
  category: string;
  content: Content;
  state: string;
  finished: boolean;
  created_at: string;
  staged_at: string | null;
  audience: StagingReport | null;
  counts: Counts;
  pace: string;
  ramp: string | null;
  braked_to: number | null;
  rate: number;
  forecast: {
    seconds: number;
    limited_by: string | null;
    quota_seconds: Counts;
    outlasts_lifetime: boolean;
  } | null;
  handed_over: Record<"p50" | "p95" | "p99", number | null>;
  ready: boolean;
  not_ready: string[];
  fired_by: string | null;
  fired_at: string | null;
  starts_at: string | null;
  finished_at: string | null;
  already_fired?: boolean;
}

/** What a page is given. `signal` aborts when the person leaves it. */
export interface Visit {
  query: URLSearchParams;
  signal: AbortSignal;
}
export type Child = Node | string | null | undefined | false | Child[];
