/** One 3840 x 2160 frame of RGBA pixels. */
exports.FRAME_BYTES = 3840 * 2160 * 4;

exports.pixelsOf = (frame) => new Uint32Array(frame.buffer, frame.byteOffset, frame.length / 4);
