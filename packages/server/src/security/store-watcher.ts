import { unwatchFile, watchFile } from 'node:fs';
import type { Logger } from '@rookery/replica';
import { ConfigError } from '../config/sources.js';
import type { TlsConfig } from '../config/tls.js';

const POLL_MS = 1000;

/** Loads the stores now, and whenever one changes. It polls, since a mounted secret changes by a swap of links. */
export class StoreWatcher {
  readonly #files: readonly string[];
  readonly #reload: () => void;

  /** Throws what the first `load` throws. */
  constructor({ keyStore, trustStore }: TlsConfig, logger: Logger, load: () => void) {
    load();
    const files = [...new Set([...keyStore.files, ...(trustStore?.files ?? [])])];
    this.#files = files;
    this.#reload = () => {
      try {
        load();
        logger.info({ files }, 'reloaded the TLS stores');
      } catch (error) {
        if (!(error instanceof ConfigError)) throw error;
        logger.error({ reason: error.message }, 'kept the old TLS stores, since the new ones cannot be used');
      }
    };
    for (const file of files) watchFile(file, { interval: POLL_MS, persistent: false }, this.#reload);
  }

  stop(): void {
    for (const file of this.#files) unwatchFile(file, this.#reload);
  }
}
