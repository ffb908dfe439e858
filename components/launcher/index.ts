export { launch, type LaunchResult, type RankResult } from './launch';
export type { LaunchOptions } from './options';
