import { spawnSync } from 'node:child_process';
import { API_VERSION, FI, LAYOUT, SIZE_OF, STRUCT_ROOM } from '../../../providers/ofi/abi';
import { NO_LIBFABRIC_HEADERS } from '../../support/libfabric';
import { describeIf } from '../../support/requires';

const HEADERS = ['fabric', 'fi_atomic', 'fi_cm', 'fi_domain', 'fi_endpoint', 'fi_errno', 'fi_rma'];

/** The compiler's complaints about the claims. */
function objectionsTo(claims: string[]): string {
  const input = [
    ...HEADERS.map((header) => `#include <rdma/${header}.h>`),
    ...claims.map((claim) => `_Static_assert(${claim}, "${claim}");`),
  ].join('\n');
  return spawnSync('cc', ['-fsyntax-only', '-xc', '-'], { input, encoding: 'utf8' }).stderr;
}

describeIf(NO_LIBFABRIC_HEADERS)("libfabric's headers", () => {
  it('agree with every offset, size and constant', () => {
    expect(
      objectionsTo([
        ...Object.entries(LAYOUT).flatMap(([struct, members]) => [
          `sizeof(struct ${struct}) <= ${STRUCT_ROOM}`,
          ...Object.entries(members).map(([member, offset]) => `offsetof(struct ${struct}, ${member}) == ${offset}`),
        ]),
        ...Object.entries(SIZE_OF).map(([struct, size]) => `sizeof(struct ${struct}) == ${size}`),
        ...Object.entries(FI).map(([name, value]) => `FI_${name} == ${value}`),
        `FI_VERSION(1, 18) == ${API_VERSION}`,
      ]),
    ).toBe('');
  });

  it('object to a wrong one', () => expect(objectionsTo(['offsetof(struct fi_info, caps) == 0'])).toMatch(/failed/));
});
