// The tables: which of the summary's figures each shows, and where its rows lead.
'use strict';

/**
 * @template R
 * @param {string} title
 * @param {keyof R} key
 * @param {(value: Figure) => string} [format] none for text
 * @returns {Column<R>}
 */
function column(title, key, format) {
    return { title, value: (row) => /** @type {any} */ (row[key]), format };
}

/**
 * @template {{name: string}} R
 * @param {string} title
 * @param {string} [colour] if not that of each name
 * @returns {Column<R>}
 */
function nameColumn(title, colour) {
    return {
        title,
        value: (row) => row.name,
        before: (row) => [swatch(colour || nameOf(row.name).colour)],
    };
}

/**
 * @template R
 * @param {string} title
 * @param {(row: R) => Figure} value from 0 to 1
 * @returns {Column<R>}
 */
function shareColumn(title, value) {
    return { title, value, format: formatShare };
}

/** @type {Column<Spread>[]} */
const SPREAD_COLUMNS = [
    column('Median', 'p50_ns', formatDuration),
    column('p99', 'p99_ns', formatDuration),
    column('Max', 'max_ns', formatDuration),
];

/**
 * The phases with the largest parts in a time.
 * @param {Share[]} shares
 * @param {'wait_ns' | 'total_ns'} key
 * @param {number} whole
 */
function leadingPhases(shares, key, whole) {
    return shares.filter((share) => share[key]).slice(0, 2).map((share) =>
        `${share.phase ?? '(no phase)'} ${Math.round((share[key] || 0) / whole * 100)}%`)
        .join(', ');
}

/**
 * @param {Column<PhaseRow>} first
 * @returns {Column<PhaseRow>[]}
 */
function phaseColumns(first) {
    return [
        first,
        column('Count', 'count', formatCount),
        column('Elapsed', 'total_ns', formatDuration),
        column('Self', 'self_ns', formatDuration),
        column('Self CPU', 'self_cpu_ns', formatDuration),
        shareColumn('%CPU', (row) => ratio(row.self_cpu_ns, summary.cpu_ns)),
        column('Self allocated', 'self_alloc_bytes', formatSize),
        ...SPREAD_COLUMNS,
        column('Unclosed', 'unclosed', formatCount),
        column('Unmatched', 'unmatched', formatCount),
    ];
}

function phaseSection() {
    const { self_ns: elapsed, self_cpu_ns: cpu } = summary.no_phase;
    const used = cpu === null ? '' : `, ${formatDuration(cpu)} of CPU`;

    return [
        ...table('phases', summary.phases, phaseColumns(nameColumn('Phase')),
            (row) => goToSlowest(trace.slowest.phases.get(row.name))),
        element('p', 'muted', elapsed ? `In no phase: ${formatDuration(elapsed)}${used}.` : ''),
    ];
}

function treeSection() {
    /** @type {string[]} */
    const path = [];
    const paths = new Map(summary.tree.map((row) => {
        path.splice(row.depth, Infinity, row.name.slice(0, 100));
        return [row, path.length > 4 ? ['…', ...path.slice(-4)].join(' › ') : path.join(' › ')];
    }));

    return table('tree', summary.tree, phaseColumns(
        { ...nameColumn('Path'), value: (row) => paths.get(row) || '' }), goToPath);
}

/** @param {ThreadRow} row */
function showThread(row) {
    /** @type {Fact[]} */
    const phases = row.phases.map((phase) => [
        element('span', '', swatch(nameOf(phase.name).colour), nameOf(phase.name).label),
        `${formatCount(phase.count)}×, ${formatDuration(phase.total_ns)} in all`,
    ]);

    showSelection(card('running', row.name, 'thread', phases));
    goToThread(row, row.start_ns, row.start_ns + row.elapsed_ns);
}

function threadSection() {
    const waited = (/** @type {string} */ title, /** @type {string} */ key) => ({
        title, value: (/** @type {ThreadRow} */ row) => row.off_cpu[key], format: formatDuration,
    });

    return table('threads', summary.threads, [
        column('Thread', 'name'),
        ...(summary.processes.length > 1 ? [column('pid', 'pid', formatId)] : []),
        column('tid', 'tid', formatId),
        column('Events', 'events', formatCount),
        column('Dropped', 'dropped', formatCount),
        column('Elapsed', 'elapsed_ns', formatDuration),
        column('CPU', 'cpu_ns', formatDuration),
        shareColumn('On CPU', (row) => ratio(row.cpu_ns, row.elapsed_ns)),
        column('Off CPU', 'off_cpu_ns', formatDuration),
        waited('for locks', 'lock_ns'),
        waited('for I/O', 'io_ns'),
        waited('asleep', 'sleep_ns'),
        {
            title: 'Inside at the end',
            value: (row) => row.open.map(({ kind, name }) =>
                (kind === 'phase' ? name : `${name} (${kind})`)).join(' › '),
        },
    ], showThread);
}

