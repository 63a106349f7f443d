import type { Client } from '@rookery/client';

/**
 * Returns once a recipe that the client has begun is asleep on its watch. Replies come in order, so the recipe takes a
 * step for each round trip here. `hasWatches` would not do: Apache ZooKeeper 3.8 reports other sessions' watches too.
 */
export async function settled(client: Client): Promise<void> {
  for (let trips = 0; trips < 12; trips++) await client.exists('/');
}
