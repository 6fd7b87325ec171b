// SPDX-License-Identifier: MIT
// The types that the page's JSDoc comments name: the protocol's answers, then the page's own.

type Labels = Record<string, string>;
type Where = Record<string, string | string[]>;
type Figure = number | null;
type Stat = 'count' | 'rate' | 'sum' | 'mean' | 'p50' | 'p90' | 'p99' | 'p999' | 'max' | 'value';
type Figures = Record<Stat, Figure> & { buckets?: [number, number][] | null };
type Point = Figures & { time: number; covered: number };
type Row = Figures & { labels: Labels; points: Point[] };

interface Gap {
  labels: Labels;
  partial: boolean;
  reason: string;
}

/** What any answer about a time says of its own completeness. */
interface Basis extends Span {
  covered: number;
  lost?: number;
  thinned?: boolean;
  dropped?: number;
  unattributed?: number;
  unmeasured?: Gap[];
  unseen?: { message: string }[];
}

interface Question {
  metric: string;
  where?: Where;
  by?: string[];
  sort?: Stat;
  limit?: number;
  buckets?: boolean;
}

interface Answer extends Basis {
  kind: string;
  unit: string;
  step: number;
  lost: number;
  unattributed: number;
  truncated: boolean;
  unmeasured: Gap[];
  rows: Row[];
}

/** An answer over time, with the time of each point. */
interface Course extends Answer {
  steps: (Span & { covered: number })[];
}

interface Metric {
  name: string;
  kind: 'histogram' | 'counter' | 'gauge' | 'ratio';
  unit: string;
  collector: string;
  description: string;
  labels: string[];
  distinct: string | null;
  values: Record<string, { name: string; unit: string | null; description: string | null }[]>;
  available: boolean;
  reason: string | null;
}

interface Disk {
  name: string;
  model: string | null;
  traced: boolean;
  reason: string | null;
}

interface Filesystem {
  fsid: string;
  mount: string;
  mount_points: string[];
  fstype: string;
  device: string;
  devnum: string;
  mounted: boolean;
  monitored: boolean;
  monitored_since: Figure;
  unmounted_at: Figure;
  hooks: string | null;
  reason: string | null;
  disks: Disk[];
}

interface Coverage {
  subject: string;
  hooks: string | null;
  measured: string[];
  unmeasured: { name: string; partial: boolean; reason: string }[];
  reason: string | null;
}

interface Collector {
  name: string;
  state: string;
  hooks: string | null;
  reason: string | null;
  lost: number;
  coverage: Coverage[];
}

interface Status {
  version: string;
  instance: string;
  host: string;
  kernel: string;
  time: number;
  started: number;
  uptime: number;
  history_start: number;
  advice: string[];
  lost: { collector: string; reason: string; count: number }[];
  causes: string[];
  collectors: Collector[];
  /** Only when the answers come from files; `live`: and from the daemon's memory. */
  recording?: Span & {
    source: string;
    live: boolean;
    runs: (Span & { reboot: boolean })[];
    gaps: (Span & { reason: string })[];
  };
  /** From iolens web: why the archive is left out. */
  archive_trouble?: string;
}

interface Call {
  op: string | null;
  mount: string | null;
  fsid: string | null;
  path: string | null;
  pid: number | null;
  app: string;
  cgroup: string;
  redacted: boolean;
  kind: string;
  call: string | null;
  holder: { pid: number | null; app: string; cgroup: string } | null;
}

interface SlowCall extends Call {
  time: number;
  duration: number;
  error: string | null;
  causes: Record<string, Figure>;
}

interface StuckCall extends Call {
  since: number;
  age: number;
  ongoing: boolean;
  waiting: string;
}

interface Named {
  cgroup: string;
  app: string;
  pid: number | null;
  path: string | null;
}

interface Load extends Named {
  resource: string;
  origin: string | null;
  amount: number;
  unit: string;
  share: number;
}

type Comparison = Record<'during' | 'before', Figures | null>;

interface Finding extends Span {
  id: string;
  source: string;
  mount: string | null;
  disk: string | null;
  op: string | null;
  call: string | null;
  cause: string;
  chain: string[];
  root_cause: string;
  share: Figure;
  share_of: string;
  since: number;
  since_step: number;
  until_step: Figure;
  may_be_older: boolean;
  ongoing: boolean;
  delay: number;
  other_episodes: number;
  io: string | null;
  calls: Comparison | null;
  calls_by_io: (Comparison & { io: string })[] | null;
  stuck: { count: number };
  waiters: (Named & { op: string | null; waited: number; count: Figure })[];
  errors: { error: string; op: string; count: number }[];
  neighbours: Load[];
  holders: Load[];
  unowned: Load[];
  own_load: Load | null;
  slow_device: string | null;
  limit: { cgroup: string | null; file: string; value: string | null } | null;
  quota: { cgroup: string } | null;
  advice: string | null;
  lines: string[];
}

