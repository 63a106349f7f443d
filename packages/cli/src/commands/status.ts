import { CommandError, ExitCode } from '../failure.js';
import { tableLines } from '../output.js';
import { dataCommand } from './common.js';

export const status = dataCommand({
  command: 'status',
  describe: "Show each member's role, zxid, lag and versions",
  builder: (yargs) => yargs.epilogue('Given one member, it finds the others. Lag is in txns behind the leader.'),
  async run(_, invocation) {
    const { surveyMembers } = await import('../survey.js');
    const members = await surveyMembers(invocation);
    const rows = members.map(
      ({ address, role, zxid, lag, nodes, connections, problem, release, ensembleVersion, supportedVersions }) => [
        address,
        problem === undefined ? role : `${role} (${problem})`,
        ...[zxid, lag, nodes, connections, release, ensembleVersion, supportedVersions?.join('-')].map((value) =>
          String(value ?? '-'),
        ),
      ],
    );
    await invocation.out.print(
      members,
      tableLines([
        ['MEMBER', 'ROLE', 'ZXID', 'LAG', 'NODES', 'CONNECTIONS', 'RELEASE', 'VERSION', 'SUPPORTS'],
        ...rows,
      ]),
    );
    const missing = members.filter(({ zxid }) => zxid === undefined).length;
    if (missing === members.length) throw new CommandError('no member is serving', ExitCode.Unreachable);
    if (missing > 0) throw new CommandError(`not serving: ${missing} of ${members.length} members`, ExitCode.Failed);
  },
});
