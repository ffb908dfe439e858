import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

/** Imports both entry points after `disguise` has run, and gives the outcome of `init()`. */
function outcomeOfInit(disguise: string) {
  const script = `
    process.dlopen = () => { throw new Error('no binary'); };
    ${disguise};
    require('rankwire/conformance');
    require('rankwire').init()
      .then((runtime) => runtime.world.allreduceSync(runtime.alloc(8).length, { op: 'sum' }), ({ code, message }) => ({ code, message }))
      .then((outcome) => console.log(JSON.stringify(outcome)));`;
  return JSON.parse(
    execFileSync(process.execPath, ['-e', script], { cwd: join(__dirname, '../../..'), encoding: 'utf8' }),
  );
}

describe('where rankwire cannot run, importing works and init() says what is missing', () => {
  it.each([
    ['an old Node.js', `Object.defineProperty(process.versions, 'node', { value: '18.20.0' })`, /Node.js 20.*18\.20/],
    ['no binary for koffi', '', /koffi's native module.*install @koromix\/koffi-linux/s],
  ])('%s', (_, disguise, message) => {
    expect(outcomeOfInit(disguise)).toEqual({ code: 'UNAVAILABLE', message: expect.stringMatching(message) });
  });
});

it.each([
  ['another system', `Object.defineProperty(process, 'platform', { value: 'darwin' })`],
  ['32 bits', `Object.defineProperty(process, 'arch', { value: 'arm' })`],
])('on %s, a world of one works with no native module', (_, disguise) => {
  expect(outcomeOfInit(disguise)).toBe(8);
});
