const { buildDouble } = require('./c');

/** What puts a job on the ugni emulator: its library, and credentials as Cray's launchers give them. */
const onUgniEmulator = (params = {}, env = {}) => ({
  params: { transport: 'ugni,self', transport_ugni_library: buildDouble('ugni'), ...params },
  env: { PMI_GNI_PTAG: '201:202', PMI_GNI_COOKIE: '4286513152:4286578688', ...env },
});

module.exports = { onUgniEmulator };