interface Why extends Span {
  covered: number;
  verdict: string;
  truncated: boolean;
  summary: string[];
  findings: Finding[];
}

type UsageFigures =
  Record<'time' | 'calls' | 'read_bytes' | 'write_bytes' | 'fsyncs' | 'longest', Figure>;

/** A row of `files` or of `processes`. */
interface Usage extends UsageFigures {
  kind: string;
  app: string;
  cgroup: string;
  pid: number | null;
  redacted: boolean;
  path?: string | null;
  inode?: number | null;
  fsid?: string | null;
  deleted?: boolean;
  exited?: boolean;
  causes?: Record<string, Figure>;
}

/** It has the one list that is named after its method. */
interface Hottest extends Basis {
  max_error: UsageFigures;
  undecided: UsageFigures;
  files: Usage[];
  processes: Usage[];
}

interface Change {
  mount: string;
  op: string;
  cause: string | null;
  delay: number;
  now: Figures | null;
  before: Figures | null;
  headline: string;
  lines: string[];
}

interface DiffSide extends Span {
  covered: number;
  lost: number;
  truncated: boolean;
  unmeasured: { ops: string[]; partial: boolean; reason: string }[];
}

interface Diff {
  verdict: string;
  now: DiffSide;
  before: DiffSide;
  truncated: boolean;
  compared: number;
  changes: Change[];
  uncompared: { mount: string; op: string; reason: string }[];
}

interface Methods {
  status: Status;
  metrics: { metrics: Metric[] };
  mounts: { filesystems: Filesystem[]; disks: Disk[] };
  query: Answer;
  slow: Basis & { truncated: boolean; calls: SlowCall[] };
  stuck: Basis & {
    count: number; unplaced: number; exact: boolean; truncated: boolean; calls: StuckCall[];
  };
  why: Why;
  verdicts: { hours: (Span & { truncated: boolean; findings: Finding[] })[] };
  diff: Diff;
  files: Hottest;
  processes: Hottest;
  capture: Blob;
  report: Blob;
}

/** What the URL holds. */
interface Route {
  view: string;
  mount: string;
  fsid: string;
  disk: string;
  op: string;
  app: string;
  cgroup: string;
  /** Without it, each view has its own. */
  window: Figure;
  end: Figure;
  from: Figure;
  to: Figure;
  /** How many seconds earlier the span to compare with is. */
  before: Figure;
}

interface Span {
  start: number;
  end: number;
}

interface Questions {
  /** What the charts show. */
  span: Span;
  /** What tables and explanations cover: the selection, else the charts' span. */
  focus: Span;
  /** A query with points over `span`. */
  history(params: Question): Promise<Course>;
  /** A query over `focus`. */
  totals(params: Question): Promise<Answer>;
  /** What changes in the route when a part of `span` is selected. */
  selecting(part: Span): Partial<Route>;
}

/** What every panel is given at each refresh. */
interface Context extends Questions {
  route: Route;
  status: Status;
  metrics: Metric[];
  filesystems: Filesystem[];
  /** The mounts of the filesystem that the route's mount point stands for in `focus`. */
  picked: Filesystem[];
  disks: Disk[];
  /** Why, for each collector that measured nothing in `span`. */
  silent: Record<string, string>;
  /** Whether the page follows the present. */
  present: boolean;
  /** What is stuck then; else, what was within `focus`. */
  stuck: StuckCall[];
  /** The time of the chart beside this one, which must have the same scale. */
  beside?: Questions;
}

interface Look {
  title: string;
  hint?: string;
  /** A hint that changes. */
  about?(context: Context): string;
  wide?: boolean;
}

/** What a panel drew. */
interface Outcome {
  /** `present`: it is about how the daemon stands, and not about a time. */
  basis: Basis | 'present';
  empty: boolean;
  /** What to say if it is empty although all was measured and kept. */
  none?: string;
  notes?: Child[];
}

interface Panel {
  element: HTMLElement;
  update(context: Context): Promise<void>;
}

type Child = Node | string | null;

interface Column<Item> {
  title: string;
  cell(item: Item): Child;
  /** Makes the column a sortable number. */
  figure?(item: Item): Figure;
  kind?: string;
}

interface Series {
  name: string;
  color: string;
  values: Figure[];
}

declare class Dygraph {
  static PLUGINS: object[];
  static Plugins: { Legend: object };
  constructor(element: HTMLElement, data: Figure[][], options: object);
  updateOptions(options: object): void;
  getArea(): { x: number; y: number; w: number; h: number };
  toDomXCoord(x: number): number;
  toDomYCoord(y: number): number;
  toDataXCoord(x: number): number;
  toDataYCoord(y: number): number;
  resize(): void;
  destroy(): void;
}
