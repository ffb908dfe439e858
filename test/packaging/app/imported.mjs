import { init } from 'rankwire';
import job from './job.js';

await job({ init });
