export { runConformance, type ConformanceReport, type RunOptions } from './run';
export { ConformanceSuite, type ConformanceOptions, type ScenarioResult } from './suite';
export { checkMrCache, type MrCacheCheckOptions } from './mrcache';
