import { PointToPoint } from './point-to-point';

/** A group of ranks, and everything that they can do together. */
export class Communicator extends PointToPoint {}
