const { closeSync, openSync, readdirSync, readlinkSync } = require('node:fs');

/** Opens descriptors until only `left` can be had. Returns what closes them. */
function hoardDescriptors(left = 0) {
  const hoard = [];
  try {
    for (;;) hoard.push(openSync('/dev/null'));
  } catch (error) {
    if (error.code !== 'EMFILE') throw error;
  }
  for (const fd of hoard.splice(0, left)) closeSync(fd);
  return () => hoard.splice(0).forEach((fd) => closeSync(fd));
}

/** What this process's descriptors refer to, in order and without inode numbers. */
function listDescriptors() {
  return readdirSync('/proc/self/fd')
    .flatMap((fd) => {
      try {
        return readlinkSync(`/proc/self/fd/${fd}`).replace(/\[\d+]/, '');
      } catch {
        // The listing's own descriptor has gone.
        return [];
      }
    })
    .sort();
}

module.exports = { hoardDescriptors, listDescriptors };
