import type { KeyObject } from 'node:crypto';
import { stat } from 'node:fs/promises';
import type { Socket } from 'node:net';
import type { Logger } from '@rookery/replica';
import { type PeerSecretsConfig, readSecretFile } from '../config/peer-secrets.js';
import { ConfigError } from '../config/sources.js';
import { HandshakeError } from '../peers/handshake.js';

const POLL_MS = 500;
const WITHDRAWN = 'the peer secret that it was made with has been withdrawn';

/** Changes whenever the file does, also when a symbolic link on its path is swapped, as Kubernetes does. */
const versionOf = (file: string): Promise<string | undefined> =>
  stat(file).then(
    // A pipe cannot be read twice.
    (stats) => (stats.isFile() ? [stats.dev, stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join() : undefined),
    ({ code }: NodeJS.ErrnoException) => code,
  );

/** The secrets that this member accepts now. It follows their file, and closes connections whose secret has left it. */
export class PeerSecrets {
  readonly #logger: Logger;
  readonly #secretOf = new Map<Socket, KeyObject>();
  /** By address, how many calls have failed at the secret. */
  readonly #refusals = new Map<string, number>();
  #current: readonly KeyObject[];
  #seenVersion: string | undefined;
  #readVersion: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor({ keys, file }: PeerSecretsConfig, logger: Logger) {
    this.#logger = logger;
    this.#current = keys;
    if (file !== undefined) void this.#poll(file);
  }

  get current(): readonly KeyObject[] {
    return this.#current;
  }

  /** A call can offer only one secret, so each refusal moves on to the next. Two members need share only one. */
  toOffer(address: string): KeyObject {
    return this.#current[(this.#refusals.get(address) ?? 0) % this.#current.length]!;
  }

  wasRefused(address: string): void {
    this.#refusals.set(address, (this.#refusals.get(address) ?? 0) + 1);
  }

  /** Throws `HandshakeError` if the secret was withdrawn during the handshake. */
  closeWhenWithdrawn(secret: KeyObject, socket: Socket): void {
    if (!this.#has(secret)) throw new HandshakeError(WITHDRAWN);
    this.#secretOf.set(socket, secret);
    socket.once('close', () => this.#secretOf.delete(socket));
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #has(secret: KeyObject): boolean {
    return this.#current.some((each) => each.equals(secret));
  }

  async #poll(file: string): Promise<void> {
    const version = await versionOf(file);
    if (this.#isStopped) return;
    // A file is read only once it has stopped changing, or half of it might pass for the whole.
    const isSettled = version !== undefined && version === this.#seenVersion;
    if (isSettled && version !== this.#readVersion) this.#reload(file, version);
    this.#seenVersion = version;
    this.#timer = setTimeout(() => void this.#poll(file), POLL_MS).unref();
  }

  #reload(file: string, version: string): void {
    const warnings: string[] = [];
    const before = this.#current;
    this.#readVersion = version;
    try {
      this.#current = readSecretFile(file, warnings);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return this.#logger.error(
        { reason: error.message },
        'kept the old peer secrets, since their file cannot be used',
      );
    }
    if (before.length === this.#current.length && before.every((secret) => this.#has(secret))) return;
    for (const warning of warnings) this.#logger.warn({}, warning);
    this.#logger.info({ file, secrets: this.#current.length }, 'reloaded the peer secrets');
    for (const [socket, secret] of this.#secretOf) if (!this.#has(secret)) socket.destroy(new Error(WITHDRAWN));
  }
}
