import type { ServerKind } from '@rookery/harness';
import { describe } from 'vitest';
import type { Test } from '../support/fixture.js';
import { lostReplies } from './lost-replies.js';
import { operations } from './operations.js';
import { recipes } from './recipes.js';
import { sessions } from './sessions.js';
import { watches } from './watches.js';

/** What the client promises on both Rookery and Apache ZooKeeper. Tests that mostly wait run side by side. */
export function sharedSuite(test: Test, kind: ServerKind): void {
  describe('operations', () => operations(test));
  describe('watches', () => watches(test));
  describe.concurrent('sessions', () => sessions(test));
  describe.concurrent('lost replies', () => lostReplies(test, kind));
  describe.concurrent('recipes', () => recipes(test));
}
