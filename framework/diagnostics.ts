import { channel } from 'node:diagnostics_channel';

/** Subscribers are the program's code, so nothing is published from inside progress. */
export const CHANNELS = {
  connectionOpen: channel('rankwire:connection:open'),
  connectionClose: channel('rankwire:connection:close'),
  error: channel('rankwire:error'),
};

/** For an error on its way to the program. Gives it back. */
export function published<E>(error: E): E {
  CHANNELS.error.publish({ error });
  return error;
}
