const { default: Sequencer } = require('@jest/test-sequencer');

/** The longest files, which would otherwise start late on a machine that has no times from an earlier run. */
const FIRST = /softroce\.stacks|(ofi|tcp|shm)\.stacks|providers\/shm\/shm\.test|connections\.test|windows\.test/;

module.exports = class extends Sequencer {
  sort(tests) {
    const weightOf = ({ path }) => Number(FIRST.test(path)) + Number(path.includes('softroce'));
    return super.sort(tests).toSorted((a, b) => weightOf(b) - weightOf(a));
  }
};
