// Draws each case's time as a ratio to the best peer's, on a logarithmic axis.
const [WIDTH, LABELS, TIMES, TOP, ROW] = [860, 180, 190, 78, 22];
const TICKS = [1 / 4, 1 / 2, 1, 2, 4, 8, 16];
const [FASTER, SLOWER] = ['#1a7f64', '#c4620e'];

function xOf(ratio) {
  const [lowest, highest] = [TICKS[0], TICKS.at(-1)];
  const share = Math.log(Math.min(Math.max(ratio, lowest), highest) / lowest) / Math.log(highest / lowest);
  return Math.round(LABELS + 40 + share * (WIDTH - LABELS - TIMES - 80));
}

const text = (x, y, content, attributes = '') => `<text x="${x}" y="${y}" ${attributes}>${content}</text>`;

function formatTime(ns) {
  if (ns < 1e3) return `${ns.toFixed(0)} ns`;
  return ns < 1e6 ? `${(ns / 1e3).toPrecision(3)} µs` : `${(ns / 1e6).toPrecision(3)} ms`;
}

function drawRow({ name, rankwire, best, ratio }, index) {
  const [y, x, even] = [TOP + index * ROW, xOf(ratio), xOf(1)];
  const faster = ratio <= 1;
  return [
    text(LABELS, y + 15, name, 'text-anchor="end"'),
    `<rect x="${Math.min(x, even)}" y="${y + 3}" width="${Math.max(Math.abs(x - even), 1)}" height="${ROW - 6}" fill="${faster ? FASTER : SLOWER}"/>`,
    text(x + (faster ? -5 : 5), y + 15, `${ratio.toFixed(2)}×`, faster ? 'text-anchor="end"' : ''),
    text(WIDTH - 105, y + 15, formatTime(rankwire), 'text-anchor="end"'),
    text(WIDTH - 20, y + 15, formatTime(best), 'text-anchor="end"'),
  ];
}

function drawChart({ title, peer, machine, cases, geometricMean }) {
  const bottom = TOP + cases.length * ROW;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 34}" font-family="sans-serif" font-size="13" fill="#222">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(20, 26, `${title}: time relative to the ${peer} (left is faster)`, 'font-size="16" font-weight="bold"'),
    text(20, 46, `Geometric mean ${geometricMean.toFixed(2)}×. ${machine}`, 'fill="#555"'),
    text(WIDTH - 105, TOP - 6, 'rankwire', 'text-anchor="end" font-weight="bold"'),
    text(WIDTH - 20, TOP - 6, peer, 'text-anchor="end" font-weight="bold"'),
    ...TICKS.flatMap((tick) => [
      `<path d="M${xOf(tick)} ${TOP}V${bottom}" stroke="${tick === 1 ? '#222' : '#e4e4e4'}"/>`,
      text(xOf(tick), bottom + 18, `${tick}×`, 'text-anchor="middle" fill="#555"'),
    ]),
    ...cases.flatMap(drawRow),
    '</svg>\n',
  ].join('\n');
}

module.exports = { drawChart, formatTime };
