// The physics: a square plate whose edges are held at 0, with heaters and coolers under it.

const SOURCES = [
  { x: 0.27, y: 0.3, radius: 0.14, power: 9000 },
  { x: 0.74, y: 0.72, radius: 0.09, power: 18000 },
  { x: 0.68, y: 0.27, radius: 0.11, power: -11000 },
  { x: 0.3, y: 0.75, radius: 0.06, power: -24000 },
];

/** The heat that enters a cell of a plate of `size` by `size` cells. */
function heatInto(row, column, size) {
  const spacing = 1 / (size + 1);
  let heat = 0;
  for (const { x, y, radius, power } of SOURCES) {
    const distance = Math.hypot((column + 1) * spacing - x, (row + 1) * spacing - y);
    if (distance < radius) heat += power * spacing * spacing;
  }
  return heat;
}

/** The over-relaxation factor that converges fastest on such a plate. */
function relaxationFor(size) {
  return 2 / (1 + Math.sin(Math.PI / (size + 1)));
}

module.exports = { heatInto, relaxationFor };
