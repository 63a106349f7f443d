import * as client from '@rookery/client/internal';
import { AddWatchMode, CreateMode } from '@rookery/protocol';
import { type Create, isSequential, type Operation, type Step } from './operations.js';

const optionsOf = ({ mode, acl, ttlMs }: Create): client.NodeOptions => ({
  ephemeral: mode === CreateMode.Ephemeral || mode === CreateMode.EphemeralSequential,
  sequential: isSequential(mode),
  container: mode === CreateMode.Container,
  ttlMs,
  acl,
});

function multiOpFor(step: Step): client.MultiOp {
  const { path } = step;
  if (step.kind === 'create') return { type: 'create', path, data: step.data, ...optionsOf(step) };
  const { version } = step;
  return step.kind === 'set' ? { type: 'set', path, data: step.data, version } : { type: step.kind, path, version };
}

/** What the client's public method for this operation would submit. */
export function shippedOperationFor(
  operation: Operation,
  context: client.Context & { readonly watches: client.Watches },
  listener: client.WatchListener,
): client.Operation<unknown> {
  const { watches } = context;
  const arm = 'watch' in operation && operation.watch ? watches.arm(operation.path, listener) : undefined;
  switch (operation.kind) {
    case 'create':
      return client.create(context, operation.path, operation.data, optionsOf(operation));
    case 'set':
      return client.setData(context, operation.path, operation.data, operation.version);
    case 'delete':
      return client.deleteNode(operation.path, operation.version);
    case 'multi':
      return client.multi(context, operation.steps.map(multiOpFor));
    case 'deleteRecursive':
      return client.deleteSubtree(operation.path);
    case 'setAcl':
      return client.setAcl(operation.path, operation.acl);
    case 'sync':
      return client.sync(operation.path);
    case 'get':
      return client.getData(operation.path, false, arm);
    case 'exists':
      return client.exists(operation.path, arm);
    case 'children':
      return client.getChildrenAndStat(operation.path, arm);
    case 'addWatch':
      return watches.addPersistent(operation.path, listener, operation.mode === AddWatchMode.PersistentRecursive);
    case 'fetch':
      return client.fetchChanges(1, operation.path, operation.after, () => {});
    default:
      throw new Error(`an application cannot ask the client for ${operation.kind}`);
  }
}
