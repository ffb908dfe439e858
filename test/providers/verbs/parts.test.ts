import { existsSync } from 'node:fs';
import * as abi from '../../../providers/verbs/abi';
import { fitBuffers } from '../../../providers/verbs/buffer-budget';
import { bufferBytes, BufferPool, SEND_BUFFERS_PER_SLAB } from '../../../providers/verbs/buffers';
import { bestGid, whyPortsDiffer } from '../../../providers/verbs/port-address';
import { complaintsAboutAbi, NO_COMPILER } from '../../support/c';
import { describeIf } from '../../support/requires';

const NO_HEADER = !existsSync('/usr/include/infiniband/verbs.h') && 'libibverbs-dev';

describeIf(NO_COMPILER || NO_HEADER)('the verbs binding', () => {
  const complaints = (claims) => complaintsAboutAbi('<infiniband/verbs.h>', claims, (name) => `struct ${name}`);

  it('has the offsets and constants of the installed header', () => {
    expect(complaints(abi)).toBe('');
  });

  it('would be caught with a wrong offset', () => {
    expect(complaints({ ibv_mr: { lkey: abi.ibv_mr.rkey } })).toMatch(/lkey/);
  });
});

const LINK_LOCAL = 'fe80000000000000020000fffe000001';
const IPV4 = '00000000000000000000ffffc6336401';
const SELF_ASSIGNED = '00000000000000000000ffffa9fe0001';
const IPV6 = '20010db8000000000000000000000001';

describe('choosing a RoCE GID', () => {
  // Devices list each address twice, for version 1 and for version 2.
  const table = (...gids) =>
    gids.flatMap((gid, i) =>
      [false, true].map((isVersion2) => ({ index: 2 * i + Number(isVersion2), gid, isVersion2 })),
    );

  it.each([
    ['IPv4 before IPv6', table(LINK_LOCAL, IPV6, IPV4), 5],
    ['a routable address before a link-local one', table(LINK_LOCAL, SELF_ASSIGNED, IPV6), 5],
    ['version 2 of the only address', table(LINK_LOCAL), 1],
    ['the first of equals', table(IPV4, IPV4), 1],
    ['nothing from an empty table', [], undefined],
  ])('takes %s', (_, gids, index) => {
    expect(bestGid(gids)?.index).toBe(index);
  });
});

describe('reachability', () => {
  const roce = (gid) => ({ link: 'RoCE' as const, lid: 0, gid, mtu: 3 });
  const infiniband = (gid) => ({ link: 'InfiniBand' as const, lid: 7, gid, mtu: 5 });

  it.each([
    [roce(IPV4), roce(SELF_ASSIGNED), null],
    [infiniband(LINK_LOCAL), infiniband(LINK_LOCAL.replace(/1$/, '2')), null],
    [roce(IPV4), roce(IPV6), expect.stringMatching(/transport_verbs_gid_index/)],
    [roce(LINK_LOCAL), infiniband(LINK_LOCAL), expect.stringMatching(/InfiniBand/)],
    [infiniband(LINK_LOCAL), infiniband(IPV6), expect.stringMatching(/different subnets/)],
  ])('is judged alike from both ends (%#)', (a, b, verdict) => {
    expect([whyPortsDiffer(a, b), whyPortsDiffer(b, a)]).toEqual([verdict, verdict]);
  });
});

describe('fitting buffers to a memlock limit', () => {
  const wanted = { receives: 128, maxFragment: 16384 };

  it('changes nothing that fits', () => {
    expect(fitBuffers(wanted, 4 << 20)).toEqual(wanted);
  });

  it.each([1 << 20, 128 << 10, 32 << 10])('stays within %d bytes', (budget) => {
    const { receives, maxFragment } = fitBuffers(wanted, budget);
    expect((receives + SEND_BUFFERS_PER_SLAB) * bufferBytes(maxFragment)).toBeLessThanOrEqual(budget);
  });

  it('stops at what a transport needs', () => {
    expect(fitBuffers(wanted, 0)).toEqual({ receives: 16, maxFragment: 512 });
  });
});

it('tries again to lock more buffers after a refusal, under fake timers too', () => {
  const register = jest.fn(() => ({ lkey: 1 }));
  const pool = new BufferPool({ register }, 1024, 1);
  pool.take();
  register.mockImplementationOnce(() => {
    throw new Error('no more memory can be locked');
  });
  jest.useFakeTimers();
  try {
    expect(pool.take()).toBeUndefined();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 110);
    expect(pool.take()).toMatchObject({ lkey: 1 });
  } finally {
    jest.useRealTimers();
  }
});
