import type { MemberId } from '@rookery/consensus';
import type { ServerConfig } from '../config/server-config.js';
import type { ConfigFiles } from './config-files.js';

/** Long enough for the members of a running ensemble to call again, at their slowest pace. */
const LISTEN_FIRST_MS = 1500;
const REMEDY = 'if this really is a first start, create an empty file named initialize in dataDir and start it again';

/**
 * Decides whether a member with an empty disk may help to found an ensemble. Founding takes every voter in its file,
 * which proves a first start only while that file is true. After a reconfig it may not be.
 */
export class FoundingGuard {
  readonly #config: ServerConfig;
  readonly #files: ConfigFiles | undefined;
  readonly #peerWithData: () => MemberId | undefined;
  readonly #startedAt = performance.now();
  /** Looked into once, and only by a member that is empty. */
  #doubt: { reason: string | undefined } | undefined;

  constructor(config: ServerConfig, files: ConfigFiles | undefined, peerWithData: () => MemberId | undefined) {
    this.#config = config;
    this.#files = files;
    this.#peerWithData = peerWithData;
  }

  /** Why it may not, if it may not. */
  get objection(): string | undefined {
    const { members, myId, reconfigEnabled } = this.#config;
    const peer = this.#peerWithData();
    if (peer !== undefined) return `member ${peer} holds an ensemble's data, so this is no first start`;
    if (!members.some(({ id }) => id === myId)) return undefined;
    this.#doubt ??= { reason: this.#doubtAboutFiles() };
    if (this.#doubt.reason !== undefined) return `${this.#doubt.reason}: ${REMEDY}`;
    return reconfigEnabled && performance.now() - this.#startedAt < LISTEN_FIRST_MS
      ? 'an ensemble that it belongs to may yet call'
      : undefined;
  }

  #doubtAboutFiles(): string | undefined {
    const { members, myId, reconfigEnabled } = this.#config;
    const trace = this.#files?.findLaterList();
    if (trace !== undefined) return `${trace} shows that it has had other members`;
    // Several voters that all lose their data are rare, and read-only files are common, so only a lone one is held back.
    const isLone = !members.some(({ id, isVoter }) => isVoter && id !== myId);
    if (!reconfigEnabled || !isLone || this.#files?.canWrite()) return undefined;
    return 'its configuration cannot be written, so it would not show members that a reconfig has added';
  }
}
