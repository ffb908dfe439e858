// MR caches with the faults that real ones must not have. They show that the tests would notice.
const { defineComponent } = require('../../dist');

const faultyCache = (name, acquire) =>
  defineComponent({
    framework: 'mrcache',
    name,
    priority: 0,
    open: () => ({
      createCache(registrar) {
        const kept = new Map();
        return {
          acquire: (region, access) => ({ registration: acquire(registrar, kept, region, access) }),
          release() {},
          invalidate() {},
          flush: () => 0,
          close: () => kept.forEach((registration) => registrar.deregister(registration)),
        };
      },
    }),
  });

module.exports = [
  // Takes an address for an identity.
  faultyCache('byaddress', (registrar, kept, region, access) => {
    const key = `${region.address} ${region.length} ${access}`;
    if (!kept.has(key)) kept.set(key, registrar.register(region, access));
    return kept.get(key);
  }),
  // Hands out registrations that are gone.
  faultyCache('revoking', (registrar, _, region, access) => {
    const registration = registrar.register(region, access);
    registrar.deregister(registration);
    return registration;
  }),
];
