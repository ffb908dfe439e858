// Looks into the stand-in CUDA driver, and drives it as another library in the process would.
const koffi = require('koffi');

const COUNTS = [
  ...['copies', 'pageableCopies', 'copiedBytes', 'hostBytes', 'waits', 'queries', 'allocations', 'pinnedBytes'],
  ...['handles', 'launches', 'ipcOpens', 'ipcMappings', 'blocked'],
];

function standInAt(path) {
  const library = koffi.load(path);
  const address = library.func('void *stand_in_counts()')();

  function counts() {
    const values = koffi.decode(address, 'long', COUNTS.length);
    return Object.fromEntries(COUNTS.map((name, i) => [name, Number(values[i])]));
  }

  const since = (before) => Object.fromEntries(Object.entries(counts()).map(([name, n]) => [name, n - before[name]]));

  /** What an action adds to the counts; a promise of that if the action gives one. */
  function costOf(action) {
    const before = counts();
    const result = action();
    return result instanceof Promise ? result.then(() => since(before)) : since(before);
  }

  /** Keeps a stream busy, as a long kernel would. 0 is the legacy default stream. Needs a current context. */
  const occupy = library.func('int stand_in_occupy(uintptr_t, double)');

  return { library, counts, costOf, occupy };
}

/** For a rank of a job: the same, with the first device's context current, and helpers for its buffers. */
function standInOf(runtime) {
  const { Driver } = require('../../dist/components/accelerator/cuda/driver');
  const path = runtime.registry.configuration.report().find(({ name }) => name === 'accelerator_cuda_library').value;
  const driver = new Driver(path);
  driver.call('cuInit', 0);
  driver.call('cuCtxPushCurrent', driver.get('cuDevicePrimaryCtxRetain', 0));

  function upload(data, options) {
    const buffer = runtime.allocDevice(data.byteLength, options);
    runtime.typerep.copy(data, buffer);
    return buffer;
  }

  function download(buffer) {
    const data = Buffer.alloc(buffer.byteLength);
    runtime.typerep.copy(buffer, data);
    return data;
  }

  const pattern = (length, seed) =>
    Buffer.alloc(length, Buffer.from(Array.from({ length: 251 }, (_, i) => i * 7 + seed)));
  return { ...standInAt(path), driver, upload, download, pattern };
}

module.exports = { standInAt, standInOf };
