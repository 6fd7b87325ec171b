// SPDX-License-Identifier: MIT
// The types that the page's JSDoc comments name: the protocol's answers, then the page's own.

type Labels = Record<string, string>;
type Figure = number | null;
type Stat = 'count' | 'rate' | 'sum' | 'mean' | 'p50' | 'p90' | 'p99' | 'p999' | 'max' | 'value';
type Figures = Record<Stat, Figure> & { buckets?: [number, number][] | null };
type Point = Figures & { time: number; covered: number };
type Row = Figures & { labels: Labels; points: Point[] };

interface Answer {
  kind: string;
  unit: string;
  start: number;
  end: number;
  step: number;
  covered: number;
  lost: number;
  unattributed: number;
  truncated: boolean;
  unmeasured: { labels: Labels; partial: boolean; reason: string }[];
  rows: Row[];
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
  hooks: string | null;
  reason: string | null;
  disks: Disk[];
}

interface Collector {
  name: string;
  state: string;
  hooks: string | null;
  reason: string | null;
  lost: number;
}

interface Status {
  version: string;
  instance: string;
  host: string;
  kernel: string;
  time: number;
  started: number;
  uptime: number;
  causes: string[];
  collectors: Collector[];
  /** Only when the answers come from files; `live`: and from the daemon's memory. */
  recording?: Span & { live: boolean; gaps: (Span & { reason: string })[] };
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

interface Why {
  summary: string[];
  findings: { id: string; cause: string; lines: string[] }[];
}

interface Methods {
  status: Status;
  metrics: { metrics: Metric[] };
  mounts: { filesystems: Filesystem[]; disks: Disk[] };
  query: Answer;
  slow: { dropped: number; thinned: boolean; truncated: boolean; calls: SlowCall[] };
  stuck: {
    count?: number; exact?: boolean; thinned: boolean; truncated: boolean; calls: StuckCall[];
  };
  why: Why;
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
  window: number;
  end: Figure;
  from: Figure;
  to: Figure;
}

interface Span {
  start: number;
  end: number;
}

/** What every panel is given at each refresh. */
interface Context {
  route: Route;
  status: Status;
  metrics: Metric[];
  filesystems: Filesystem[];
  /** The one that the route's mount point stands for in `span`. */
  picked: Filesystem | undefined;
  disks: Disk[];
  /** What the charts show. */
  span: Span;
  /** What tables and explanations cover: the selection, else the charts' span. */
  focus: Span;
  /** A query with points over `span`. */
  history(params: object): Promise<Answer>;
  /** A query over `focus`. */
  totals(params: object): Promise<Answer>;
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
