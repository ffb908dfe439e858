// Public, as `lifeline`: what the built-in network transports use to find, greet and lose their peers.
export { ConnectedEndpoint, ConnectedEndpoints } from './connected-endpoint';
export { listeningHosts } from './interfaces';
export type { Lifeline, LifelineListener } from './lifeline';
export { isLifelineAddress, Lifelines, type LifelineAddress } from './lifelines';
export { MAX_LIFELINE_MESSAGE } from './line';
export { LIFELINE_PARAMS, type LifelineParams } from './params';
export { addressOfSocket, readSocketAddress, socketAddress, type TcpAddress } from '../../../framework/platform/tcp';
