import { WorkMeter } from '../../../providers/ofi/work-meter';

/** Which of these polls, by their durations in µs, count as work. */
function workAmong(durations: number[]): number[] {
  let now = 0;
  const meter = new WorkMeter(() => now);
  return durations.filter((duration) => {
    meter.start();
    now += duration / 1000;
    return meter.hasWorked();
  });
}

describe("ofi's work meter", () => {
  it('takes a poll that was long enough to copy data for work, and no other', () => {
    expect(workAmong([0.5, 0.4, 5, 20, 0.5, 300])).toEqual([20, 300]);
  });

  it('lets a wait come to rest where every system call is slow', () => {
    expect(workAmong([40, 30, 60, 100, 900, 40])).toEqual([900]);
  });
});
