// What runs in the one boot of the Soft-RoCE guest. Starting a job there takes seconds, so checks share jobs.
const { checksMatching, FAULTY_CACHES } = require('../support/rdma-checks');

const CACHING = [/at the threshold/, /shortest get/, /repeated large/, /new bytes/];
/** The scenarios that register memory and need no job of their own. */
const REGISTERING =
  '^(mrcache|delivery: (sizes|buffers survive|both ranks)|windows: (put and get|atomics)|registration: a (put|get) registers)';
/** These take many seconds here, mostly to start a job of their own, and try little of a transport that the rest do not. */
const COSTLY = [
  ...['device', 'flow control', 'runtime.alloc', 'flush and fence', 'aborted put', 'four ranks', 'has lowered'],
  ...['old addresses', 'dead member', 'first contact', 'connecting to it', 'what had arrived', 'blocked on it'],
  ...['what is pending', 'close delivers', 'which dies', 'waiting for credit', 'past the limit', 'communicators:'],
  ...['only the root knows', 'concurrent senders', 'leaves a collective', 'dead server', 'every protocol and layout'],
];
const WITHOUT_PRIVILEGE = ['setpriv', '--bounding-set=-ipc_lock,-sys_resource', '--inh-caps=-all'];

const verbs = (params) => ({ params: { transport: 'verbs,self', ...params } });
// The default makes a completion queue larger than Soft-RoCE allows.
const ofi = {
  params: { transport: 'ofi,self', transport_ofi_provider: 'verbs;ofi_rxm' },
  env: { FI_UNIVERSE_SIZE: '16' },
};

const job = (options, ...patterns) => ({ job: { ...options, checks: checksMatching(...patterns), timeout: 240_000 } });
const suite = (transport, options, filter) => ({
  suite: { transport, ...options, filter, quick: true, timeScale: 3, timeout: 60_000 },
});

module.exports = {
  'verbs registers only what it must, with tree': job(
    verbs({ mrcache: 'tree', transport_verbs_max_inline: 4096 }),
    ...CACHING,
    /inline size/,
    /spawn/,
    /outgrow/,
    /cannot open/,
  ),
  'a stale key really sends old bytes here': job(
    verbs({ component_packages: FAULTY_CACHES, mrcache: 'byaddress' }),
    /old bytes/,
  ),
  'verbs reports a failed queue pair as a lost peer': job(
    verbs({ component_packages: FAULTY_CACHES, mrcache: 'revoking' }),
    /device error/,
  ),
  'verbs outlasts a stopped receiver, and does atomics': job(
    { size: 4, ...verbs({ transport_verbs_receive_buffers: 4, transport_verbs_send_queue_depth: 8 }) },
    /receive queue runs out/,
    /atomics/,
  ),
  'verbs copes with a small memlock limit': job(
    { ...verbs(), wrapper: ['prlimit', `--memlock=${256 << 10}`, ...WITHOUT_PRIVILEGE] },
    /cannot be registered/,
    /no memory to lock/,
  ),
  'ofi over verbs;ofi_rxm registers only what it must': job(ofi, ...CACHING, /spawn/),
  'verbs conforms with array': suite('verbs', verbs({ mrcache: 'array' }), REGISTERING),
  'verbs conforms with none': suite('verbs', verbs({ mrcache: 'none' }), REGISTERING),
  'ofi over verbs;ofi_rxm conforms': suite('ofi', ofi, REGISTERING),
  'verbs conforms with tree': suite('verbs', verbs({ mrcache: 'tree' }), `^(?!.*(${COSTLY.join('|')}))`),
};
