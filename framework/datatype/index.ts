export { checkDatatype, ELEMENT_SIZES, type Datatype, type ElementKind } from './datatype';
export { place, withExplicitType, type Layout, type Placement } from './placement';
export { repeat, type Gather, type Loop, type Run, type Sequence, type Shape } from './shape';
export { types } from './types';
