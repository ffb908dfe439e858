export {
  LIFELINE_PARAMS,
  Lifelines,
  MAX_LIFELINE_MESSAGE,
  type Lifeline,
  type LifelineAddress,
  type LifelineListener,
} from './framework/lifeline';
export { launch, type LaunchOptions, type LaunchResult, type RankResult } from './framework/launch';
