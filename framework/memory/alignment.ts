/** How far `address` lies past the last multiple of `alignment`. Addresses outgrow the bitwise operators' 32 bits. */
export function pastAlignment(address: number, alignment: number): number {
  return alignment === 1 ? 0 : address % alignment;
}

/** How far it is from `address` to the next multiple of `alignment`, or 0 if it is one. */
export function toAlignment(address: number, alignment: number): number {
  const past = pastAlignment(address, alignment);
  return past === 0 ? 0 : alignment - past;
}
