import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import { checkWireVersion, WIRE_VERSION } from '../peers/wire-version';
import { GREETING_LIMIT, notUnderstood, refused, type Conversation, type Remark } from './conversation';

/*
 * Each side picks a nonce and signs both with the token, so the token never travels and a recording is of no use.
 * The caller proves itself first, so a stranger gets nothing from a listener to guess the token against.
 * Both functions return the connection's secret.
 */

export async function authenticateAsCaller(conversation: Conversation, token: string): Promise<string> {
  const hello = newHello();
  conversation.say(hello);
  const answer = checkHello(conversation, await conversation.hear(GREETING_LIMIT));
  const sign = signer(token, hello.nonce, answer);
  conversation.say({ proof: sign('caller') });
  const { proof } = await conversation.hear(GREETING_LIMIT);
  if (!isProof(proof, sign('listener'))) throw refused(`${conversation.label} does not know the token`);
  return sign('secret');
}

export async function authenticateAsListener(
  conversation: Conversation,
  token: string,
  onHello: () => void,
): Promise<string> {
  const call = await conversation.hear(GREETING_LIMIT);
  const hello = newHello();
  // Said before the check, so that a caller of another version can name both.
  if ('rankwire' in call) conversation.say(hello);
  const sign = signer(token, checkHello(conversation, call), hello.nonce);
  onHello();
  const { proof } = await conversation.hear(GREETING_LIMIT);
  if (!isProof(proof, sign('caller'))) {
    conversation.say({ refusal: 'the token is wrong; pass the `token` that was given to listen()' });
    throw refused(`${conversation.label} does not know the token`);
  }
  conversation.say({ proof: sign('listener') });
  return sign('secret');
}

function newHello() {
  return { rankwire: WIRE_VERSION, nonce: randomBytes(16).toString('hex') };
}

/** Returns the nonce. */
function checkHello({ label }: Conversation, { rankwire: version, nonce }: Remark): string {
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
