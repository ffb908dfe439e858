export { checkDatatype, ELEMENT_SIZES, type Datatype, type ElementKind } from './datatype';
export { place, withExplicitType, type Layout, type Placement } from './placement';
export type { Gather, Loop, Sequence, Shape } from './shape';
export { types } from './types';
