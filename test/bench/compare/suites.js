// What each suite is called, and its cases.
const { MESSAGE_CASES } = require('../../../dist/cli/bench/message-cases');
const { CASES } = require('../../../dist/cli/bench/cases');
const { PLAN } = require('./fresh-plan');

const namesOf = (cases) => cases.map(({ name }) => name);

/** Where `isolatesCases` is set, each case gets a job of its own. Over a network, `networkCases` replace `cases`. */
const SUITES = {
  fresh: { title: 'A fresh process', cases: PLAN.map(([name]) => name) },
  halo: { title: 'A halo step', cases: ['batch', 'batch-promise', 'sendrecv', 'send-then-recv'], isolatesCases: true },
  ordinary: {
    title: 'Ordinary programs',
    cases: ['halo', 'farm', 'particles', 'pipeline', 'gradients', 'k-means', 'survivors'],
    isolatesCases: true,
  },
  service: {
    title: 'A server and its worker',
    cases: ['http', '256B-at-100', '256B-at-1000', '1MiB-at-100', '8MiB-at-30'],
  },
  warm: { title: 'Warmed up', cases: namesOf(CASES), networkCases: namesOf(MESSAGE_CASES) },
};

/** A variant of a case, such as `-promise`, is another way to write it, and has no twin of its own. */
const plainCaseOf = (name) => name.replace(/-(promise|alloc|number|views)$/, '');

/** Each of `wanted` is a case's name, or the start of several, or `plain` for all but the variants. */
function casesOf(suite, over, wanted) {
  const { cases, networkCases = cases } = SUITES[suite];
  const names = over === 'shm' ? cases : networkCases;
  const matches = (name, item) => {
    if (item === 'plain') return name === plainCaseOf(name);
    return names.includes(item) ? name === item : name.startsWith(item);
  };
  return wanted ? names.filter((name) => wanted.some((item) => matches(name, item))) : names;
}

module.exports = { SUITES, casesOf, plainCaseOf };
