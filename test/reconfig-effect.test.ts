import {
  chmodSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { createServer } from 'node:net';
import { once } from 'node:events';
import { dirname, join } from 'node:path';
import { claimPorts, Ensemble, fourLetterWord, requests as zk, ROOKERY_BIN, until } from '@rookery/harness';
import { Code } from '@rookery/protocol';
import { describe, expect, onTestFinished, test } from 'vitest';
import { RECONFIG, threeOf } from './support/growing.js';
import { run } from './support/program.js';

const SETTINGS = { ...RECONFIG, standaloneEnabled: false };

async function reconfig(member, ...lists) {
  const admin = await member.connect();
  await admin.call(zk.auth('digest', 'super:secret'));
  await until('the change to be taken', async () => {
    const { code } = await admin.send(zk.reconfig(...lists));
    expect([Code.Ok, Code.NewConfigNoQuorum]).toContain(code);
    return code === Code.Ok;
  });
  await admin.call(zk.sync('/'));
}

const textOf = (file) => readFileSync(file, 'utf8');
const dynamicFileOf = (member) => /^dynamicConfigFile=(.*)$/m.exec(textOf(member.configPath))?.[1];
const listedBy = (member) => (dynamicFileOf(member) ? textOf(dynamicFileOf(member)).trim().split('\n') : []);
const modeAt = async (port) => /^Mode: (\S+)/m.exec(await fourLetterWord(port, 'srvr').catch(() => ''))?.[1];
const wipe = (member) => rmSync(join(member.dataDir, 'rookery'), { recursive: true });
/** Unlike a mode of 444, this stops root too: the draft that would replace the file cannot be made. */
const makeUnwritable = (file) => mkdirSync(join(`${file}.tmp`, 'in the way'), { recursive: true });

function removeDynamicFiles({ configPath }) {
  const folder = dirname(configPath);
  for (const name of readdirSync(folder)) if (name.includes('.dynamic.')) rmSync(join(folder, name));
}

/** Member 1 starts alone, and then adds the others. */
async function grownFromOne(prepare = (_first) => {}, whileAlone = async (_first) => {}) {
  const ensemble = await Ensemble.create({ size: 3, settings: SETTINGS });
  onTestFinished(() => ensemble.stop());
  const [first, ...others] = ensemble.members;
  const lines = others.map(({ id }) => `server.${id}=${first.settings[`server.${id}`]}`);
  first.settings['server.2'] = first.settings['server.3'] = undefined;
  prepare(first);
  first.start();
  await ensemble.waitServing();
  await whileAlone(first);
  await ensemble.startAll();
  await reconfig(first, lines.join());
  await (await first.connect()).call(zk.create('/lock'));
  return { ensemble, first, others };
}

describe('a member that grew an ensemble and then lost its data founds no other', () => {
  async function expectToWaitForTheOthers({ ensemble, first, isDown = false }, options, reason) {
    if (!isDown) await ensemble.killAll();
    wipe(first);
    first.start(options);
    await until('it to say why it waits', () => first.log().includes(reason));
    expect(await first.mode()).toBeUndefined();
    await ensemble.startAll();
    expect((await (await first.connect()).send(zk.exists('/lock'))).code).toBe(Code.Ok);
  }

  test('with its files as it left them', async () => {
    await expectToWaitForTheOthers(await grownFromOne(), { keepsFiles: true }, 'or for every member to start');
  });

  test('with a zoo.cfg that a start script writes anew', async () => {
    await expectToWaitForTheOthers(await grownFromOne(), {}, 'shows that it has had other members');
  });

  test('with such a zoo.cfg, that also turns reconfig off', async () => {
    const { first } = await grownFromOne();
    await first.kill();
    wipe(first);
    first.settings.reconfigEnabled = false;
    first.start();
    await until('it to say why it waits', () => first.log().includes('shows that it has had other members'));
    expect(await first.mode()).toBeUndefined();
  });

  test('nor do two that grew to five', async () => {
    const ensemble = await Ensemble.create({ size: 5, settings: SETTINGS });
    onTestFinished(() => ensemble.stop());
    const founders = ensemble.members.slice(0, 2);
    const lines = [3, 4, 5].map((id) => `server.${id}=${founders[0].settings[`server.${id}`]}`);
    for (const founder of founders) {
      for (const id of [3, 4, 5]) founder.settings[`server.${id}`] = undefined;
      founder.start();
    }
    await ensemble.waitServing();
    await ensemble.startAll();
    await reconfig(founders[0], lines.join());
    await (await founders[1].connect()).call(zk.create('/lock'));
    await until('their files', () => founders.every((founder) => listedBy(founder).length === 5));
    await ensemble.killAll();
    wipe(founders[1]);
    founders[1].start();
    await expectToWaitForTheOthers(
      { ensemble, first: founders[0], isDown: true },
      {},
      'shows that it has had other members',
    );
  });

  test('with a zoo.cfg that cannot be written', async () => {
    const grown = await grownFromOne((first) => {
      makeUnwritable(first.configPath);
      writeFileSync(join(first.dataDir, 'initialize'), '');
    });
    await until('the complaint', () => grown.first.log().includes('cannot write the new members'));
    removeDynamicFiles(grown.first);
    await expectToWaitForTheOthers(grown, {}, 'its configuration cannot be written');
  });

  test('with every file new, while the others run', async () => {
    const { ensemble, first } = await grownFromOne();
    await first.kill();
    wipe(first);
    removeDynamicFiles(first);
    await ensemble.startAll();
    expect((await (await first.connect()).send(zk.exists('/lock'))).code).toBe(Code.Ok);
  });
});

test('a member whose data is put back as it was before the ensemble grew does not lead alone', async () => {
  const copyOf = ({ dataDir }) => join(dataDir, '..', 'copy');
  const { ensemble, first } = await grownFromOne(undefined, async (alone) => {
    await alone.kill('SIGTERM');
    cpSync(join(alone.dataDir, 'rookery'), copyOf(alone), { recursive: true });
  });
  await ensemble.killAll();
  wipe(first);
  renameSync(copyOf(first), join(first.dataDir, 'rookery'));
  first.start({ keepsFiles: true });
  await until('it to say why it waits', () => first.log().includes('its data is older than the reconfig'));
  expect(await first.mode()).toBeUndefined();
  await ensemble.startAll();
  expect((await (await first.connect()).send(zk.exists('/lock'))).code).toBe(Code.Ok);
});

test('new peer and client ports are bound at once and after a restart, also by a member that missed the change', async () => {
  const { ensemble } = await threeOf(3, SETTINGS);
  const port = await claimPorts(9);
  const clientPorts = [port + 6, port + 7, port + 8];
  const lines = [0, 1, 2].map(
    (i) => `server.${i + 1}=127.0.0.1:${port + i}:${port + 3 + i}:participant;0.0.0.0:${port + 6 + i}`,
  );
  const allServe = () => until('all to serve', async () => (await Promise.all(clientPorts.map(modeAt))).every(Boolean));
  const [staying, absent] = await ensemble.followers();
  const client = await staying.connect();
  await absent.kill();
  await reconfig(staying, '', '', lines.join());
  await until('the old client port to close', () =>
    staying.ask('ruok').then(
      () => false,
      () => true,
    ),
  );
  await client.call(zk.create('/kept'));
  absent.start({ keepsFiles: true });
  await allServe();

  await ensemble.killAll();
  for (const member of ensemble.members) {
    expect(listedBy(member)).toEqual(lines);
    expect(textOf(member.configPath)).not.toMatch(/^server\./m);
    expect(textOf(member.configPath)).toContain(
      `clientPort=${clientPorts[member.id - 1]}\nclientPortAddress=127.0.0.1\n`,
    );
    member.start({ keepsFiles: true });
  }
  await allServe();
  expect(await fourLetterWord(clientPorts[0], 'conf')).toContain(`clientPort=${clientPorts[0]}\n`);

  // The stored list holds even where the files are put back as they were.
  await ensemble.killAll();
  for (const member of ensemble.members) member.start();
  await allServe();
});

test('a new port that is taken is bound once it is free, and the old one serves until then', async () => {
  const { ensemble, lines } = await threeOf(3, SETTINGS);
  const port = await claimPorts(1);
  const squatter = createServer().listen(port, '127.0.0.1');
  await once(squatter, 'listening');
  const member = ensemble.member(1);
  await reconfig(member, `${lines[0]};${port}`);
  await until('the complaint', () => member.log().includes('another process has that port'));
  expect(await member.mode()).toBeDefined();
  squatter.close();
  await until('the move', () => modeAt(port));
});

test('a member whose new port is still taken at a restart stays up, and can be given another', async () => {
  const { ensemble, lines } = await threeOf(3, SETTINGS);
  const [member, other, third] = ensemble.members;
  await reconfig(member, `${lines[0]};127.0.0.1:${other.port}`);
  await Promise.all([member.kill(), third.kill()]);
  member.start({ keepsFiles: true });
  await until('a quorum', () => other.mode());
  await reconfig(other, `${lines[0]};127.0.0.1:${member.port}`);
  await until('it to serve', () => member.mode());
});

test('two members on one host can swap their ports', async () => {
  const { ensemble } = await threeOf(3, SETTINGS);
  const [one, other, third] = ensemble.members;
  const lineAt = (id, { peerPort, port }) => `server.${id}=127.0.0.1:${peerPort}:${id};127.0.0.1:${port}`;
  await reconfig(third, `${lineAt(1, other)},${lineAt(2, one)}`);
  const answersAs = async ({ port }, id) =>
    (await fourLetterWord(port, 'conf').catch(() => '')).includes(`serverId=${id}`);
  await until('the swap', async () => (await answersAs(one, 2)) && answersAs(other, 1));
});

test('a reconfig writes beside the file that zoo.cfg links to, in a folder of any name', async () => {
  const { ensemble, lines } = await threeOf(3, SETTINGS);
  const member = ensemble.member(1);
  const folder = mkdtempSync(join(tmpdir(), 'café Ω '));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  await member.kill();
  writeFileSync(join(folder, 'zoo.cfg'), `# Ω\n${textOf(member.configPath)}`);
  rmSync(member.configPath);
  symlinkSync(join(folder, 'zoo.cfg'), member.configPath);
  member.start({ keepsFiles: true });
  await ensemble.waitServing();
  await reconfig(member, `${lines[2]}:observer`);
  expect(readdirSync(folder)).toContainEqual(expect.stringContaining('zoo.cfg.dynamic.'));
  await member.kill();
  member.start({ keepsFiles: true });
  await ensemble.waitServing();
});

test('a client port that only the dynamic file gave is kept when the new line gives none', async () => {
  const ensemble = await Ensemble.create({ size: 3, settings: SETTINGS });
  onTestFinished(() => ensemble.stop());
  const lines = ensemble.members.map(({ id, settings }) => `server.${id}=${settings[`server.${id}`]}`);
  const listed = ensemble.members.map(({ id, port }) => `${lines[id - 1]};127.0.0.1:${port}`);
  for (const { settings, dataDir } of ensemble.members) {
    for (const key of ['server.1', 'server.2', 'server.3', 'clientPort', 'clientPortAddress'])
      settings[key] = undefined;
    settings.dynamicConfigFile = join(dataDir, 'members');
    writeFileSync(settings.dynamicConfigFile, listed.join('\n'));
  }
  await ensemble.startAll();
  const member = ensemble.member(2);
  await reconfig(member, lines[1]);
  await member.restart();
  await ensemble.waitServing();
  expect(await member.ask('conf')).toContain(`clientPort=${member.port}\n`);
});

test('a reconfig changes only its own lines of zoo.cfg, and keeps its mode', async () => {
  const { ensemble, lines } = await threeOf(3, SETTINGS);
  const member = ensemble.member(1);
  await member.kill();
  const comment = '# Café, as Latin-1\r\n';
  const saved = textOf(member.configPath).replaceAll('\n', '\r\n').replace('server.2=', '  server.2 = \\\r\n  ');
  writeFileSync(member.configPath, `\xef\xbb\xbf${comment}${saved.trimEnd()}`, 'latin1');
  chmodSync(member.configPath, 0o640);
  member.start({ keepsFiles: true });
  await ensemble.waitServing();
  await reconfig(member, `${lines[2]}:observer`);

  const others = saved.split('\r\n').filter((line) => line && !/^( |server\.|clientPort)/.test(line));
  const address = [`clientPort=${member.port}`, 'clientPortAddress=127.0.0.1'];
  const pointer = `dynamicConfigFile=${dynamicFileOf(member)}`;
  expect(readFileSync(member.configPath, 'latin1')).toBe(
    `${comment}${[...others, ...address, pointer].join('\r\n')}\r\n`,
  );
  expect(dynamicFileOf(member)).toMatch(/zoo\.cfg\.dynamic\.[\da-f]{9,}$/);
  expect([member.configPath, dynamicFileOf(member)].map((file) => statSync(file).mode & 0o777)).toEqual([0o640, 0o640]);
});

test('where zoo.cfg cannot be written, the dynamic file that it names is', async () => {
  const ensemble = await Ensemble.create({ size: 3, settings: SETTINGS });
  onTestFinished(() => ensemble.stop());
  const lines = [1, 2, 3].map((id) => `server.${id}=${ensemble.member(1).settings[`server.${id}`]}`);
  for (const member of ensemble.members) {
    for (const id of [1, 2, 3]) member.settings[`server.${id}`] = undefined;
    member.settings.dynamicConfigFile = join(member.dataDir, 'members');
    writeFileSync(member.settings.dynamicConfigFile, lines.join('\n'));
    makeUnwritable(member.configPath);
  }
  await ensemble.startAll();
  const [member, port] = [ensemble.member(1), await claimPorts(1)];
  await reconfig(member, `${lines[0]};${port}`);
  expect(listedBy(member)).toContain(`${lines[0]}:participant;0.0.0.0:${port}`);
  await member.restart();
  await until('it to serve at its new port', () => modeAt(port));
});

test('members that list themselves as 0.0.0.0 can start from the files that a reconfig leaves', async () => {
  const env = { ROOKERY_PEER_SECRET: 'a secret for this test alone' };
  const ensemble = await Ensemble.create({ size: 3, settings: SETTINGS, env });
  onTestFinished(() => ensemble.stop());
  for (const { id, settings } of ensemble.members)
    settings[`server.${id}`] = String(settings[`server.${id}`]).replace('127.0.0.1', '0.0.0.0');
  await ensemble.startAll();
  await reconfig(ensemble.member(1), `server.9=127.0.0.1:${await claimPorts(1)}:1:observer`);
  await until('every file', () => ensemble.members.every((member) => listedBy(member).length === 4));
  await ensemble.killAll();
  for (const member of ensemble.members) {
    expect(listedBy(member).filter((line) => line.includes('0.0.0.0'))).toEqual([
      expect.stringContaining(`server.${member.id}=`),
    ]);
    member.start({ keepsFiles: true });
  }
  await ensemble.waitServing();
});

test('a removed member says so and is not ready, also after a restart, until it is added again', async () => {
  const adminPort = await claimPorts(3);
  const settings = (id) => ({ ...SETTINGS, 'admin.enableServer': true, 'admin.serverPort': adminPort + id - 1 });
  const { ensemble, lines } = await threeOf(3, settings);
  const [staying, removed] = [ensemble.member(1), ensemble.member(3)];
  const client = await removed.connect();
  const saysSo = async () => {
    await until('it to know', async () => /removed/.test(await removed.ask('srvr').catch(() => '')));
    const ready = await fetch(`http://127.0.0.1:${adminPort + 2}/readyz`);
    expect([ready.status, await ready.text()]).toEqual([503, 'removed from the ensemble\n']);
    const status = await run(ROOKERY_BIN, ['status', '--server', removed.address]);
    expect(status.output).toMatch(/ removed /);
    expect(status.code).not.toBe(0);
    await expect(removed.connect()).rejects.toThrow();
  };
  await reconfig(staying, '', '3');
  await saysSo();
  await client.call(zk.create('/finished'));
  expect(listedBy(removed)).toHaveLength(2);

  for (const keepsFiles of [true, false]) {
    await removed.kill();
    removed.start({ keepsFiles });
    await saysSo();
  }
  await reconfig(staying, lines[2]);
  await ensemble.waitServing();
  expect(listedBy(removed)).toHaveLength(3);
});

test('a new server with the id of a removed one joins as any other', async () => {
  const { ensemble, lines } = await threeOf(3, SETTINGS);
  const replaced = ensemble.member(3);
  await reconfig(ensemble.member(1), '', '3');
  await replaced.kill();
  wipe(replaced);
  await ensemble.startAll();
  expect(dynamicFileOf(replaced)).toBeUndefined();
  await until('it to say so', () => replaced.log().includes('is not a member'));
  await reconfig(replaced, lines[2]);
  expect(listedBy(replaced)).toHaveLength(3);
});
