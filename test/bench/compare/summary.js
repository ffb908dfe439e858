// Turns the times of passes into medians, ratios and their spread.
const { plainCaseOf } = require('./suites');

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const rangeOf = (values) => [Math.min(...values), Math.max(...values)];
const geometricMeanOf = (values) => Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/**
 * `ours` has every pass's time by case, and `peers` has the same by peer. A case is set against the peer with the lowest
 * median. The mean leaves out variants, unless there is nothing else; its range is that of rankwire's single passes.
 */
function summarize(ours, peers) {
  const cases = Object.entries(ours).map(([name, passes]) => {
    const twins = Object.entries(peers).map(([peer, times]) => [peer, times[plainCaseOf(name)]]);
    const [fastest] = twins.filter(([, times]) => times).sort(([, a], [, b]) => median(a) - median(b));
    if (!fastest) throw new Error(`No peer finished ${name}.`);
    const [bestPeer, theirs] = fastest;
    const [rankwire, best] = [median(passes), median(theirs)];
    const ratio = Number((rankwire / best).toFixed(3));
    return { name, rankwire, range: rangeOf(passes), best, bestRange: rangeOf(theirs), bestPeer, ratio };
  });
  const plain = cases.filter(({ name }) => name === plainCaseOf(name));
  const counted = plain.length > 0 ? plain : cases;
  const meanOfPass = (_, pass) => geometricMeanOf(counted.map(({ name, best }) => ours[name][pass] / best));
  return {
    cases,
    geometricMean: geometricMeanOf(counted.map(({ ratio }) => ratio)),
    meanRange: rangeOf(ours[counted[0].name].map(meanOfPass)),
  };
}

module.exports = { summarize };
