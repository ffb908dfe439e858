import { inspect, type InspectOptions } from 'node:util';

/**
 * Limits what `console.log` shows of a class's objects. The rest is internal, runs to pages, and holds secrets.
 * `title` is spelt out because the build may rename a class.
 */
export function showOnly<T extends object>({ prototype }: { prototype: T }, title: string, members: (keyof T)[]): void {
  Object.defineProperty(prototype, inspect.custom, {
    value(this: T, _depth: number, options: InspectOptions) {
      return `${title} ${inspect(Object.fromEntries(members.map((member) => [member, this[member]])), options)}`;
    },
  });
}
