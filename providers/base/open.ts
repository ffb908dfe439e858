import { Cleanup } from '../../framework/platform';
import { trackNewDescriptors } from './inheritance';
import { blameShortage } from './shortage';

/** Opens a module on a native library. No child inherits its descriptors, and a failure at a limit names the limit. */
export function openOnLibrary<T>(open: (cleanup: Cleanup, hideNewDescriptors: () => void) => T): T {
  const hideNewDescriptors = trackNewDescriptors();
  return Cleanup.guard((cleanup) => {
    try {
      return open(cleanup, hideNewDescriptors);
    } catch (thrown) {
      throw blameShortage(thrown);
    } finally {
      hideNewDescriptors();
    }
  });
}
