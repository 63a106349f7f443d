import { Ensemble, type EnsembleOptions, tempFolder } from '@rookery/harness';
import { onTestFinished } from 'vitest';

/** An ensemble that stops with the test, and shows its logs if the test failed. */
export async function ensembleForTest(options?: EnsembleOptions) {
  const ensemble = await Ensemble.start(options);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(ensemble.logs());
    await ensemble.stop();
  });
  return ensemble;
}

export function folderForTest() {
  const folder = tempFolder();
  onTestFinished(() => folder.remove());
  return folder.path;
}
