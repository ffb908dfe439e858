import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

/** Imports both entry points after `disguise` has run, and gives the error of `init()`. */
function initError(disguise: string) {
  const script = `
    process.dlopen = () => { throw new Error('no binary'); };
    ${disguise};
    require('rankwire/conformance');
    require('rankwire').init().catch(({ code, message }) => console.log(JSON.stringify({ code, message })));`;
  return JSON.parse(
    execFileSync(process.execPath, ['-e', script], { cwd: join(__dirname, '../../..'), encoding: 'utf8' }),
  );
}

describe('where rankwire cannot run, importing works and init() says what is missing', () => {
  it.each([
    ['another system', `Object.defineProperty(process, 'platform', { value: 'darwin' })`, /needs Linux.*darwin/],
    ['32 bits', `Object.defineProperty(process, 'arch', { value: 'arm' })`, /64-bit/],
    ['an old Node.js', `Object.defineProperty(process.versions, 'node', { value: '18.20.0' })`, /Node.js 20.*18\.20/],
    ['no binary for koffi', '', /koffi's native module.*install @koromix\/koffi-linux/s],
  ])('%s', (_, disguise, message) => {
    expect(initError(disguise)).toEqual({ code: 'UNAVAILABLE', message: expect.stringMatching(message) });
  });
});
