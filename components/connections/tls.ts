import { isIP } from 'node:net';
import { connect, createSecureContext, createServer } from 'node:tls';
import type { ConnectionOptions, TlsOptions, TLSSocket } from 'node:tls';
import type { ByteStream } from '../../framework/contracts/sockets';
import { RankwireError } from '../../framework/errors';
import { findStreamWrap, TlsStream, type StreamWrap } from './tls-stream';

/* Every check of a certificate is node:tls's own. This file only puts its verdicts into words. */

type Encrypt = (stream: ByteStream) => ByteStream;
type TlsError = NodeJS.ErrnoException & { readonly reason?: string };

export function encryptAsListener(options: TlsOptions): Encrypt {
  if (!((options.key && options.cert) || options.pfx || options.SNICallback || options.pskCallback)) {
    throw new RankwireError('INVALID_ARGUMENT', "a listener's `tls` needs `key` and `cert`, or `pfx`");
  }
  const Wrap = findStreamWrap();
  const streams = new WeakMap<StreamWrap, TlsStream>();
  const streamOf = (socket: TLSSocket) => streams.get((socket as unknown as { _parent: StreamWrap })._parent);
  const server = createServer({ ...options, pauseOnConnect: false }, (socket) => streamOf(socket)?.start(socket));
  server.on('tlsClientError', (error, socket) => streamOf(socket)?.fail(explain(error, socket), error));
  return (raw) => {
    const stream = new TlsStream(raw, Wrap, 'listener');
    streams.set(stream.wrap, stream);
    server.emit('connection', stream.wrap);
    return stream;
  };
}

export function encryptAsCaller(options: ConnectionOptions, host: string): Encrypt {
  const Wrap = findStreamWrap();
  const secureContext = options.secureContext ?? createSecureContext(options);
  const complete = { host, servername: isIP(host) ? undefined : host, ...options, secureContext };
  return (raw) => {
    const stream = new TlsStream(raw, Wrap, 'caller');
    try {
      const socket = connect({ ...complete, socket: stream.wrap });
      socket.once('secureConnect', () => stream.start(socket));
      socket.on('error', (error) => stream.fail(explain(error, socket), error));
    } catch (thrown) {
      stream.close();
      throw new RankwireError('INVALID_ARGUMENT', `\`tls\` is not valid: ${(thrown as Error).message}`, {
        cause: thrown,
      });
    }
    return stream;
  };
}

/** Follows the other side's name. */
function explain({ code, reason, message }: TlsError, { authorizationError }: TLSSocket): string {
  if (!authorizationError) return `failed in TLS (${reason ?? message})`;
  const detail = code === 'ECONNRESET' ? authorizationError : `${authorizationError}: ${message}`;
  return `has a TLS certificate that this side does not accept (${detail}); see \`tls.ca\` and \`tls.servername\``;
}
