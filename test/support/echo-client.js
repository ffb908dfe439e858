// Connects to the port that it is given, and sends one message back. Runs as a process or as a worker thread.
const { init } = require('../../dist');

(async () => {
  const runtime = await init();
  const connection = await runtime.connect({ port: Number(process.argv[2]) });
  connection.sendSync(connection.recvMessageSync().data, { to: 0 });
  await runtime.close();
  if (require('node:cluster').isWorker) process.disconnect();
})();
