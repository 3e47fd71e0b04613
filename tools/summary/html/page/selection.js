// Selects things, and takes the timeline to them.
'use strict';

/** @param {Content[] | null} content */
function showSelection(content) {
    view.selected = null;
    view.flow = [];
    byId('selection').hidden = !content;
    fill(byId('selection'), ...(content || []));
    redraw();
}

/**
 * The steps of the task that a mark belongs to, as far as they are not in groups.
 * @param {Item} item
 * @returns {Step[]}
 */
function flowOf({ lane: own, span: mark }) {
    // The note of a task's event is like "step 0x1f".
    const idOf = (/** @type {Span} */ span) => span.note.split(' ')[1];
    const steps = trace.lanes.filter((lane) => lane.pid === own.pid)
        .flatMap((lane) => (lane.tracks.get(Track.MARKS) || [])
            .filter((span) => span.name === mark.name && span.flags & Flag.TASK &&
                idOf(span) === idOf(mark))
            .map((span) => ({ lane, span, time: span.start })))
        .sort((a, b) => a.time - b.time);
    const at = steps.findIndex(({ span }) => span === mark);
    let first = at;
    let last = at;

    // An id may be used again.
    while (first > 0 && !steps[first].span.note.startsWith('begin') &&
           !steps[first - 1].span.note.startsWith('end')) {
        first--;
    }
    while (last + 1 < steps.length && !steps[last].span.note.startsWith('end') &&
           !steps[last + 1].span.note.startsWith('begin')) {
        last++;
    }
    return steps.slice(first, last + 1);
}

/**
 * @param {Item | null} item
 * @param {Fact[]} [facts]
 */
function select(item, facts) {
    showSelection(item && describeItem(item, facts));
    view.selected = item;
    if (item && item.span.flags & Flag.TASK && item.span.note) {
        view.flow = flowOf(item);
    }
}

/**
 * @param {Item} item
 * @param {Fact[]} [facts]
 */
function goTo(item, facts) {
    select(item, facts);
    showAround(item.span.start, item.span.end);
    revealLane(item.lane, item.track);
}

/**
 * Selects an item, and moves the view no more than it takes to make it out.
 * @param {Item} item
 */
function stepTo(item) {
    const { start, end } = item.span;
    const length = view.to - view.from;

    select(item);
    if (end > start && end - start < length / 200) {
        showRange(start - (end - start) * 10, end + (end - start) * 10);
    } else if (start < view.from || start > view.to - length / 20) {
        showRange(start - length / 4, start + length * 3 / 4);
    }
    revealLane(item.lane, item.track);
}

/** @param {number} direction 1 or -1 */
function selectNeighbour(direction) {
    if (!view.selected) {
        return;
    }
    const { lane, track, span: current } = view.selected;
    const spans = lane.tracks.get(track) || [];
    const index = spans.indexOf(current);
    const span = spans[direction +
        (index >= 0 ? index : firstWhere(spans, (other) => other.reach >= current.start))];

    if (span) {
        stepTo({ lane, track, span });
    }
}

/**
 * Goes to the slowest instance, or from one of them to the next.
 * @param {Item[] | undefined} instances
 */
function goToSlowest(instances) {
    if (instances?.length) {
        const rank = (instances.findIndex(({ span }) => span === view.selected?.span) + 1) %
            instances.length;

        goTo(instances[rank], [['Rank', rankText(rank)]]);
    }
}

/** @param {number} rank from 0 */
function rankText(rank) {
    return `${['', '2nd ', '3rd '][rank] ?? `${rank + 1}th `}slowest`;
}

/**
 * Goes to the slowest instance under one path of the tree.
 * @param {Link} link
 */
function goToPath({ name, pid, tid, start, end, number: depth }) {
    const lane = laneOf({ pid, tid }, start);

    if (lane) {
        const span = makeSpan(nameOf(name), start, end - start);
        const known = trace.slowest.phases.get(name)?.find((item) => item.lane === lane &&
            item.span.start === span.start && item.span.end === span.end);

        goTo(known || placeInstance({ lane, track: Track.PHASES + Number(depth), span }),
            [['Rank', 'slowest on this path']]);
    } else {
        showAround(start, end);
    }
}

/** @type {{steps: Step[], task: TaskInstance} | null} */
let shownTask = null;

/** @param {TaskRow} row */
function goToTask({ name, slowest }) {
    const current = shownTask?.steps === view.flow ? slowest.indexOf(shownTask.task) : -1;
    const rank = (current + 1) % slowest.length;
    const task = slowest[rank];

    if (!task) {
        return;
    }
    const start = task.steps[0].time_ns;
    const steps =
        task.steps.map((step) => ({ lane: laneOf(step, step.time_ns), time: step.time_ns }));
    /** @type {Fact[]} */
    const facts = task.steps.map((step) => [
        `+${formatDuration(step.time_ns - start)}`,
        step.phase ? `${step.thread}, in ${step.phase}` : step.thread,
    ]);

    showSelection(card(nameOf(name).colour, name, `task ${task.id}`,
        [['Rank', rankText(rank)], ['Duration', formatDuration(task.duration_ns)], ...facts]));
    view.flow = steps;
    shownTask = { steps, task };
    showAround(start, start + task.duration_ns);
    if (steps[0].lane) {
        revealLane(steps[0].lane, Track.MARKS);
    }
}

/** @param {(plot: Plot) => boolean} isWanted */
function goToPeak(isWanted) {
    const [plot] = trace.plots.filter(isWanted).sort((a, b) => b.max - a.max);
    const peak = plot?.series.flatMap((series) => series.points)
        .find((point) => point.max === plot.max);

    if (peak) {
        showSelection(card(plot.series[0].colour, plot.title, 'at its highest', [
            ['Value', (plot.inBytes ? formatSize : formatCount)(peak.max)],
            ['Time', formatTime(peak.time, Math.max(...plot.series.map(({ cell }) => cell)))],
        ]));
        showAround(peak.time, peak.time);
        scrollToBand((band) => band.plot === plot);
    }
}

/**
 * @param {{pid: Figure, tid: Figure}} thread
 * @param {number} start
 * @param {number} end
 */
function goToThread(thread, start, end) {
    const lane = laneOf(thread, start);

    showAround(start, end);
    if (lane) {
        revealLane(lane, Track.THREADS);
    }
}

/** @param {Link} loss */
function goToLoss(loss) {
    const lane = laneOf(loss, loss.start);
    const gaps = lane ? spansBetween(lane, Track.GAPS, loss.start, loss.end) : [];
    const span = gaps.find((gap) => gap.name.text === loss.name);

    if (lane && span) {
        goTo({ lane, track: Track.GAPS, span });
    } else {
        goToThread(loss, loss.start, loss.end);
    }
}

function goToMemoryPeak() {
    const time = summary.memory.peak_time_ns;

    if (time !== null) {
        showAround(time, time);
        scrollToBand((band) => band.plot?.inBytes === true);
    }
}

/**
 * The slowest waits for one lock, of those that are not in groups.
 * @param {string} address
 * @param {number | undefined} pid
 */
function slowestWaitsAt(address, pid) {
    return trace.lanes.filter((lane) => lane.pid === pid || lane.threadCount > 1)
        .flatMap((lane) => (lane.tracks.get(Track.LOCKS) || [])
            .map((span) => ({ lane, track: Track.LOCKS, span })).concat(lane.kept))
        .filter(({ track, span }) =>
            track === Track.LOCKS && span.note === address && hasDuration(span))
        .sort((a, b) => b.span.busy - a.span.busy).slice(0, 5);
}
