// The types of the other scripts, for tsc. This file is not part of the page.
'use strict';

// The data, as html.c writes it.

/**
 * @typedef {number | null} Figure null if it is not known
 *
 * @typedef {object} PageData
 * @property {string} arguments for a shell: the filters and inputs, each after a space
 * @property {{plain: number, with_payload: number}} capacity of a page with nothing in groups
 * @property {Table[]} tables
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
 * @typedef {Spread & {name: string, depth: number, count: number, unclosed: number,
 *     unmatched: number, total_ns: number, self_ns: number, cpu_ns: Figure, self_cpu_ns: Figure,
 *     alloc_bytes: Figure, self_alloc_bytes: Figure,
 *     slowest: ThreadIds & {start_ns: number} | null}} PhaseRow
 * @typedef {ThreadIds & {start_ns: number, phases: PhaseRow[]}} ThreadRow
 * @typedef {{id: string, duration_ns: number,
 *     steps: (ThreadIds & {time_ns: number, thread: string, phase: string | null})[]}} TaskInstance
 * @typedef {{name: string, slowest: TaskInstance[]}} TaskRow
 * @typedef {{pid: number, program: string, host: string, clock: string,
 *     start_date_ns: Figure}} ProcessRow
 *
 * @typedef {{status: string, events: number, probe_events: number, dropped: number,
 *     from_ns: number, elapsed_ns: number, cpu_ns: Figure,
 *     findings: {kind: string, text: string}[], processes: ProcessRow[], threads: ThreadRow[],
 *     phases: PhaseRow[], tree: PhaseRow[], tasks: TaskRow[], memory: {peak_time_ns: Figure},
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

// The tables, as report/page.c writes them.

/**
 * @typedef {{heading: string, kind: 'text' | 'name' | 'figure' | 'share',
 *     colour?: string | null}} Column
 * @typedef {ThreadIds & {kind: number, name: string, start: number, end: number,
 *     number: string}} Link
 * @typedef {{cells: string[], figures: Figure[], link?: Link, activate?: () => void}} TableRow
 * @typedef {{tab: string, note?: string | null, is_minor?: boolean, is_record?: boolean,
 *     total: number, columns: Column[], rows: TableRow[]}} Table
 */
