// Follows a task from step to step.
'use strict';

const LONGEST_STEPS_LISTED = 3;
const FEW_STEPS = 8;

/** @type {{steps: Step[], task: TaskInstance} | null} */
let shownTask = null;

/**
 * The steps of the task that a mark belongs to, as far as the page has them outside groups.
 * @param {Item} item
 */
function flowOf({ lane: own, span: mark }) {
    const id = fieldsOf(mark).get('id');
    const steps = trace.lanes.filter((lane) => lane.pid === own.pid)
        .flatMap((lane) => (lane.shown.tracks.get(Track.MARKS) || [])
            .filter((span) => span.name === mark.name && span.flags & Flag.TASK &&
                span.note.includes(`id=${id}`) && fieldsOf(span).get('id') === id)
            .map((span) => ({ lane, time: span.start, event: fieldsOf(span).get('event') })))
        .sort((a, b) => a.time - b.time);
    const at = steps.findIndex(({ lane, time }) => lane === own && time === mark.start);
    let first = at;
    let last = at;

    // An id may be used again.
    while (first > 0 && steps[first].event !== 'begin' && steps[first - 1].event !== 'end') {
        first--;
    }
    while (at >= 0 && last + 1 < steps.length && steps[last].event !== 'end' &&
           steps[last + 1].event !== 'begin') {
        last++;
    }
    return at < 0 ? [] : steps.slice(first, last + 1);
}

/**
 * Each step has the time since the one before it, and leads there.
 * @param {TaskInstance} task
 * @param {Step[]} flow
 * @returns {Fact[]}
 */
function stepFacts({ steps }, flow) {
    const legs = steps.map((step, index) => {
        const before = steps[Math.max(index - 1, 0)].time_ns;
        const { lane } = flow[index];
        const where = step.phase ? `${step.thread}, in ${step.phase}` : step.thread;

        return {
            omitted: step.omitted_before,
            length: step.time_ns - before,
            link: () => button('link', () => {
                showAround(before, step.time_ns);
                if (lane) {
                    revealLane(lane, Track.MARKS);
                }
            }, where),
        };
    });
    const longest = legs.filter(({ omitted }, index) => index && !omitted)
        .sort((a, b) => b.length - a.length).slice(0, LONGEST_STEPS_LISTED);

    return [
        ...steps.length <= FEW_STEPS ? [] : longest.map(/** @returns {Fact} */
            ({ length, link }, rank) => [
                `${['Longest', '2nd', '3rd'][rank]} step`,
                element('span', '', `${formatDuration(length)}, to `, link()),
            ]),
        ...legs.map(/** @returns {Fact} */ ({ omitted, length, link }, index) => [
            index ? `+${formatDuration(length)}` : 'Begin',
            element('span', '', link(), ...omitted ? [element('small', 'muted',
                ` after ${formatPlural(omitted, 'shorter step')} left out`)] : []),
        ]),
    ];
}

/**
 * Goes to the slowest task of a name, or from one of them to the next, and then to those that never
 * ended.
 * @param {string} name
 */
function goToTask(name) {
    const slowest = drawer.report?.summary.tasks.find((row) => row.name === name)?.slowest || [];
    const unfinished = (trace.slowest[Slowest.UNFINISHED].get(name) || [])
        .filter(({ track }) => track === Track.MARKS);
    const open = unfinished.findIndex((item) => isSameItem(item, view.selected));
    const current = open >= 0 ? slowest.length + open
        : shownTask?.steps === view.flow ? slowest.indexOf(shownTask.task) : -1;
    const rank = (current + 1) % (slowest.length + unfinished.length || 1);
    const task = slowest[rank];

    if (!task) {
        const item = unfinished[rank - slowest.length];

        if (item) {
            goTo(item, [['Task', 'never ended']]);
        } else {
            goToNextNamed(name);
        }
        return;
    }
    const start = task.steps[0].time_ns;
    const steps = task.steps.map((step) => ({
        lane: laneOf(step, step.time_ns), time: step.time_ns, followsGap: step.omitted_before > 0,
    }));

    showSelection(card(nameOf(name).colour, name, `task ${task.id}`, [
        ['Rank', rankText(rank)],
        ['Duration', formatDuration(task.duration_ns)],
        ...task.steps_omitted ? [/** @type {Fact} */ (['Steps',
            `${formatCount(task.steps.length + task.steps_omitted)}, of which ` +
            `${formatCount(task.steps_omitted)} are left out`])] : [],
        ...stepFacts(task, steps),
    ]));
    view.flow = steps;
    shownTask = { steps, task };
    showAround(start, start + task.duration_ns);
    if (steps[0].lane) {
        revealLane(steps[0].lane, Track.MARKS);
    }
}
