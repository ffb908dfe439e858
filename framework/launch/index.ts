export { launch, type LaunchOptions, type LaunchResult, type RankResult } from './launch';
