const { deflateSync, gzipSync } = require('node:zlib');

const SIGNATURE = Buffer.from('\x89PNG\r\n\x1a\n', 'latin1');
const EIGHT_BIT_PALETTE = [8, 3, 0, 0, 0];
const BANDS = 31;
/** From the coldest, through 0, to the hottest. */
const COLOURS = [
  [20, 50, 130],
  [80, 160, 215],
  [247, 245, 240],
  [245, 150, 70],
  [160, 15, 40],
];

function colourOf(band) {
  const position = (band / (BANDS - 1)) * (COLOURS.length - 1);
  const below = Math.min(Math.floor(position), COLOURS.length - 2);
  return COLOURS[below].map((from, channel) =>
    Math.round(from + (COLOURS[below + 1][channel] - from) * (position - below)),
  );
}

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function chunk(type, data) {
  const body = Buffer.concat([Buffer.from(type), data]);
  // gzip ends with the same CRC-32 that PNG uses; zlib.crc32 is missing from early releases of Node 20.
  const crc = gzipSync(body, { level: 0 }).subarray(-8).readUInt32LE();
  return Buffer.concat([uint32(data.length), body, uint32(crc)]);
}

/** A PNG of the plate, a pixel for each cell, in bands of equal temperature. */
function pictureOf(plate, size) {
  const extreme = plate.reduce((most, value) => Math.max(most, Math.abs(value)), Number.MIN_VALUE);
  // Each row begins with a byte that says it is not filtered.
  const rows = Buffer.alloc(size * (size + 1));
  plate.forEach((value, at) => {
    rows[at + Math.floor(at / size) + 1] = Math.round(((value / extreme + 1) / 2) * (BANDS - 1));
  });
  return Buffer.concat([
    SIGNATURE,
    chunk('IHDR', Buffer.concat([uint32(size), uint32(size), Buffer.from(EIGHT_BIT_PALETTE)])),
    chunk('PLTE', Buffer.from(Array.from({ length: BANDS }, (_, band) => colourOf(band)).flat())),
    chunk('IDAT', deflateSync(rows)),
    chunk('IEND', Buffer.alloc(0)),
  ]);
}

module.exports = { pictureOf };
