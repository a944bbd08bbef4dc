// The API's answers, as far as the page reads them.

export type Tone = "fine" | "waiting" | "warning" | "held" | "problem";
export type Id = { kind: string; namespace: string; name: string };
export type Fault = { message: string; hint?: string };
export type Health = { phase: string; message?: string };
export type Page<T> = { total: number; workloads: T[] };

export type Revision = { commit: string | null; dirty: boolean; subject: string; author: string };

export type Environment = {
  name: string;
  cluster: string | null;
  revision: Revision | null;
  synced: string | null;
  paused: boolean;
  pinned: string | null;
  states: Record<string, number>;
  held: number;
  errors: Fault[];
};

export type Overview = {
  version: string;
  now: string;
  repository: string;
  error: Fault | null;
  environments: Environment[];
};

export type Change = {
  action: string;
  reason: string;
  consequence: string;
  gate: "go" | "waiting" | "held";
  why?: string;
};

export type Row = Id & {
  health: Health;
  tone: Tone;
  queue?: string;
  since?: string;
  detail: string;
  changes: Change[];
};

export type Workloads = Page<Row> & {
  states: Record<string, number>;
  kinds: string[];
  attention: number;
};

export type Pending = Row & { diff: string; approvable: boolean };

export type Use = {
  clusterQueue: string;
  flavor: string;
  resource: string;
  fraction: number;
  amount: string;
  pending: number;
  stopped: boolean;
};

export type Span = { state: string; from: string; until: string | null };
export type Lane = Id & { spans: Span[] };

export type Run = {
  commit?: string;
  submitted: string;
  started?: string;
  ended?: string;
  outcome?: Health;
};

export type Sync = Revision & { at: string; summary: string; actions: string[] };
export type History = { syncs: Sync[]; total: number; runs: (Run & { job: Id })[] };

export type Why = Id & {
  phase: string;
  tone: Tone;
  chain: { stage: string; tone: Tone; text: string }[];
  conclusion: string;
  next?: string;
  unread: string[];
  runs: Run[];
  diff: string;
};

export type Answers = {
  workloads: Workloads;
  queues: { queues: Use[] };
  timeline: Page<Lane>;
  changes: Page<Pending>;
  history: History;
  why: Why;
};
