import { RankwireError } from '../../../framework/errors';

/** The rank and the job's size, from the variables in which a launcher gives them. */
export function placeFrom(rankVariable: string, sizeVariable: string): { rank: number; size: number } {
  const size = integerFrom(sizeVariable, 1, 2 ** 31);
  return { rank: integerFrom(rankVariable, 0, size), size };
}

function integerFrom(variable: string, min: number, limit: number): number {
  const text = process.env[variable] ?? '';
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) < limit) return Number(text);
  throw new RankwireError(
    'UNREACHABLE',
    `the launcher's ${variable} is "${text}", not a number from ${min} to ${limit - 1}; ` +
      'see that nothing between the launcher and node changes it',
  );
}
