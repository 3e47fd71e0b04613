// The types of the other scripts, for tsc. This file is not part of the page.
'use strict';

// The data, as html.c writes it.

/**
 * @typedef {number | null} Figure null if it is not known
 *
 * @typedef {object} PageData
 * @property {string} arguments for a shell: the filters and inputs, each after a space
 * @property {{plain: number, with_payload: number}} capacity of a page with nothing in groups
 * @property {Object<string, number>} row_counts of the tables that were cut short
 * @property {Summary} summary as --format json gives it
 * @property {Record<'phases' | 'locks' | 'calls', PackedSlowest[]>} slowest
 * @property {{lanes: PackedLane[], series: PackedSeries[], names: string[],
 *     hidden_threads: number, hidden_readings: number}} timeline
 *
 * @typedef {{name: string, pid: number, tid: number, has_cpu: boolean, hidden_spans: number,
 *     cell_ns: number, tracks: PackedTrack[]}} PackedLane
 *
 * @typedef {object} PackedTrack
 * @property {number} kind
 * @property {number[]} spans each: its start from the one before, length, name and flags; and for
 *     a group, its count and busy time
 * @property {string[]} notes
 *
 * @typedef {object} PackedSeries
 * @property {'counter' | 'live' | 'heap' | 'rss'} kind
 * @property {string} name
 * @property {number} pid
 * @property {number} end_ns
 * @property {number} cell_ns 0 if every reading is there
 * @property {number[]} points each: its time from the one before and its last value; and with
 *     cells, its least, its greatest and its count
 *
 * @typedef {{name: string, instances: {lane: number, track: number, start_ns: number,
 *     duration_ns: number, flags: number, note: string | null}[]}} PackedSlowest
 */

// What the page reads of the summary.

/**
 * @typedef {{pid: Figure, tid: Figure}} ThreadIds
 * @typedef {{p50_ns: Figure, p99_ns: Figure, max_ns: Figure}} Spread
 * @typedef {{phase: string | null, wait_ns?: number, total_ns?: number}} Share
 * @typedef {Spread & {name: string, depth: number, count: number, unclosed: number,
 *     unmatched: number, total_ns: number, self_ns: number, cpu_ns: Figure, self_cpu_ns: Figure,
 *     alloc_bytes: Figure, self_alloc_bytes: Figure,
 *     slowest: ThreadIds & {start_ns: number} | null}} PhaseRow
 * @typedef {ThreadIds & {name: string, events: number, dropped: number, start_ns: number,
 *     elapsed_ns: number, cpu_ns: Figure, off_cpu_ns: Figure, off_cpu: Object<string, Figure>,
 *     open: {kind: string, name: string}[], phases: PhaseRow[]}} ThreadRow
 * @typedef {{name: string, pid?: number, address?: string, tries: number, collisions: number,
 *     failures: number, wait_ns: number, max_wait_ns: number, hold_ns: number, waiters: Share[],
 *     blockers: Share[]}} LockRow
 * @typedef {Spread & {name: string, wait: string, calls: number, errors: number, total_ns: number,
 *     by_errno: {errno: number, name: string | null, count: number}[], phases: Share[]}} CallRow
 * @typedef {{id: string, duration_ns: number,
 *     steps: (ThreadIds & {time_ns: number, thread: string, phase: string | null})[]}} TaskInstance
 * @typedef {Spread & {name: string, count: number, unclosed: number, unmatched: number,
 *     slowest: TaskInstance[]}} TaskRow
 * @typedef {{name: string, count: number, bytes: number}} MessageRow
 * @typedef {{name: string, count: number, min: number, max: number, last: number}} CounterRow
 * @typedef {{name: string, allocations: number, frees: number, allocated_bytes: number,
 *     peak_live_bytes: number, live_bytes: number}} AllocatorRow
 * @typedef {Record<'allocations' | 'allocated_bytes' | 'peak_live_bytes' | 'slop_bytes' |
 *     'rest_of_heap_bytes' | 'rss_bytes' | 'peak_rss_bytes' | 'peak_time_ns', Figure> &
 *     {allocators: AllocatorRow[]}} Memory
 * @typedef {ThreadIds & {thread: string, reason: string, gaps: number, events: Figure,
 *     first_ns: number, last_ns: number}} LossRow
 * @typedef {{pid: number, program: string, host: string, status: string, clock: string,
 *     start_ns: number, end_ns: number, start_date_ns: Figure, cpu_ns: Figure}} ProcessRow
 * @typedef {{subject: string, name: string, figure: string, before: Figure, after: Figure,
 *     notable: boolean, fails: boolean}} ChangeRow
 * @typedef {{path: string, changes: ChangeRow[]}} Baseline
 * @typedef {Record<'allocated_bytes' | 'copied_bytes' | 'max_residency_bytes' | 'max_slop_bytes' |
 *     'elapsed_ns' | 'mutator_ns' | 'total_ns', Figure> & {generations: {collections: number,
 *     parallel: number, elapsed_ns: Figure, max_pause_ns: Figure}[]}} Gc
 * @typedef {{name: string, source: string | null, samples: number, self_samples: number,
 *     total_ns: Figure, self_ns: Figure}} CostCentreRow
 *
 * @typedef {{status: string, events: number, probe_events: number, dropped: number,
 *     from_ns: number, elapsed_ns: number, cpu_ns: Figure,
 *     findings: {kind: string, text: string}[], processes: ProcessRow[], threads: ThreadRow[],
 *     phases: PhaseRow[], tree: PhaseRow[], no_phase: {self_ns: number, self_cpu_ns: Figure},
 *     messages: MessageRow[], texts: MessageRow[], counters: CounterRow[], tasks: TaskRow[],
 *     locks: LockRow[], lock_instances: LockRow[], calls: CallRow[], memory: Memory,
 *     losses: LossRow[], baseline: Baseline | null, gc: Gc | null,
 *     cost_centres: CostCentreRow[] | null,
 *     overhead: {elapsed_productivity: Figure, cpu_productivity: Figure} | null}} Summary
 */

