import { TCP_TRANSPORT } from '../support/examples';
import { runJob } from '../support/job';

it('listens on loopback, hangs up on a stranger and on an overlong frame, and carries on', async () => {
  const params = { component_packages: TCP_TRANSPORT, transport: 'tcp,self' };
  const { results } = await runJob({ params }, async ({ runtime, world, require }) => {
    const { address } = runtime.registry.catalogueOf({ name: 'transport' }).find('tcp').module;
    for (const fillByte of [0, 0xff]) {
      const socket = require('node:net').connect(address.port, address.host);
      socket.write(Buffer.alloc(20, fillByte));
      await require('node:events').once(socket, 'close');
    }
    await world.barrier();
    return address.host;
  });
  expect(results).toEqual(['127.0.0.1', '127.0.0.1']);
});
