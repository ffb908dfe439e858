import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

/** Two runtimes of one process must wake each other, turn the event loop, and close. */
async function trade(rankwire) {
  const [server, client] = [await rankwire.init({ job: false }), await rankwire.init({ job: false })];
  const listener = await server.listen({ port: 0 });
  const [near, far] = await Promise.all([listener.accept(), client.connect({ port: listener.port })]);
  return {
    async exchange() {
      let bytes = 0;
      for (const size of [8, 1 << 20, ...Array(3000).fill(8)]) {
        const received = near.recvMessage({ timeout: 60_000 });
        await far.send(new Uint8Array(size), { to: 0 });
        bytes += (await received).data.length;
      }
      await Promise.all([near.barrier(), far.barrier()]);
      return bytes;
    },
    close: () => Promise.all([client.close(), server.close()]),
  };
}

const BYTES = (1 << 20) + 8 * 3001;
const FAKES = {
  'node:test': `{ const { timers } = require('node:test').mock; timers.enable(); restore = () => timers.reset(); }`,
  sinon: `restore = require('@sinonjs/fake-timers').install({ toNotFake: ['nextTick'] }).uninstall;`,
};

describe.each(Object.entries(FAKES))("under %s's fake timers", (_, fake) => {
  it.each(['before', 'after'])('messages flow, and go on flowing, if they come %s rankwire is loaded', (when) => {
    const program = `(async () => {
      let restore;
      ${when === 'before' ? fake : ''}
      const pair = await (${trade})(require('./dist'));
      ${when === 'after' ? fake : ''}
      const faked = await pair.exchange();
      restore();
      const real = await pair.exchange();
      ${fake}
      await pair.close();
      restore();
      console.log(faked, real);
    })()`;
    const options = { cwd: join(__dirname, '../../..'), encoding: 'utf8', timeout: 30_000 };
    expect(execFileSync(process.execPath, ['--no-warnings', '-e', program], options)).toBe(`${BYTES} ${BYTES}\n`);
  });
});

it("messages flow under jest's fake timers, and a timeout follows them", async () => {
  jest.useFakeTimers();
  try {
    const rankwire = require('../../../dist');
    const pair = await trade(rankwire);
    expect(await pair.exchange()).toBe(BYTES);
    await pair.close();
    const runtime = await rankwire.init({ job: false });
    const received = runtime.world.recvMessage({ timeout: 60_000 });
    jest.advanceTimersByTime(60_000);
    await expect(received).rejects.toMatchObject({ code: 'TIMEOUT' });
    await runtime.close();
  } finally {
    jest.useRealTimers();
  }
});