// The timeline. Times are nanoseconds from the start of the trace.

/**
 * @typedef {{text: string, label: string, colour: string, matches: boolean}} Name
 *
 * @typedef {object} Span one instance, or a group of short ones
 * @property {Name} name
 * @property {number} start
 * @property {number} end
 * @property {number} reach the latest end in its track so far, which unlike `end` never falls
 * @property {number} busy the sum of the durations
 * @property {number} count
 * @property {number} flags
 * @property {string} note
 * @property {boolean} matches the search, if there is one
 *
 * @typedef {object} Lane
 * @property {string} name
 * @property {number} pid
 * @property {number} tid
 * @property {boolean} hasCpu
 * @property {number} cell below which spans are in groups, or 0
 * @property {number} threadCount
 * @property {number} alive
 * @property {Map<number, Span[]>} tracks
 * @property {Item[]} kept instances that are known exactly though they lie in groups
 * @property {boolean} folded
 *
 * @typedef {{lane: Lane, track: number, span: Span}} Item
 * @typedef {{lane: Lane | undefined, time: number}} Step
 * @typedef {{time: number, min: number, max: number, last: number}} Reading
 * @typedef {Reading & {count: number}} Point
 * @typedef {{kind: string, title: string, pid: number, end: number, cell: number, colour: string,
 *     points: Point[]}} Series
 * @typedef {{title: string, pid: number, inBytes: boolean, series: Series[], min: number,
 *     max: number}} Plot
 */

// Drawing and the document.

/**
 * @typedef {{context: CanvasRenderingContext2D, width: number, height: number}} Surface
 * @typedef {{top: number, height: number}} Box
 * @typedef {Box & {track: number}} Row
 * @typedef {Box & {lane?: Lane, plot?: Plot, rows: Row[], label: HTMLElement}} Band
 * @typedef {{x: number, y: number}} Position
 * @typedef {{move: (position: Position) => void, end: (moved: boolean) => void}} Drag
 * @typedef {Node | string} Content
 * @typedef {[Content, string]} Fact
 * @typedef {{title: string, value: (row: PhaseRow) => Figure,
 *     format: (value: Figure) => string}} Metric
 * @typedef {{row: PhaseRow | null, depth: number, start: number, size: number,
 *     filled: number}} Frame
 */

/**
 * @template R
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: R) => Figure | string} value
 * @property {(value: Figure, row: R) => string} [format] none for text
 * @property {(row: R) => Content[]} [before] what leads a cell of text
 */
