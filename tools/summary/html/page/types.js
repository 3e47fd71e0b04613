// The types of the other scripts, for tsc. This file is not part of the page.
'use strict';

// The data, as html.c and tools/view write it.

/**
 * @typedef {number | null} Figure null if it is not known
 *
 * @typedef {object} Overview the whole trace, as far as it has been read
 * @property {number} from
 * @property {number} to
 * @property {PackedTimeline} timeline
 * @property {PackedSlowest[]} slowest
 * @property {Report} [report]
 * @property {number} [reached] this and the rest come only from the server
 * @property {number} [attempt]
 * @property {string} [program]
 * @property {string} [problem]
 * @property {boolean} [is_done]
 * @property {boolean} [is_live]
 *
 * @typedef {object} Command
 * @property {string} filters for a shell, each after a space
 * @property {string} inputs likewise
 * @property {boolean} [is_served] if so, the page has no overview or capacity of its own
 * @property {{plain: number, with_payload: number}} capacity of a page with nothing in groups
 *
 * @typedef {{time_ns: number, bytes: number}} HeapReading
 * @typedef {{name: string, pid: number, timeline: HeapReading[]}} HeapBand
 * @typedef {{heap_profile: HeapBand[], heap_censuses: (HeapReading & {pid: number})[]}} Heap
 * @typedef {Command & Partial<Overview>} PageData
 * @typedef {{summary: Summary & Heap, tables: Table[], isEstimated?: boolean}} Report
 * @typedef {{bands: PackedBand[], strings: string[], hidden_threads: number,
 *     hidden_readings: number}} PackedTimeline
 *
 * @typedef {object} PackedBand
 * @property {number} id
 * @property {string} kind "lane", "counter", "live", "heap" or "rss"
 * @property {string} name
 * @property {number} pid
 * @property {number} cell_ns 0 if nothing is in groups
 * @property {number} tid of a lane, as are the next five
 * @property {boolean} has_cpu
 * @property {number} thread_count
 * @property {number} hidden_spans
 * @property {number[]} used_tracks
 * @property {PackedTrack[]} [tracks]
 * @property {boolean} in_bytes of a series, as are the next four
 * @property {number} host
 * @property {number} process
 * @property {number} end_ns
 * @property {number[]} [points] each: its time from the one before and its last value; and with
 *     cells, its least, its greatest and its count
 *
 * @typedef {object} PackedTrack
 * @property {number} kind
 * @property {number[]} spans each: its start from the one before, length, name and flags; its
 *     place, if it has one; and for a group, its count and busy time
 * @property {string[]} notes
 *
 * @typedef {{band: number, track: number, start: number, duration: number, flags: number,
 *     note: string, place: string}} PackedInstance
 * @typedef {{kind: number, name: string, instances: PackedInstance[]}} PackedSlowest
 * @typedef {{value: string, count: number, timed: number, sum: number, max: number}} Group
 * @typedef {{count: number, passed_over: number, buckets: number[], time_bins: number[],
 *     groups: Group[], ungrouped: number,
 *     items: (PackedInstance & {name: string, thread: string})[]}} PackedMatches
 */

// What the page reads of the summary's JSON.

