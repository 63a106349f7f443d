import { type Codec, is, messageCodec, optional, SUPPORTED_VERSIONS, type VersionRange } from '@rookery/codec';
import { ByteFraming, type Framing, LINK_MESSAGES, type LinkMessage } from '@rookery/mesh';

/** Low enough for the simulator's small entries to travel both ways. */
const DETACHED_BYTES = 200;

type Frame = readonly LinkMessage[];

/** Passes messages on as they are. Most seeds use it, since bytes would take a large share of their time. */
class NoFraming implements Framing<Frame> {
  #frame: Frame | undefined;

  encode(frame: Frame): Frame[] {
    return [frame];
  }

  push(frame: Frame): void {
    this.#frame = frame;
  }

  next(): Frame | undefined {
    const frame = this.#frame;
    this.#frame = undefined;
    return frame;
  }

  liftLimit(): void {}
}

const addedLater = { ...optional(is.string), encode: () => 'a field of the next release' };

/** In the next release every message, the greeting too, has one more field at its end. */
const NEXT_CODEC = messageCodec(
  Object.fromEntries(
    Object.entries(LINK_MESSAGES).map(([name, message]) => [
      name,
      { ...message, fields: { ...message.fields, addedLater } },
    ]),
  ),
) as unknown as Codec<LinkMessage>;

export const isNextRelease = ({ newest }: VersionRange): boolean => newest > SUPPORTED_VERSIONS.newest;

export function framingFor(versions: VersionRange, encodesMessages: boolean): Framing<unknown> {
  if (!encodesMessages) return new NoFraming();
  return new ByteFraming(isNextRelease(versions) ? NEXT_CODEC : undefined, DETACHED_BYTES);
}
