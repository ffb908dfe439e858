import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { checkWireVersion, WIRE_VERSION } from '../peers/wire-version';
import {
  GREETING_LIMIT,
  notUnderstood,
  refused,
  type HandshakeMessage,
  type HandshakeSocket,
} from './handshake-socket';

/*
 * Each side picks a nonce and signs both with the token, so the token never travels and a recording is of no use.
 * The caller proves itself first, so a stranger gets nothing from a listener to guess the token against.
 * Both functions return the connection's secret.
 */

export async function authenticateAsCaller(handshake: HandshakeSocket, token: string): Promise<string> {
  const hello = newHello();
  handshake.send(hello);
  const answer = checkHello(handshake, await handshake.receive(GREETING_LIMIT));
  const sign = signer(token, hello.nonce, answer);
  handshake.send({ proof: sign('caller') });
  const { proof } = await handshake.receive(GREETING_LIMIT);
  if (!isProof(proof, sign('listener'))) throw refused(`${handshake.label} does not know the token`);
  return sign('secret');
}

/** `advice` is for a caller whose token is wrong. */
export async function authenticateAsListener(
  handshake: HandshakeSocket,
  token: string,
  advice: string,
  onHello = () => {},
): Promise<string> {
  const call = await handshake.receive(GREETING_LIMIT);
  const hello = newHello();
  // Said before the check, so that a caller of another version can name both.
  if ('rankwire' in call) handshake.send(hello);
  const sign = signer(token, checkHello(handshake, call), hello.nonce);
  onHello();
  const { proof } = await handshake.receive(GREETING_LIMIT);
  if (!isProof(proof, sign('caller'))) {
    handshake.send({ refusal: `the token is wrong; ${advice}` });
    throw refused(`${handshake.label} does not know the token`);
  }
  handshake.send({ proof: sign('listener') });
  return sign('secret');
}

function newHello() {
  return { rankwire: WIRE_VERSION, nonce: randomBytes(16).toString('hex') };
}

/** Returns the nonce. */
function checkHello({ label }: HandshakeSocket, { rankwire: version, nonce }: HandshakeMessage): string {
  if (typeof version === 'number') checkWireVersion(version, label);
  if (version === WIRE_VERSION && typeof nonce === 'string' && /^[0-9a-f]{32}$/.test(nonce)) return nonce;
  throw notUnderstood(label);
}

function signer(token: string, callerNonce: string, listenerNonce: string) {
  return (purpose: string) =>
    createHmac('sha256', token).update(`${purpose} ${callerNonce} ${listenerNonce}`).digest('hex');
}

function isProof(given: unknown, expected: string): boolean {
  const bytes = Buffer.from(typeof given === 'string' ? given : '');
  return bytes.length === expected.length && timingSafeEqual(bytes, Buffer.from(expected));
}
