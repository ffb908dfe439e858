// Stands in for release 0.1.0 where it meets another release: its first words, and what it reads of the answer.
const { readSync, writeSync } = require('node:fs');

/** Either side's first line on a connection. The other's must have the same two fields. */
const HELLO = '{"rankwire":1,"nonce":"5f1c0a9e3b7d42c8a6e0f4d2b8197c35"}\n';

/** What its `rankwire run` gives a rank, beside RANKWIRE_RANK. Descriptor 3 is a socket that speaks PMI-1. */
const LAUNCHER_VARIABLES = { RANKWIRE_JOB: '0a1b2c3d', RANKWIRE_FD: '3', RANKWIRE_SIZE: '1' };

/** How its rank fails under a `rankwire run` that gives it no such descriptor. */
const errorOfRank = ({ RANKWIRE_FD = '' }) =>
  `bootstrap local failed: the launcher's RANKWIRE_FD is "${RANKWIRE_FD}", not a number from 0 to 2147483647`;

const CARD = { wireVersion: 1, settings: {}, offers: [], refusals: [] };

/** One of two ranks under mpiexec, up to its check of the other's version. Gives the version that it finds. */
function meetByPmi() {
  const [fd, rank] = [Number(process.env.PMI_FD), Number(process.env.PMI_RANK)];
  const ask = (request, field = 'cmd') => {
    const reply = Buffer.alloc(4096);
    writeSync(fd, `${request}\n`);
    return new RegExp(`\\b${field}=(\\S*)`).exec(reply.toString('latin1', 0, readSync(fd, reply)))[1];
  };
  ask('cmd=init pmi_version=1 pmi_subversion=1');
  const store = `kvsname=${ask('cmd=get_my_kvsname', 'kvsname')}`;
  ask(`cmd=put ${store} key=rw-${rank}-card-0 value=.${Buffer.from(JSON.stringify(CARD)).toString('base64url')}`);
  ask('cmd=barrier_in');
  let encoded = '';
  for (let index = 0, piece = '+'; piece.startsWith('+'); index++) {
    piece = ask(`cmd=get ${store} key=rw-${1 - rank}-card-${index}`, 'value');
    encoded += piece.slice(1);
  }
  ask('cmd=finalize');
  return JSON.parse(Buffer.from(encoded, 'base64url')).wireVersion;
}

module.exports = { HELLO, LAUNCHER_VARIABLES, errorOfRank, meetByPmi };
