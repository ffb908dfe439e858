const { execFileSync } = require('node:child_process');

/** A self-signed certificate for an IP address, which is its own authority. */
function createCertificate(subject, address = '127.0.0.1') {
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout - -out -'.split(' ');
  const pem = execFileSync('openssl', [...args, '-subj', `/CN=${subject}`, '-addext', `subjectAltName=IP:${address}`], {
    encoding: 'utf8',
    stdio: 'pipe',
  });
  const split = pem.indexOf('-----BEGIN CERTIFICATE');
  return { key: pem.slice(0, split), cert: pem.slice(split) };
}

module.exports = { createCertificate };
