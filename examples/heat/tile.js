const { types } = require('rankwire');
const { heatInto, relaxationFor } = require('./plate');

const CELL_BYTES = Float64Array.BYTES_PER_ELEMENT;

/** The rectangle of the plate that a rank owns. */
function boundsOf(grid, rank, size) {
  const cutsAt = (step) =>
    grid.coordsOf(rank).map((part, axis) => Math.floor(((part + step) * size) / grid.dims[axis]));
  const [[top, left], [bottom, right]] = [cutsAt(0), cutsAt(1)];
  return { top, left, rows: bottom - top, columns: right - left };
}

/** One rank's cells, inside a frame of ghost cells that mirror its neighbours' edges. */
class Tile {
  constructor(grid, size) {
    if (grid.dims[0] > size)
      throw new RangeError(`a plate of ${size} cells a side is too small for ${grid.size} ranks`);
    const { top, left, rows, columns } = (this.bounds = boundsOf(grid, grid.rank, size));
    const width = columns + 2;
    const cells = new Float64Array((rows + 2) * width);
    const heat = cells.map((_, at) => heatInto(top + Math.floor(at / width) - 1, left + (at % width) - 1, size));
    Object.assign(this, { grid, size, width, cells, heat });

    // A column is strided in memory. The datatype says so once, and nothing here packs it.
    const column = types.vector({ count: rows, blockLength: 1, stride: width, of: types.float64 });
    const row = types.contiguous({ count: columns, of: types.float64 });
    const at = (i, j) => (i * width + j) * CELL_BYTES;
    // Past the plate's edge, `shift` gives NO_RANK, and the entry does nothing.
    const shift = ({ from, to }, type, edge, ghost) => [
      { send: cells, to, type, base: edge },
      { recv: cells, from, type, base: ghost },
    ];
    this.halo = grid.batch([
      ...shift(grid.shift(0, 1), row, at(rows, 1), at(0, 1)),
      ...shift(grid.shift(0, -1), row, at(1, 1), at(rows + 1, 1)),
      ...shift(grid.shift(1, 1), column, at(1, columns), at(1, 0)),
      ...shift(grid.shift(1, -1), column, at(1, 1), at(1, columns + 1)),
    ]);
  }

  /**
   * Relaxes the squares of one colour of a chessboard, and returns the largest change. They depend only on the other
   * colour, so the way the plate is cut up cannot alter a single bit.
   */
  relax(colour) {
    const { cells, heat, width } = this;
    const { top, left, rows, columns } = this.bounds;
    const relaxation = relaxationFor(this.size);
    let largest = 0;
    for (let i = 1; i <= rows; i++) {
      const first = 1 + ((top + i - 1 + left + colour) & 1);
      for (let at = i * width + first, last = i * width + columns; at <= last; at += 2) {
        const balanced = (cells[at - width] + cells[at + width] + cells[at - 1] + cells[at + 1] + heat[at]) / 4;
        const change = relaxation * (balanced - cells[at]);
        cells[at] += change;
        largest = Math.max(largest, Math.abs(change));
      }
    }
    return largest;
  }

  /** The whole plate on rank 0, and null elsewhere. */
  async collect() {
    const { grid, size, width } = this;
    const plate = grid.rank === 0 ? new Float64Array(size * size) : null;
    const rectangle = ({ rows, columns }, stride, top, left) => ({
      type: types.vector({ count: rows, blockLength: columns, stride, of: types.float64 }),
      base: (top * stride + left) * CELL_BYTES,
    });
    const entries = [{ send: this.cells, to: 0, ...rectangle(this.bounds, width, 1, 1) }];
    for (let from = 0; plate && from < grid.size; from++) {
      const bounds = boundsOf(grid, from, size);
      entries.push({ recv: plate, from, ...rectangle(bounds, size, bounds.top, bounds.left) });
    }
    await grid.batch(entries).start().wait();
    return plate;
  }
}

module.exports = { Tile };
