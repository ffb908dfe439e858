import { param } from '../../config';
import { COLLECTIVES } from '../../framework/contracts/collectives';
import { defineService } from '../../framework/contracts/component';
import { ONESIDED, type OneSided } from '../../framework/contracts/onesided';
import type { Peer } from '../../framework/contracts/peers';
import { RMA } from '../../framework/contracts/rma';
import { TYPEREP } from '../../framework/contracts/typerep';
import { MEMORY } from '../../framework/memory/memory';
import { Views } from '../../framework/memory/views';
import { PEERS } from '../../framework/peers/peer-table';
import { PROGRESS } from '../../framework/progress/progress';
import { Accumulators } from './accumulator';
import { LongCopies } from './copy';
import { createWindow } from './creation';
import { PartTable } from './local-part';
import { Requester } from './requester';
import { Responder } from './responder';
import type { Shared } from './shared';
import { Kind, MAX_BODY_BYTES } from './wire';

export const onesidedService = defineService({
  token: ONESIDED,
  params: {
    cardAtomics: param.boolean({
      default: true,
      level: 'tuner',
      help: "Let a window use the NIC's atomics when all of its members can. Otherwise each owner's CPU applies them.",
    }),
  },
  needs: { memory: MEMORY, progress: PROGRESS, typerep: TYPEREP, rma: RMA, collectives: COLLECTIVES, peers: PEERS },
  create({ params, counters, memory, progress, typerep, rma, collectives, peers }): OneSided {
    const requests = new Uint8Array(MAX_BODY_BYTES);
    const replies = new Uint8Array(MAX_BODY_BYTES);
    const links = new Map<Peer, { requester: Requester; responder: Responder }>();
    const linkTo = (peer: Peer) => {
      let link = links.get(peer);
      if (!link) {
        link = { requester: new Requester(peer, requests), responder: new Responder(shared, peer, replies) };
        if (!peer.lost) links.set(peer, link);
      }
      return link;
    };
    const shared: Shared = {
      memory,
      progress,
      typerep,
      rma,
      collectives,
      counters,
      nicAtomics: params.cardAtomics,
      parts: new PartTable(),
      accumulators: new Accumulators(collectives),
      views: new Views(),
      longCopies: new LongCopies(progress),
      lossListeners: new Set(),
      requesterOf: (peer) => linkTo(peer).requester,
    };

    for (const kind of [Kind.put, Kind.get, Kind.accumulate, Kind.atomic, Kind.relay]) {
      peers.handle(kind, (peer, header, data, offset, length) =>
        linkTo(peer).responder.onRequest(header, data, offset, length),
      );
    }
    peers.handle(Kind.reply, (peer, header, data, offset, length) =>
      linkTo(peer).requester.onReply(header[1], header[2], data, offset, length),
    );
    peers.onLost((peer) => {
      links.get(peer)?.requester.close(peer.lost!);
      links.delete(peer);
      for (const listener of shared.lossListeners) listener(peer);
    });
    return { create: (group, source) => createWindow(shared, group, source) };
  },
});
