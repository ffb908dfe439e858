import { END_OF_STREAM } from '../../framework/contracts/sockets';

/** A stream that brings `chunks`, one at most for each read, and then ends. Its writes take what `room` says in turn. */
export function scriptedStream(chunks: Uint8Array[], room = [Infinity]) {
  const unread = chunks.filter(({ length }) => length > 0);
  const written: Uint8Array[] = [];
  let writes = 0;
  return {
    written,
    failure: null,
    read(into, offset, length) {
      if (unread.length === 0) return END_OF_STREAM;
      const piece = unread[0].subarray(0, length);
      into.set(piece, offset);
      unread[0] = unread[0].subarray(piece.length);
      if (unread[0].length === 0) unread.shift();
      return piece.length;
    },
    write(data, offset, length) {
      const count = Math.min(length, room[writes++ % room.length]);
      written.push(new Uint8Array(data.subarray(offset, offset + count)));
      return count;
    },
    watch() {},
    revisit() {},
    isAcknowledged: () => true,
    setLossTimeout() {},
    close() {},
  };
}
