import fc from 'fast-check';
import { authenticateAsCaller, authenticateAsListener } from '../../../framework/handshake/authenticate';
import { HandshakeSocket } from '../../../framework/handshake/handshake-socket';
import { WIRE_VERSION } from '../../../framework/peers/wire-version';
import { scriptedStream } from '../../support/scripted-stream';

/** A handshake whose other side says `chunks` and hangs up. */
function hearing(chunks) {
  return new HandshakeSocket(scriptedStream(chunks.map((chunk) => Buffer.from(chunk))), 'the other side');
}

const message = fc.record(
  {
    rankwire: fc.oneof(fc.constant(WIRE_VERSION), fc.jsonValue()),
    nonce: fc.oneof(fc.constant('a'.repeat(32)), fc.jsonValue()),
    proof: fc.oneof(fc.string({ unit: 'binary', minLength: 64, maxLength: 64 }), fc.jsonValue()),
    refusal: fc.jsonValue(),
  },
  { requiredKeys: [] },
);
const line = fc.oneof(message, fc.jsonValue()).map((value) => `${JSON.stringify(value)}\n`);

it.each([
  ['listener', (handshake) => authenticateAsListener(handshake, 'token', 'advice')],
  ['caller', (handshake) => authenticateAsCaller(handshake, 'token')],
])('a %s refuses whatever is said without the token', async (_, authenticate) => {
  const refuses = (chunks) => expect(authenticate(hearing(chunks))).rejects.toMatchObject({ code: 'REFUSED' });
  await fc.assert(fc.asyncProperty(fc.array(fc.oneof(line, fc.uint8Array())), refuses), { seed: 1, numRuns: 300 });
});

it('hears the same remarks however the bytes are cut', async () => {
  const hearsAll = async (texts, step) => {
    const bytes = Buffer.from(texts.map((text) => `${JSON.stringify({ text })}\n`).join(''));
    const pieces = Array.from({ length: Math.ceil(bytes.length / step) }, (_, i) =>
      bytes.subarray(i * step, (i + 1) * step),
    );
    const handshake = hearing(pieces);
    for (const text of texts) expect(await handshake.receive(1000)).toEqual({ text });
  };
  await fc.assert(
    fc.asyncProperty(fc.array(fc.string({ unit: 'grapheme' })), fc.integer({ min: 1, max: 40 }), hearsAll),
    { seed: 1 },
  );
});
