import { RankwireError } from '../../framework/errors';

/** What the launcher grants a job. Only domains with the same tag and cookie reach each other. */
export interface Credentials {
  readonly ptag: number;
  readonly cookie: number;
  readonly device: number;
}

export function readCredentials(env: NodeJS.ProcessEnv): Credentials {
  const first = (name: string, max: number, fallback?: string) => {
    const list = env[name] ?? fallback;
    const [item] = list?.split(':') ?? [''];
    if (/^\d+$/.test(item) && Number(item) <= max) return Number(item);
    const problem = list === undefined ? 'is not set' : `does not start with a number up to ${max}`;
    throw new RankwireError('UNAVAILABLE', `${name} ${problem}; start the job with aprun or srun, which set it`);
  };
  return {
    ptag: first('PMI_GNI_PTAG', 0xff),
    cookie: first('PMI_GNI_COOKIE', 0xffffffff),
    device: first('PMI_GNI_DEV_ID', 0xffffffff, '0'),
  };
}
