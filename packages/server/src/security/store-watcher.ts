import { unwatchFile, watchFile } from 'node:fs';
import type { Logger } from '@rookery/replica';
import { ConfigError } from '../config/sources.js';
import type { TlsConfig } from '../config/tls.js';
import {
  anchorsOf,
  type Credentials,
  endOf,
  type Flaw,
  flawsOf,
  hostsOf,
  nameOf,
  startOf,
} from './certificate-checks.js';
import { readCredentials } from './stores.js';

const POLL_MS = 1000;
const DAY_MS = 86_400_000;
const EXPIRY_NOTICE_MS = 14 * DAY_MS;

export interface StoreWatcherOptions {
  readonly config: TlsConfig;
  readonly logger: Logger;
  readonly ownHosts?: () => readonly string[];
  /** Puts credentials to use, or throws `ConfigError`. */
  readonly install: (credentials: Credentials) => void;
}

/**
 * Loads the stores now, and whenever one changes, unless the new ones would lock this member out. It polls, since a
 * mounted secret changes by a swap of links.
 */
export class StoreWatcher {
  readonly #options: StoreWatcherOptions;
  readonly #files: readonly string[];
  readonly #clock: NodeJS.Timeout;
  #inUse: Credentials;
  /** When a certificate in the stores that were turned down becomes valid. */
  #retryAtMs = Infinity;
  #remindAtMs = 0;

  /** Throws `ConfigError` if the stores cannot be read. With no others to keep, it uses flawed ones and says so. */
  constructor(options: StoreWatcherOptions) {
    const { config, logger } = options;
    this.#options = options;
    this.#files = [...new Set([...config.keyStore.files, ...(config.trustStore?.files ?? [])])];
    this.#inUse = readCredentials(config);
    options.install(this.#inUse);
    for (const { kind, reason } of this.#flawsOf(this.#inUse)) {
      // A trust store may list only the other members' certificates, so not trusting one's own earns no warning.
      if (kind === 'dates') logger.error({}, `TLS connections will be refused: ${reason}`);
      else if (kind !== 'trust') logger.warn({}, `TLS connections may be refused: ${reason}`);
    }
    if (Date.now() < this.expiresAtMs) this.#remind();
    else this.#remindAtMs = Date.now() + DAY_MS;
    for (const file of this.#files) watchFile(file, { interval: POLL_MS, persistent: false }, this.#reload);
    // Certificates go by the wall clock, which can be set, so no timer can be made for their dates in advance.
    this.#clock = setInterval(() => {
      if (Date.now() >= this.#retryAtMs) this.#reload();
      if (Date.now() >= this.#remindAtMs) this.#remind();
    }, POLL_MS).unref();
  }

  get expiresAtMs(): number {
    return endOf(this.#firstToExpire());
  }

  stop(): void {
    clearInterval(this.#clock);
    for (const file of this.#files) unwatchFile(file, this.#reload);
  }

  readonly #reload = (): void => {
    const { config, logger, install } = this.#options;
    this.#retryAtMs = Infinity;
    try {
      const next = readCredentials(config);
      this.#refuseFlawed(next);
      install(next);
      this.#inUse = next;
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return logger.error({ reason: error.message }, 'kept the old TLS stores, since the new ones cannot be used');
    }
    logger.info({ files: this.#files, expiresAt: new Date(this.expiresAtMs) }, 'reloaded the TLS stores');
    this.#remind();
  };

  #refuseFlawed(next: Credentials): void {
    // A flaw that the stores in use have too may be part of the setup, so only a new one counts. Dates always do.
    const present = new Set(this.#flawsOf(this.#inUse).map(({ kind }) => kind));
    const nowMs = Date.now();
    const flaw = this.#flawsOf(next).find(({ kind }) => kind === 'dates' || !present.has(kind));
    if (flaw === undefined) return;
    this.#retryAtMs = Math.min(...[...next.chain, ...next.trusted].map(startOf).filter((startMs) => startMs > nowMs));
    throw new ConfigError(flaw.reason);
  }

  #flawsOf(credentials: Credentials): Flaw[] {
    const listed = this.#options.ownHosts?.() ?? [];
    const certified = hostsOf(this.#inUse.chain[0]!);
    // A wildcard does not tell which of its names is this member's.
    const presumed = certified.some((host) => host.includes('*')) ? [] : certified;
    return flawsOf(credentials, this.#options.config, listed.length > 0 ? listed : presumed);
  }

  /** Of the chain, and for peers also of the authority that lasts longest among those that vouch for it. */
  #firstToExpire() {
    const anchors = this.#options.config.forPeers ? anchorsOf(this.#inUse) : [];
    const lastAnchor = anchors.sort((one, other) => endOf(one) - endOf(other)).slice(-1);
    return [...this.#inUse.chain, ...lastAnchor].sort((one, other) => endOf(one) - endOf(other))[0]!;
  }

  /** Speaks once a day from two weeks before the expiry, and at the expiry itself. */
  #remind(): void {
    const { logger } = this.#options;
    const certificate = this.#firstToExpire();
    const [nowMs, endMs] = [Date.now(), endOf(certificate)];
    const fields = { files: this.#files, subject: nameOf(certificate), expiresAt: new Date(endMs) };
    if (nowMs >= endMs) logger.error(fields, 'a TLS certificate has expired, so new connections fail: replace it');
    else if (endMs - nowMs <= EXPIRY_NOTICE_MS) logger.warn(fields, 'a TLS certificate expires soon: replace it');
    this.#remindAtMs = nowMs < endMs ? Math.min(nowMs + DAY_MS, endMs) : nowMs + DAY_MS;
  }
}
