import { join } from 'node:path';

/** The model of an RDMA card, for `component_packages`. */
export const CARD = join(__dirname, '../doubles/card/index.js');

export const cardParams = (card: Record<string, unknown> = {}, others = {}) => ({
  component_packages: CARD,
  transport: 'card,self',
  ...Object.fromEntries(Object.entries(card).map(([name, value]) => [`transport_card_${name}`, value])),
  ...others,
});
