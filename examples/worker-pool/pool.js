// Keeps a number of worker processes running, and gives each task to one that is idle.
const { spawn } = require('node:child_process');
const { randomUUID } = require('node:crypto');

class Pool {
  #idle = [];
  #waiting = [];

  constructor(runtime, script, size) {
    for (let i = 0; i < size; i++) this.#keepWorker(runtime, script);
  }

  /** `timeout` counts from when a worker takes the task. If that worker dies, the task gets one more try. */
  async run(task, { timeout }, tries = 2) {
    const worker = this.#idle.pop() ?? (await new Promise((resolve) => this.#waiting.push(resolve)));
    try {
      const reply = await worker.connection.request(task, { timeout });
      this.#offer(worker);
      return reply;
    } catch (error) {
      // A worker that missed its deadline is still computing, and nothing else would stop it.
      if (error.code === 'TIMEOUT' && !error.remote) worker.child.kill('SIGKILL');
      else if (error.code !== 'PEER_LOST' || error.remote) this.#offer(worker);
      else if (tries > 1) return this.run(task, { timeout }, tries - 1);
      throw error;
    }
  }

  #offer(worker) {
    if (this.#waiting.length > 0) this.#waiting.shift()(worker);
    else this.#idle.push(worker);
  }

  /** Each place in the pool has its own listener, so it knows which process has called. */
  async #keepWorker(runtime, script) {
    const token = randomUUID();
    const listener = await runtime.listen({ port: 0, token });
    const env = { ...process.env, POOL_TOKEN: token };
    for (;;) {
      const child = spawn(process.execPath, [script, listener.port], { env, stdio: 'inherit' });
      const worker = { child, connection: await listener.accept({ timeout: 30_000 }) };
      this.#offer(worker);
      if ((await worker.connection.closed) === null) return;
      console.log(`worker ${child.pid} was lost; starting another`);
      this.#idle = this.#idle.filter((other) => other !== worker);
    }
  }
}

module.exports = { Pool };