/**
 * @param {'locks' | 'lock_instances'} key
 * @param {string} title
 */
function lockTable(key, title) {
    return table(key, summary[key], [
        nameColumn(title, 'lock'),
        column('Address', 'address'),
        column('Tries', 'tries', formatCount),
        column('Collisions', 'collisions', formatCount),
        shareColumn('of tries', (row) => ratio(row.collisions, row.tries)),
        column('Failed', 'failures', formatCount),
        column('Waited', 'wait_ns', formatDuration),
        column('Longest wait', 'max_wait_ns', formatDuration),
        column('Held', 'hold_ns', formatDuration),
        { title: 'Waited in', value: (row) => leadingPhases(row.waiters, 'wait_ns', row.wait_ns) },
        {
            title: 'While held in',
            value: (row) => leadingPhases(row.blockers, 'wait_ns', row.wait_ns),
        },
    ], (row) => goToSlowest(
        row.address ? slowestWaitsAt(row.address, row.pid) : trace.slowest.locks.get(row.name)));
}

function lockSection() {
    const byInstance = summary.lock_instances.length > summary.locks.length;

    return lockTable('locks', 'Lock')
        .concat(byInstance ? lockTable('lock_instances', 'Instance') : []);
}

function callSection() {
    return table('calls', summary.calls, [
        nameColumn('Call', 'call'),
        column('Waits for', 'wait'),
        column('Calls', 'calls', formatCount),
        column('Time', 'total_ns', formatDuration),
        ...SPREAD_COLUMNS,
        column('Errors', 'errors', formatCount),
        {
            title: 'By errno',
            value: (row) => row.by_errno.map(
                ({ name, errno, count }) => `${name ?? errno} ${formatCount(count)}`).join(', '),
        },
        { title: 'In phases', value: (row) => leadingPhases(row.phases, 'total_ns', row.total_ns) },
    ], (row) => goToSlowest(trace.slowest.calls.get(row.name)));
}

function taskSection() {
    return table('tasks', summary.tasks, [
        nameColumn('Task'),
        column('Count', 'count', formatCount),
        ...SPREAD_COLUMNS,
        column('Unclosed', 'unclosed', formatCount),
        column('Unmatched', 'unmatched', formatCount),
    ], goToTask);
}

function messageSection() {
    const list = (/** @type {'messages' | 'texts'} */ key, /** @type {string} */ title) =>
        table(key, summary[key], [
            nameColumn(title),
            column('Count', 'count', formatCount),
            column('Payload', 'bytes', formatSize),
        ], (row) => goToNextNamed(row.name));

    return [...list('messages', 'Message'), ...list('texts', 'Text')];
}

function counterSection() {
    return table('counters', summary.counters, [
        column('Counter', 'name'),
        column('Readings', 'count', formatCount),
        column('Min', 'min', formatCount),
        column('Max', 'max', formatCount),
        column('Last', 'last', formatCount),
    ], (row) => goToPeak((plot) => !plot.inBytes && plot.title === row.name));
}

function memorySection() {
    const { memory } = summary;

    return [
        figures([
            ['Allocations', formatCount(memory.allocations || null)],
            ['Allocated', formatSize(memory.allocated_bytes || null)],
            ['Peak live', formatSize(memory.peak_live_bytes)],
            ['Slop then', formatSize(memory.slop_bytes)],
            ['Rest of heap then', formatSize(memory.rest_of_heap_bytes)],
            ['RSS then', formatSize(memory.rss_bytes)],
            ['Peak RSS', formatSize(memory.peak_rss_bytes)],
        ]),
        ...table('allocators', memory.allocators, [
            column('Allocator', 'name'),
            column('Allocations', 'allocations', formatCount),
            column('Frees', 'frees', formatCount),
            column('Allocated', 'allocated_bytes', formatSize),
            column('Peak live', 'peak_live_bytes', formatSize),
            column('Live at the end', 'live_bytes', formatSize),
        ], goToMemoryPeak),
    ];
}

function lossSection() {
    return table('losses', summary.losses, [
        column('Thread', 'thread'),
        column('Why', 'reason'),
        column('Events', 'events', formatCount),
        column('Gaps', 'gaps', formatCount),
        column('First', 'first_ns', formatDuration),
        column('Last', 'last_ns', formatDuration),
    ], goToLoss);
}

