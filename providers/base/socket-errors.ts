const HUNG_UP = 'it hung up';

const EXPLANATIONS = new Map([
  ['ECONNRESET', HUNG_UP],
  ['EPIPE', HUNG_UP],
  ['ECONNREFUSED', 'nothing listens there (ECONNREFUSED); it has probably ended'],
  ['ETIMEDOUT', 'its host stopped answering (ETIMEDOUT); the link may be cut'],
]);

/** What the end of a socket says of the peer. `cause` is an error, an errno's name, any other reason, or null for a hang-up. */
export function explainSocketError(cause: NodeJS.ErrnoException | string | null): string {
  if (cause === null) return HUNG_UP;
  const { code = '', message } = typeof cause === 'string' ? { code: cause, message: cause } : cause;
  return EXPLANATIONS.get(code) ?? message;
}
