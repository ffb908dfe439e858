const BAR_WIDTH = 30;
const STEPS = 10;

/** Shows how far the change per sweep has fallen towards `tolerance`: as a bar on a terminal, else as ten lines. */
function progressDisplay(tolerance, stream = process.stderr) {
  const resolution = stream.isTTY ? BAR_WIDTH : STEPS;
  let first;
  let shown = -1;
  return (sweep, change) => {
    first ??= change;
    // The change falls exponentially, so its logarithm moves at a steady pace.
    const done = change <= tolerance ? 1 : Math.max(0, Math.log(first / change) / Math.log(first / tolerance));
    if (Math.floor(done * resolution) <= shown) return;
    shown = Math.floor(done * resolution);
    const bar = '#'.repeat(Math.floor(done * BAR_WIDTH)).padEnd(BAR_WIDTH, '.');
    const line = `[${bar}] ${String(Math.floor(done * 100)).padStart(3)}%  sweep ${sweep}, change ${change.toExponential(1)}`;
    stream.write(stream.isTTY && done < 1 ? `${line}\x1b[K\r` : `${line}\n`);
  };
}

module.exports = { progressDisplay };