function processSection() {
    return table('processes', summary.processes, [
        column('Program', 'program'),
        column('pid', 'pid', formatId),
        column('Host', 'host'),
        column('Status', 'status'),
        column('Start', 'start_ns', formatDuration),
        { title: 'Elapsed', value: (row) => row.end_ns - row.start_ns, format: formatDuration },
        column('CPU', 'cpu_ns', formatDuration),
    ], (row) => {
        showAround(row.start_ns, row.end_ns);
        scrollToBand((band) => band.lane?.pid === row.pid);
    });
}

/** @param {Baseline} baseline */
function baselineSection({ path, changes }) {
    const valueOf = (/** @type {string} */ title, /** @type {'before' | 'after'} */ key) => ({
        title,
        value: (/** @type {ChangeRow} */ row) => row[key],
        format: (/** @type {Figure} */ value, /** @type {ChangeRow} */ row) =>
            (row.figure.endsWith('_bytes') ? formatSize : formatDuration)(value),
    });
    /** @type {Object<string, Map<string, Item[]> | undefined>} */
    const slowest =
        { phase: trace.slowest.phases, lock: trace.slowest.locks, call: trace.slowest.calls };

    return [element('p', 'muted', `Compared with ${path}`), ...table('changes', changes, [
        { title: 'What', value: (row) => `${row.subject} ${row.name}` },
        {
            title: 'Figure',
            value: (row) => row.figure.replace(/_(ns|bytes)$/, '').replace(/_/g, ' ')
                .replace(/cpu|rss/, (word) => word.toUpperCase()),
        },
        valueOf('Before', 'before'),
        valueOf('After', 'after'),
        { title: 'Change', value: (row) => ratio(row.after, row.before), format: formatGrowth },
        { title: 'Verdict', value: (row) => (row.fails ? 'fails' : row.notable ? 'notable' : '') },
    ], (row) => goToSlowest(slowest[row.subject]?.get(row.name)))];
}

/** @param {Gc} gc */
function gcSection(gc) {
    return [
        figures([
            ['Allocated', formatSize(gc.allocated_bytes)],
            ['Copied', formatSize(gc.copied_bytes)],
            ['Max residency', formatSize(gc.max_residency_bytes)],
            ['Max slop', formatSize(gc.max_slop_bytes)],
            ['In collections', formatDuration(gc.elapsed_ns)],
            ['Mutator', formatDuration(gc.mutator_ns)],
            ['Productivity', formatShare(ratio(gc.mutator_ns, gc.total_ns))],
        ]),
        ...table('generations', gc.generations, [
            { title: 'Generation', value: (row) => String(gc.generations.indexOf(row)) },
            column('Collections', 'collections', formatCount),
            column('Parallel', 'parallel', formatCount),
            column('Elapsed', 'elapsed_ns', formatDuration),
            column('Longest pause', 'max_pause_ns', formatDuration),
        ]),
    ];
}

/** @param {CostCentreRow[]} rows */
function costSection(rows) {
    return table('cost_centres', rows, [
        column('Cost centre', 'name'),
        column('Source', 'source'),
        column('Self samples', 'self_samples', formatCount),
        column('Samples', 'samples', formatCount),
        column('Self', 'self_ns', formatDuration),
        column('Total', 'total_ns', formatDuration),
    ]);
}

/** @returns {[string, unknown, () => Content[]][]} a title, whether it applies, and its content */
function allSections() {
    const { baseline, gc, memory, cost_centres: costs } = summary;

    return [
        ['Baseline', baseline, () => (baseline ? baselineSection(baseline) : [])],
        ['Phases', summary.phases.length, phaseSection],
        ['Paths', summary.tree.some((row) => row.depth), treeSection],
        ['Flame graph', summary.tree.some((row) => row.total_ns), flameSection],
        ['Threads', summary.threads.length, threadSection],
        ['Locks', summary.locks.length, lockSection],
        ['Calls', summary.calls.length, callSection],
        ['Tasks', summary.tasks.length, taskSection],
        ['Memory', memory.allocations || memory.peak_rss_bytes, memorySection],
        ['GC', gc, () => (gc ? gcSection(gc) : [])],
        ['Cost centres', costs?.length, () => costSection(costs || [])],
        ['Messages', summary.messages.length + summary.texts.length, messageSection],
        ['Counters', summary.counters.length, counterSection],
        ['Losses', summary.losses.length, lossSection],
        ['Processes', summary.processes.length > 1, processSection],
    ];
}
