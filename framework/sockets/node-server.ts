import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import type { SocketAddress, StreamListener } from '../contracts/sockets';
import { printWarning } from '../logger';

/** Callers wait in this queue for as long as the program computes. */
const BACKLOG = 4096;

/** Listens by `node:net`, and hands over sockets that have read nothing. It does not keep the thread alive. */
export async function listenByNode(
  address: SocketAddress,
  onAccept: (socket: Socket, from: string) => void,
): Promise<StreamListener> {
  const server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) =>
    onAccept(socket, socket.remoteAddress ? `${socket.remoteAddress}:${socket.remotePort}` : ''),
  );
  // Cluster workers that ask for any port would all be given one, though each has its own token.
  const exclusive = 'port' in address && address.port === 0;
  await once(server.listen({ ...address, backlog: BACKLOG, exclusive }), 'listening');
  server.on('error', (error) => printWarning(`a listener could not accept a caller: ${error.message}`));
  return { port: (server.unref().address() as AddressInfo).port ?? 0, close: () => void server.close() };
}
