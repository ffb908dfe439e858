export { Configuration, type ConfigurationOptions, type ParamReport } from './configuration';
export { RankwireError, type ErrorCode } from './errors';
export { formatValue } from './formats';
export { param, PARAM_LEVELS, type Param, type ParamLevel, type ParamTable, type ParamValues } from './param';
export { formatDuration, formatSize, infinityAsText, parseDuration } from './quantities';
export { describeOrigin, type Origin, type Source } from './setting';
export {
  commandLineEnvironment,
  programSettings,
  type CommandLineParams,
  type Environment,
  type ProgramParams,
} from './sources';
export { suggest } from './suggest';
