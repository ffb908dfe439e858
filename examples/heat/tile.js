const { types } = require('rankwire');
const { heatInto, relaxationFor } = require('./plate');

const CELL_BYTES = Float64Array.BYTES_PER_ELEMENT;

/** The rectangle of the plate that a rank owns, on the squarest grid of ranks there is. */
function boundsOf(rank, ranks, size) {
  let down = Math.floor(Math.sqrt(ranks));
  while (ranks % down !== 0) down--;
  const across = ranks / down;
  if (across > size) throw new RangeError(`a plate of ${size} cells a side is too small for ${ranks} ranks`);
  const [i, j] = [Math.floor(rank / across), rank % across];
  const cut = (part, parts) => Math.floor((part * size) / parts);
  const [top, left] = [cut(i, down), cut(j, across)];
  return { top, left, rows: cut(i + 1, down) - top, columns: cut(j + 1, across) - left, across };
}

/** One rank's cells, inside a frame of ghost cells that mirror its neighbours' edges. */
class Tile {
  constructor(world, size) {
    const { top, left, rows, columns, across } = (this.bounds = boundsOf(world.rank, world.size, size));
    const width = (this.width = columns + 2);
    this.world = world;
    this.size = size;
    this.cells = new Float64Array((rows + 2) * width);
    this.heat = this.cells.map((_, at) => heatInto(top + Math.floor(at / width) - 1, left + (at % width) - 1, size));

    // A column is strided in memory. The datatype says so once, and nothing here packs it.
    const column = types.vector({ count: rows, blockLength: 1, stride: width, of: types.float64 });
    const row = types.contiguous({ count: columns, of: types.float64 });
    const at = (i, j) => (i * width + j) * CELL_BYTES;
    this.sides = [
      top > 0 && { peer: world.rank - across, type: row, edge: at(1, 1), ghost: at(0, 1) },
      top + rows < size && { peer: world.rank + across, type: row, edge: at(rows, 1), ghost: at(rows + 1, 1) },
      left > 0 && { peer: world.rank - 1, type: column, edge: at(1, 1), ghost: at(1, 0) },
      left + columns < size && { peer: world.rank + 1, type: column, edge: at(1, columns), ghost: at(1, columns + 1) },
    ].filter(Boolean);
  }

  exchangeHalos() {
    const { world, cells } = this;
    return Promise.all(
      this.sides.flatMap(({ peer, type, edge, ghost }) => [
        world.recv(cells, { from: peer, type, base: ghost }),
        world.send(cells, { to: peer, type, base: edge }),
      ]),
    );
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
  async collect(typerep) {
    const { world, size, width } = this;
    const all = Array.from({ length: world.size }, (_, rank) => boundsOf(rank, world.size, size));
    const counts = all.map(({ rows, columns }) => rows * columns);
    const rectangle = ({ rows, columns }, stride) =>
      types.vector({ count: rows, blockLength: columns, stride, of: types.float64 });

    const mine = new Float64Array(counts[world.rank]);
    typerep.pack(this.cells, mine, { type: rectangle(this.bounds, width), base: (width + 1) * CELL_BYTES });
    const tiles = world.rank === 0 ? new Float64Array(size * size) : undefined;
    await world.gather(mine, { root: 0, into: tiles, counts });
    if (!tiles) return null;

    const plate = new Float64Array(size * size);
    let next = 0;
    all.forEach((bounds, rank) => {
      const base = (bounds.top * size + bounds.left) * CELL_BYTES;
      typerep.unpack(tiles.subarray(next, (next += counts[rank])), plate, { type: rectangle(bounds, size), base });
    });
    return plate;
  }
}

module.exports = { Tile };
