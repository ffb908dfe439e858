/**
 * Whether Linux's own calls are used, by koffi. Otherwise rankwire takes the portable way, on Node's modules alone.
 * Bun cannot watch a foreign descriptor. The choice is the whole process's, so it is no parameter.
 */
export const IS_NATIVE =
  process.platform === 'linux' &&
  !['arm', 'ia32'].includes(process.arch) &&
  process.versions.bun === undefined &&
  process.env.RANKWIRE_PORTABLE !== '1';