/**
 * @typedef {{pid: Figure, tid: Figure}} ThreadIds
 * @typedef {{name: string, depth: number, count: number, total_ns: number, cpu_ns: Figure,
 *     alloc_bytes: Figure, p50_ns: Figure, max_ns: Figure, item?: Item | null,
 *     slowest: ThreadIds & {start_ns: number} | null}} PhaseRow
 * @typedef {{name: string, module: string, depth: number, total: number,
 *     self: number}} FunctionRow
 * @typedef {{title: string, in_bytes: boolean, paths: number, rows: FunctionRow[]}} FunctionFlame
 * @typedef {ThreadIds & {start_ns: number, phases: PhaseRow[]}} ThreadRow
 * @typedef {{id: string, duration_ns: number, steps_omitted: number, steps: (ThreadIds &
 *     {time_ns: number, thread: string, phase: string | null, omitted_before: number})[]
 *     }} TaskInstance
 * @typedef {{pid: number, program: string, host: string, clock: string, start_ns: number,
 *     start_date_ns: Figure}} ProcessRow
 *
 * @typedef {{status: string, events: number, probe_events: number, dropped: number,
 *     unseen: number, part: {window: boolean, wrapped: boolean}, elapsed_ns: number,
 *     cpu_ns: Figure, process_count: number, processes: ProcessRow[], threads: ThreadRow[],
 *     phases: PhaseRow[], tree: PhaseRow[], flames: FunctionFlame[],
 *     tasks: {name: string, slowest: TaskInstance[]}[],
 *     memory: {peak_time_ns: Figure, peak_live_bytes: Figure, heap_bytes: Figure,
 *         rss_bytes: Figure},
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
 * @property {string} place its file and line, or empty
 * @property {boolean} matches the search, if there is one
 *
 * @typedef {object} Detail what a lane or a series holds of some time, at some grain
 * @property {number} from
 * @property {number} to
 * @property {number} cell below which spans are in groups, or 0
 * @property {Map<number, Span[]>} tracks
 * @property {Point[]} points
 * @property {number} [pixel] the time of a pixel that the server was asked for
 * @property {number} [version] of the trace then
 *
 * @typedef {object} Detailed
 * @property {number} id
 * @property {Detail} whole
 * @property {Detail | null} part the latest from the server
 * @property {Detail} shown one of those two
 *
 * @typedef {{pinned: boolean, hidden: boolean, scale: number}} Arranged
 *
 * @typedef {object} LaneFacts
 * @property {string} name
 * @property {number} pid
 * @property {number} tid
 * @property {boolean} hasCpu
 * @property {number} threadCount
 * @property {number} hiddenSpans
 * @property {number[]} usedTracks
 * @property {number} alive
 * @property {Item[]} kept instances that are known exactly though they lie in groups
 * @property {Item[]} found the server's matches
 * @property {boolean} folded
 *
 * @typedef {Detailed & Arranged & LaneFacts} Lane
 * @typedef {{lane: Lane, track: number, span: Span, thread?: string}} Item
 * @typedef {{lane: Lane | undefined, time: number, followsGap?: boolean}} Step
 * @typedef {{time: number, min: number, max: number, last: number}} Reading
 * @typedef {Reading & {count: number}} Point
 * @typedef {Detailed & {kind: string, title: string, process: number, end: number,
 *     colour: string}} Series
 * @typedef {Arranged & {id: number, title: string, pid: number, host: number, isMemory: boolean,
 *     inBytes: boolean, series: Series[]}} Plot
 *
 * @typedef {object} Matches
 * @property {number} count
 * @property {Item[]} items in the list's order; from the server, only so many
 * @property {number} passedOver those that come before the items
 * @property {number[]} buckets of the histogram
 * @property {number[]} timeBins 1 for each part of the trace that has a match
 * @property {Group[]} groups
 * @property {number} ungrouped
 * @property {number} aggregated
 * @property {number} unsearched
 * @property {boolean} isRough
 *
 * @typedef {object} Total of one name or path in a range
 * @property {string} name
 * @property {string[]} path
 * @property {number} count
 * @property {number} busy
 * @property {number} inner the part of that in the phases inside
 * @property {number} grouped how many of the count lie in groups
 * @property {number[]} durations
 * @property {Item | null} slowest
 * @property {Map<string, Total>} children
 */

// Drawing and the document.

/**
 * @typedef {{context: CanvasRenderingContext2D, width: number, height: number}} Surface
 * @typedef {{top: number, height: number}} Box
 * @typedef {Box & {track: number}} Row
 * @typedef {Box & {lane?: Lane, plot?: Plot, rows: Row[], label: HTMLElement,
 *     isPinned: boolean}} Band
 * @typedef {{x: number, y: number}} Position
 * @typedef {{move: (position: Position) => void, end: (moved: boolean) => void}} Drag
 * @typedef {Node | string} Content
 * @typedef {[Content, Content]} Fact
 * @typedef {{title: string, value: (row: PhaseRow) => Figure,
 *     format: (value: Figure) => string}} Metric
 * @typedef {{name: string, depth: number, size: number, hint: string, facts: () => Fact[],
 *     open?: () => void}} FlameRow
 * @typedef {{title: string, subject: string, format: (value: Figure) => string, warning: string,
 *     rows: () => FlameRow[]}} Flame
 * @typedef {{row: FlameRow | null, depth: number, start: number, size: number,
 *     filled: number}} Frame
 */

// The tables, as report/page.c writes them.

/**
 * @typedef {{heading: string, kind: 'text' | 'name' | 'figure' | 'share',
 *     colour?: string | null, order?: string, sort?: (() => void) | null}} Column
 * @typedef {ThreadIds & {kind: number, name: string, start: number, end: number,
 *     number: string}} Link
 * @typedef {{cells: string[], figures: Figure[], name?: string, link?: Link,
 *     activate?: () => void}} TableRow
 * @typedef {{tab: string, note?: string | null, is_minor?: boolean, is_record?: boolean,
 *     warning?: string, total: number, columns: Column[], rows: TableRow[]}} Table
 */
