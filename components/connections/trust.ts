import { invalidArgument } from '../../framework/arguments';
import type { PlaceOptions } from '../../framework/contracts/connections';
import type { ByteStream } from '../../framework/contracts/sockets';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { isObject } from '../../framework/peers/guards';
import type * as Tls from './tls';

/** How one side of a connection proves itself, and checks the other. */
export interface Trust {
  /** The empty string stands for none. */
  readonly token: string;
  /** Null without TLS. */
  readonly encrypt: ((stream: ByteStream) => ByteStream) | null;
  /** Whether a stranger is turned away, for want of the token or of a certificate. */
  readonly checksCallers: boolean;
}

export function checkTrust({ host, token, tls }: PlaceOptions, side: 'listener' | 'caller'): Trust {
  const checked = checkToken(token);
  if (tls === undefined) return { token: checked, encrypt: null, checksCallers: checked !== '' };
  // It may hold a key, so no error shows it.
  if (!isObject(tls)) throw invalidArgument('tls', "an object of node:tls's options", `of type ${typeof tls}`);
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- node:tls is slow to load, and most programs need none
  const { encryptAsCaller, encryptAsListener } = require('./tls') as typeof Tls;
  try {
    const encrypt = side === 'listener' ? encryptAsListener(tls) : encryptAsCaller(tls, host ?? '127.0.0.1');
    // Without a `ca` of its own, a listener would let in whoever has any public certificate.
    const checksCertificates = tls.requestCert === true && tls.rejectUnauthorized !== false && Boolean(tls.ca);
    return { token: checked, encrypt, checksCallers: checked !== '' || checksCertificates };
  } catch (thrown) {
    throw asRankwireError(thrown, 'INVALID_ARGUMENT', '`tls` is not valid');
  }
}

/** The value is a secret, so no error shows it. */
function checkToken(token: unknown): string {
  if (token === undefined || (typeof token === 'string' && token !== '')) return token ?? '';
  const given = token === '' ? 'empty' : `of type ${typeof token}`;
  throw new RankwireError('INVALID_ARGUMENT', `\`token\` must be a string that is not empty, but is ${given}`);
}
