// What a program of a suite is told: the cases to run as its arguments, or none for all, and SCALE. arguments.h is the twin.
const names = process.argv.slice(2);

const isWanted = (name) => names.length === 0 || names.includes(name);
const scaled = (steps) => Math.max(Math.round(steps * (process.env.SCALE ?? 1)), 1);

module.exports = { isWanted, scaled };
