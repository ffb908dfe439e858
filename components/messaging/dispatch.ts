import type { MessageSink, Namespace, Peer } from '../../framework/contracts/peers';
import { RankwireError } from '../../framework/errors';
import { copyOf } from '../../framework/memory/bytes';
import { MAX_RANKS } from '../../framework/peers/job';
import type { PeerTable } from '../../framework/peers/peer-table';
import { Channel, LANES, type Shared } from './channel';
import type { Context } from './context';
import { Link } from './link';
import { decodeDirectOffer, decodeSize, Kind, narrow, SIZE_BYTES } from './protocol';

type ContextFinder = (namespace: Namespace, name: string, lane: number) => Context;

const CLOSED_LINK: MessageSink = {
  onMessage() {
    throw new Error('its link is closed');
  },
};

/** Routes messaging's fragments. One that names nothing known throws, which drops the peer as malformed. */
export function dispatchFragments(peers: PeerTable, shared: Shared, findContext: ContextFinder): void {
  const channelOf = (peer: Peer) => peer.messaging as Channel;

  peers.handle(Kind.Offer, (peer, header, data, offset, length) => {
    const link = peer.inbound[header[1]] as Link;
    const size = decodeSize(data, offset, length);
    const descriptor = copyOf(data, offset + SIZE_BYTES, length - SIZE_BYTES);
    link.context.onOffer(link, checkTag(header[2]), size, header[3], descriptor);
  });
  peers.handle(Kind.DirectOffer, (peer, header, data, offset, length) => {
    const link = peer.inbound[header[1]] as Link;
    const offer = decodeDirectOffer(data, offset, length);
    link.context.onOffer(link, checkTag(header[2]), narrow(offer[0]), header[3], offer[1]);
  });
  peers.handle(Kind.Accept, (peer, header, data, offset, length) => {
    channelOf(peer)
      .sends.get(header[1])!
      .accepted(header[2], decodeSize(data, offset, length));
  });
  peers.handle(Kind.Data, (peer, header, data, offset, length) => {
    channelOf(peer).arriving.get(header[1])!.append(data, offset, length);
  });
  peers.findDestination = (peer, [kind, receiveId], length) =>
    kind === Kind.Data ? (channelOf(peer)?.arriving.get(receiveId)?.destinationOf(length) ?? null) : null;
  peers.handle(Kind.Taken, (peer, header) => channelOf(peer).sends.get(header[1])!.taken());
  peers.handle(Kind.Declined, (peer, header) =>
    channelOf(peer)
      .sends.get(header[1])!
      .declined(header[2] !== 0),
  );
  peers.handle(Kind.Withdraw, (peer, header) => channelOf(peer).offers.get(header[1])?.decline());
  peers.handle(Kind.Broken, (peer, header) => {
    const error = new RankwireError('TRANSFER_FAILED', `${peer.label} could not finish sending: its buffer is gone`);
    channelOf(peer).arriving.get(header[1])!.conclude(error);
  });
  peers.handle(Kind.Credit, (peer, header) => channelOf(peer).flows[header[1]].grant(header[2]));
  peers.handle(Kind.Open, (peer, [, rank, lane, assumedCredit], data, offset, length) => {
    if (rank < 0 || rank >= MAX_RANKS || !(lane in LANES)) throw new Error('its rank or lane is not valid');
    const channel = Channel.of(peer, shared);
    const flow = channel.flows[lane];
    if (!flow.isAgreed && flow.limit !== assumedCredit) peer.send(Kind.Credit, lane, flow.limit - assumedCredit, 0);
    flow.isAgreed = true;
    const name = Buffer.from(data.subarray(offset, offset + length)).toString();
    const link = findContext(peer.namespace, name, lane).linkVia(rank, peer);
    link.inboundNumber = channel.inboundNumbers.take();
    peer.inbound[link.inboundNumber] = link;
  });
  peers.handle(Kind.Close, (peer, [, number]) => {
    if (!(peer.inbound[number] instanceof Link)) throw new Error('it closes a link that is not open');
    peer.inbound[number].inboundNumber = -1;
    peer.inbound[number] = CLOSED_LINK;
    channelOf(peer).inboundNumbers.giveBack(number);
  });
  peers.handle(Kind.Echo, (peer, [, id]) => {
    const { echoes } = channelOf(peer);
    echoes.get(id)!();
    echoes.delete(id);
  });

  peers.onClosing((peer) => {
    for (const { context } of channelOf(peer)?.links ?? []) context.shutDown();
  });
  peers.onLost((peer) => {
    if (peer.messaging === null) return;
    const { flows, sends, arriving, links } = channelOf(peer);
    for (const send of [...sends.values(), ...flows.flatMap((flow) => flow.waiting.toArray())])
      send.conclude(peer.lost);
    for (const rendezvous of arriving.values()) rendezvous.conclude(peer.lost);
    for (const { context } of links) context.reconsider();
  });
}

function checkTag(tag: number): number {
  if (tag < 0) throw new Error('its tag is negative');
  return tag;
}
