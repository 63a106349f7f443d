import { setting } from './settings.js';
import * as type from './value-types.js';

/** Kept apart from the rest so that no password reaches `ServerConfig` unasked, and so that a misspelling is refused. */
export const SECURITY_SETTINGS = {
  peerSecretFile: setting('rookery.peerSecretFile', type.path),
};
