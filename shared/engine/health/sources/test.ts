import { TEST_FAILED } from '../../../model/node-test.ts';
import type { Reader } from '../reader.ts';

/** A test that the node has failed during its repair, on this boot. */
export const failedTest: Reader = ({ test }) => {
  if (test?.verdict !== 'failed') return [];
  const detail = `${test.podTemplate}: ${test.detail}`;
  return [{ source: 'test', code: TEST_FAILED, remedy: 'reboot', detail, since: test.at, afterSeconds: 0 }];
};
