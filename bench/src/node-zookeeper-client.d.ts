/** The package has no typings; this is the part that is measured. */
declare module 'node-zookeeper-client' {
  import type { EventEmitter } from 'node:events';

  interface Client extends EventEmitter {
    connect(): void;
    close(): void;
    getData(path: string, done: (error: Error | null, data: Buffer) => void): void;
    setData(path: string, data: Buffer, done: (error: Error | null, stat: { dataLength: number }) => void): void;
  }

  const zookeeper: { createClient(hosts: string): Client };
  export default zookeeper;
}
