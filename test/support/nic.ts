import { join } from 'node:path';

/** The model of an RDMA NIC, for `component_packages`. */
export const NIC = join(__dirname, '../doubles/nic/index.js');

export const nicParams = (nic: Record<string, unknown> = {}, others = {}) => ({
  component_packages: NIC,
  transport: 'nic,self',
  ...Object.fromEntries(Object.entries(nic).map(([name, value]) => [`transport_nic_${name}`, value])),
  ...others,
});
