const { setTimeout } = require('node:timers/promises');

/** Rank 0 listens at `place`; the others call until it does. Gives the connection. */
exports.meet = async (runtime, rank, place) => {
  if (rank === 0) return (await runtime.listen(place)).accept();
  for (;;) {
    try {
      return await runtime.connect(place);
    } catch (error) {
      if (!/ENOENT|ECONNREFUSED/.test(error.message)) throw error;
      await setTimeout(10);
    }
  }
};
