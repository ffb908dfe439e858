import type { CollectiveKind, Operands } from '../../../framework/contracts/collectives';
import type { Messaging } from '../../../framework/contracts/messaging';
import type { Group } from '../../../framework/contracts/peers';
import type { Operation } from '../../../framework/contracts/progress';
import type { Counter } from '../../../framework/counters';
import type { Memory } from '../../../framework/memory/memory';
import type { Progress } from '../../../framework/progress/progress';
import type { DeviceWorkspace } from './device-workspace';
import type { OpenComponent } from './planner';
import type { Reducers } from './reducers';
import type { Watch } from './watch';
import type { SpareBuffer } from './workspace';

/** What the groups of one runtime share. */
export interface Resources {
  readonly memory: Memory;
  readonly progress: Progress;
  readonly messaging: Messaging;
  readonly reducers: Reducers;
  readonly watch: Watch;
  readonly spare: SpareBuffer;
  /** Where a short message lies on its way into part of an array, or into a reduction. */
  readonly inbox: Uint8Array;
  readonly messagesSent: Counter;
  readonly bytesSent: Counter;
  openDeviceWorkspace(): DeviceWorkspace;
  /** Highest priority first. They are opened at the first collective. */
  components(): readonly OpenComponent[];
  of(group: Group): { start(kind: CollectiveKind, operands: Operands, parent: number): Operation };
}
