// Usage: expire.mjs ADDRESS SESSION_ID. Ends a session by resuming and closing it, which its owner sees as an expiry.
import { connect, hasCode, type SessionKey } from '@rookery/client';
import { SnapshotLoader } from '@rookery/state';

const MAX_ATTEMPTS = 100;

/** Resuming takes the session's password, and a backup holds it. */
async function findSession(address: string, id: bigint): Promise<SessionKey> {
  const zk = await connect(address, { auth: [{ scheme: 'digest', secret: process.env['SUPER_CREDENTIALS']! }] });
  try {
    const loader = new SnapshotLoader(0);
    let zxid = 0;
    for await (const chunk of zk.backup()) {
      loader.load(chunk.bytes);
      zxid = chunk.zxid;
    }
    const session = loader.finish(zxid).sessions.get(id);
    if (session === undefined || id === zk.session.id) throw new Error('the ensemble has no such session');
    return { id, password: session.password };
  } finally {
    await zk.close();
  }
}

/** The owner may take the session back before the close arrives, so only a refusal to resume it proves its end. */
async function endSession(address: string, session: SessionKey): Promise<void> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    try {
      await (await connect(address, { session })).close();
    } catch (error) {
      if (hasCode(error, 'SESSION_EXPIRED')) return;
      throw error;
    }
  }
  throw new Error('its owner keeps resuming it');
}

const [address, id] = process.argv.slice(2) as [string, string];
try {
  await endSession(address, await findSession(address, BigInt(id)));
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}
