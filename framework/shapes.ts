/**
 * V8 assumes that a field which has never changed never will, and throws away all the code that reads it when it does:
 * tens of milliseconds, at a program's first full ring or late peer. This changes each number, flag and empty field of
 * `object` and changes it back, so that nothing is assumed of them. `wideFields` are readied for any value, whatever they hold.
 */
export function loosen<T extends object>(object: T, ...wideFields: (keyof T)[]): void {
  for (const key of Object.keys(object) as (keyof T)[]) {
    const value: unknown = object[key];
    if (wideFields.includes(key)) object[key] = {} as never;
    else if (typeof value === 'number') object[key] = (value === 0 ? 1 : 0) as never;
    else if (typeof value !== 'object' || value === null) object[key] = {} as never;
    object[key] = value as never;
  }
}
