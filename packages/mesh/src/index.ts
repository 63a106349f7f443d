export type { Channel, ChannelListener } from './channel.js';
export type { Clock } from './clock.js';
export { ByteFraming, type Framing } from './framing.js';
export { Gossip } from './gossip.js';
export { Link } from './link.js';
export { Mesh, type MeshHost, type MeshOptions } from './mesh.js';
export { type Greeting, LINK_MESSAGES, type LinkMessage, type Vitals } from './messages.js';
export { peersOf } from './peer-list.js';
export { Stepper } from './stepper.js';
