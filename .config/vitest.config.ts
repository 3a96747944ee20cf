import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const root = `${import.meta.dirname}/..`;

export const common = {
  root,
  testTimeout: 60_000,
  chaiConfig: { truncateThreshold: 0 },
  hookTimeout: 120_000,
  // No test may find the user's AWS account or cluster.
  env: {
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
    AWS_REGION: 'us-east-1',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:9',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    KUBECONFIG: '/dev/null',
  },
};

/** The tests under test/unit that mostly run the built command line. */
const CLI = [
  'test/unit/cli/**/*.test.ts',
  'test/unit/simulate.test.ts',
  'test/unit/pools/{example,fit,fit-devices,node-groups,plan,template}.test.ts',
];
const AWS = ['test/unit/aws/**/*.test.ts'];

// Importing the source and its dependencies takes longer than most files' tests, so a worker does it once.
const project = (name: string, include: string[], more = {}) => ({
  test: { ...common, name, include, isolate: false, setupFiles: 'test/support/restore.ts', ...more },
});

export default defineConfig({
  test: {
    root,
    globalSetup: 'test/support/run-setup.ts',
    maxWorkers: availableParallelism(),
    projects: [
      project('unit', ['test/**/*.test.ts'], {
        exclude: [...CLI, ...AWS, 'test/{conformance,faults,integration}/**'],
      }),
      project('conformance', ['test/conformance/**/*.test.ts']),
      project('cli', CLI),
      // Lambda's modules keep clients from one invocation to the next.
      project('aws', AWS, { isolate: true }),
      project('faults', ['test/faults/**/*.test.ts'], { execArgv: ['--max-semi-space-size=64'] }),
      project('integration', ['test/integration/**/*.test.ts'], {
        globalSetup: 'test/support/global-setup.ts',
        // These mind the time, so they run after the rest. Much of that time is spent waiting.
        sequence: { groupOrder: 1 },
        maxWorkers: Math.min(availableParallelism() + 1, 6),
      }),
    ],
  },
});
