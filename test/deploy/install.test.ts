import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { claimPorts, fourLetterWord, tempFolder, until } from '@rookery/harness';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Program, run } from '../support/program.js';
import { REPOSITORY } from './manifests.js';
import { env, shell } from './shell.js';

const folder = tempFolder();
const source = join(folder.path, 'source');

const CONSUMER = `
import { connect, type Stat } from 'rookery';
const zk = await connect(process.argv[2]!);
const stat: Stat = (await zk.create('/typed', 'abc')).stat;
// @ts-expect-error a path is a string
await zk.get(1).catch(() => {});
console.log(stat.dataLength);
await zk.close();
`;

function newFolder(name) {
  mkdirSync(join(folder.path, name));
  return join(folder.path, name);
}

async function expectToServe(rookery, cwd) {
  const port = await claimPorts(1);
  writeFileSync(
    join(cwd, 'zoo.cfg'),
    `dataDir=data\nclientPort=${port}\nclientPortAddress=127.0.0.1\nadmin.enableServer=false\n`,
  );
  new Program(rookery, ['server', 'zoo.cfg'], { cwd, env });
  expect(
    await run(rookery, ['ls', '/', '--server', `127.0.0.1:${port}`, '--connect-timeout', '40000'], { env }),
  ).toEqual({ code: 0, output: 'zookeeper\n' });
  return `127.0.0.1:${port}`;
}

async function expectToWork(spec, name) {
  const project = newFolder(name);
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  shell(project, `npm install --no-audit --no-fund '${spec}'`);
  const rookery = join(project, 'node_modules/.bin/rookery');
  const address = await expectToServe(rookery, project);

  writeFileSync(join(project, 'consumer.ts'), CONSUMER);
  const modules = join(REPOSITORY, 'node_modules');
  shell(
    project,
    `${modules}/.bin/tsc --strict --module nodenext --typeRoots ${modules}/@types --types node consumer.ts`,
  );
  expect(shell(project, `node consumer.js ${address}`)).toBe('3\n');

  const port = await claimPorts(12);
  const cluster = new Program(rookery, ['cluster', `--port=${port}`, `--peer-port=${port + 3}`], { cwd: project, env });
  await cluster.sees(/leads|leader/);
  cluster.child.kill('SIGINT');
  expect(await cluster.ended).toBe(0);
}

// A repository of the working tree, so that what is tested is what is about to be committed.
beforeAll(() => {
  mkdirSync(source);
  shell(
    REPOSITORY,
    `git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -c | tar -x -C '${source}'`,
  );
  shell(
    source,
    'git init -q && git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm source',
  );
});
afterAll(() => folder.remove());

test("installed from npm pack's tarball, the commands run and the typed client imports", async () => {
  const tarball = shell(REPOSITORY, `npm pack --silent --pack-destination '${folder.path}'`).trim();
  await expectToWork(join(folder.path, tarball), 'from-tarball');
});

test('installed from a git URL, the commands run and the typed client imports', async () => {
  await expectToWork(`git+file://${source}`, 'from-git');
});

test('installed globally from a git URL, the server runs', async () => {
  const prefix = newFolder('global');
  shell(prefix, `npm install --global --install-links --no-audit --no-fund --prefix . 'git+file://${source}'`);
  await expectToServe(join(prefix, 'bin/rookery'), prefix);
});

test("the Dockerfile's build step gives files that serve on the official image's variables", async () => {
  const build = join(folder.path, 'build');
  shell(folder.path, `git clone -q source build`);
  shell(build, /^RUN ((?:.*\\\n)*.*)/m.exec(readFileSync(join(build, 'deploy/docker/Dockerfile'), 'utf8'))[1]);
  const image = newFolder('opt');
  shell(build, `mv image/* '${image}'`);
  symlinkSync(join(image, 'bin/rookery.js'), join(image, 'rookery'));
  const port = await claimPorts(3);
  const variables = {
    ...env,
    PATH: image + delimiter + env.PATH,
    TMPDIR: image,
    ZOO_CONF_DIR: image,
    ZOO_DATA_DIR: newFolder('data'),
    ZOO_DATA_LOG_DIR: newFolder('datalog'),
    ZOO_MY_ID: '7',
    ZOO_SERVERS: `server.7=127.0.0.1:${port + 1}:${port + 2};127.0.0.1:${port}`,
    ZOO_TICK_TIME: '500',
    ZOO_ADMINSERVER_ENABLED: 'false',
    ZOO_4LW_COMMANDS_WHITELIST: '*',
    ZOO_CFG_EXTRA: 'maxSessionTimeout=7000 minSessionTimeout=3000',
  };
  new Program(join(image, 'entrypoint.sh'), [], { env: variables });
  const conf = await until('the member to serve', () =>
    fourLetterWord(port, 'conf').then(
      (text) => text.includes('serverId') && text,
      () => false,
    ),
  );
  expect(conf.split('\n')).toEqual(
    expect.arrayContaining(['serverId=7', 'tickTime=500', 'minSessionTimeout=3000', 'maxSessionTimeout=7000']),
  );
  const other = await run(join(image, 'entrypoint.sh'), [], { env: { ...variables, ZOO_MY_ID: '8' } });
  expect(other).toEqual({ code: 1, output: expect.stringContaining('belongs to another member') });
});
