export { launch, type LaunchResult, type RankResult } from './launch';
export { takesNodeOptions } from './node-options';
export type { LaunchOptions, Program } from './options';
