const { deserialize, serialize } = require('node:v8');
const { RankwireError } = require('rankwire');

/** No protocol has a negative kind. The second word marks a packet's last fragment. */
const PACKET = -1;
const FRAGMENT = 16 * 1024;

/** The NIC's endpoint for one peer. It reads memory only after the posting call, and completes out of order. */
class Port {
  wire = null;
  #nic;
  #peer;
  #open = new Map();
  #posted = [];
  #completions = [];
  #outgoing = [];
  #incoming = [];
  #lastId = 0;
  #onAtomic;

  constructor(nic, peer, onAtomic) {
    this.#nic = nic;
    this.#peer = peer;
    this.#onAtomic = onAtomic;
    this.tap = {
      address: peer.address.wire,
      label: peer.label,
      greeting: peer.greeting,
      deliver: (header, data, offset, length) => this.#deliver(header, data, offset, length),
      lose: (reason) => peer.lose(reason),
    };
  }

  get isBusy() {
    return this.#posted.length + this.#completions.length > 0;
  }

  send(header, data, offset, length) {
    return this.wire.send(header, data, offset, length);
  }

  isFlushed() {
    return this.#outgoing.length === 0;
  }

  attach(key, address, length) {
    this.#nic.counters.counter('attachments').value++;
    return { key: Buffer.from(key).toString(), address, length, attached: true };
  }

  detach(remote) {
    this.#nic.check(remote.attached, 'a range was detached twice');
    remote.attached = false;
    this.#nic.counters.counter('attachments').value--;
  }

  put(transfer) {
    return this.#post('put', transfer, this.#nic.localSide('put', transfer), { length: transfer.length });
  }

  get(transfer) {
    return this.#post('get', transfer, this.#nic.localSide('get', transfer), { length: transfer.length });
  }

  atomic(request) {
    const { operation, width, operand, expected, remote, remoteOffset } = request;
    this.#nic.check((remote.address + remoteOffset) % width === 0, 'an atomic is misaligned');
    const fits = [operand, expected].every((value) => value === BigInt.asUintN(8 * width, value));
    this.#nic.check(fits && this.#nic.params.capabilities.includes(`atomic${8 * width}`), 'an atomic is malformed');
    return this.#post('atomic', request, null, { operation, length: width, operand, expected });
  }

  transmit(packet) {
    const bytes = serialize(packet);
    for (let at = 0; at < bytes.length; at += FRAGMENT) {
      const header = Int32Array.of(PACKET, at + FRAGMENT >= bytes.length, 0, 0);
      this.#outgoing.push([header, bytes, at, Math.min(FRAGMENT, bytes.length - at)]);
    }
  }

  progress() {
    const events = this.#posted.length + this.#completions.length;
    for (const { packet, local } of this.#posted.splice(0).reverse()) {
      this.transmit({ ...packet, bytes: packet.kind === 'put' ? local.read() : null });
    }
    for (const { id, denied, bytes, previous } of this.#completions.splice(0)) {
      const { request, local } = this.#open.get(id);
      if (bytes) local.write(bytes);
      if (previous !== undefined) request.previous = previous;
      this.#complete(id, denied ? new RankwireError('ACCESS_DENIED', 'nic: the remote key was refused') : null);
    }
    return events + this.flush();
  }

  flush() {
    const before = this.#outgoing.length;
    while (this.#outgoing.length > 0 && this.wire.send(...this.#outgoing[0])) this.#outgoing.shift();
    return before - this.#outgoing.length;
  }

  close() {
    this.wire.close();
    [this.#posted, this.#completions, this.#outgoing] = [[], [], []];
    for (const id of this.#open.keys()) this.#complete(id, new RankwireError('TRANSFER_FAILED', 'nic: flushed'));
    this.isClosed = true;
  }

  #post(kind, request, local, fields) {
    const { remote, remoteOffset, registration } = request;
    this.#nic.check(
      this.#nic.params.capabilities.some((each) => each.startsWith(kind)),
      `the NIC has no ${kind}`,
    );
    this.#nic.check(remote.attached && !this.isClosed, `a ${kind} was posted to a detached range or a closed port`);
    if (this.#open.size >= this.#nic.params.queueDepth) return false;
    if (registration) registration.users++;
    const id = ++this.#lastId;
    this.#open.set(id, { request, local });
    this.#posted.push({
      local,
      packet: { kind, id, key: remote.key, address: remote.address + remoteOffset, ...fields },
    });
    this.#nic.counters.counter(`posted_${kind}s`).value++;
    return true;
  }

  #complete(id, error) {
    const { request } = this.#open.get(id);
    this.#open.delete(id);
    if (request.registration) request.registration.users--;
    request.complete(error);
  }

  #deliver(header, data, offset, length) {
    if (header[0] !== PACKET) return this.#peer.deliver(header, data, offset, length);
    this.#incoming.push(data.slice(offset, offset + length));
    if (!header[1]) return;
    const packet = deserialize(Buffer.concat(this.#incoming.splice(0)));
    if (packet.kind === 'done') return void this.#completions.push(packet);
    const pages = this.#nic.remoteSide(packet);
    const answer = (fields) => this.transmit({ kind: 'done', id: packet.id, ...fields });
    if (pages === null) answer({ denied: true });
    else if (packet.kind === 'atomic') this.#onAtomic({ ...packet, pages, answer });
    else if (packet.kind === 'get') answer({ bytes: pages.read() });
    else {
      pages.write(packet.bytes);
      answer({});
    }
  }
}

module.exports = { Port };
