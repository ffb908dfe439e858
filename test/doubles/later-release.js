// With `node --require`, makes the rankwire of this process seem to be of wire version 99, and the others seem so to it.
const { WIRE_VERSION } = require('../../dist/framework/peers/wire-version');

const { parse, stringify } = JSON;
const disguise = (text) =>
  text?.replace(new RegExp(`("(?:wireVersion|rankwire)":)${WIRE_VERSION}\\b`), (_, key) => key + 99);

JSON.stringify = (...args) => disguise(stringify(...args));
JSON.parse = (text, ...rest) => parse(disguise(String(text)), ...rest);
