// Runs tests on an empty node, one pod at a time.
import { digestOf } from '../../model/hash.ts';
import { keyOf, type ObjectRef, refOf } from '../../model/kinds.ts';
import type { TestPolicy } from '../../model/machine-policy.ts';
import type { PodOutcome, TestProgress, TestResult } from '../../model/node-test.ts';
import type { Operation } from '../../model/operation.ts';
import { formatDuration, type Instant, minutes, seconds } from '../../model/time.ts';
import type { PhaseContext } from './request.ts';
import { type Changes, hold, type Step, type Wait, wait } from './step.ts';

/** A test's pod is in the projection only if it asks for a GPU. */
const TEST_POLL = seconds(10);
/** A test that could not run this often holds the node, and is then tried only now and then. */
const MAX_TRIES = 3;
const retryDelay = (tries: number) => (tries < MAX_TRIES ? seconds(5) : minutes(30));
/** How long a pod may fail to start, as when its image cannot be pulled. */
const START_GRACE = minutes(2);

type TestContext = Pick<PhaseContext, 'node' | 'testPod' | 'now'>;
type Verdict = Omit<TestResult, 'podTemplate' | 'at'>;
type Run = NonNullable<TestProgress['run']>;

const notRun = (detail: string): Verdict => ({ verdict: 'not-run', detail });

/** Undefined while the test is under way. */
function judgeRun(test: TestPolicy, run: Run, pod: PodOutcome | undefined, now: Instant): Verdict | undefined {
  if (!pod) {
    if (run.error || run.seen) return notRun(run.error ?? 'its pod was deleted');
    return now < run.since + START_GRACE ? undefined : notRun('its pod could not be created, or cannot be read');
  }
  const { phase, exitCode, trouble, message, runningSince = run.since } = pod;
  const said = (words: string) => (message ? `${words}: ${message}` : words);
  if (phase === 'Succeeded') return { verdict: 'passed', exitCode: 0, detail: said('exit code 0') };
  if (phase === 'Failed') {
    if (exitCode === undefined) return notRun(said('its pod failed'));
    const verdict = test.inconclusiveExitCodes.includes(exitCode) ? 'not-run' : 'failed';
    return { verdict, exitCode, detail: said(`exit code ${exitCode}`) };
  }
  const timeout = seconds(test.timeoutSeconds);
  if (phase === 'Running')
    return now < runningSince + timeout
      ? undefined
      : { verdict: 'failed', detail: `it was still running after ${formatDuration(timeout)}` };
  const isLate = now >= run.since + (trouble ? Math.min(timeout, START_GRACE) : timeout);
  return isLate ? notRun(`its pod has not started${trouble ? `: ${trouble}` : ''}`) : undefined;
}

export function describeTest({ podTemplate, verdict, detail }: TestResult): string {
  return `the test ${podTemplate} ${verdict === 'not-run' ? 'could not run' : verdict}: ${detail}`;
}

/** Each try has a name of its own, which is stored before its pod is made, so no pod is made twice. */
function podFor({ podTemplate }: TestPolicy, { node, now }: TestContext): ObjectRef {
  const name = `drover-test-${digestOf([node.uid, podTemplate, now], 12)}`;
  return { apiVersion: 'v1', kind: 'Pod', namespace: refOf(podTemplate).namespace, name };
}

/** Undefined once every test has passed. */
export function runTests(tests: TestPolicy[], operation: Operation, context: TestContext): Step | undefined {
  const { testPod, now } = context;
  const progress = operation.test ?? { passed: 0, tries: 0 };
  const { passed, tries, last } = progress;
  const test = tests[passed];
  if (!test) return undefined;
  if (last?.verdict === 'failed') return hold({ code: 'test-failed', detail: describeTest(last) });

  const waitFor = (doing: string, more: Omit<Wait, 'kind' | 'reason'>) =>
    wait(last && tries >= MAX_TRIES ? { code: 'test-not-run', detail: describeTest(last) } : doing, more);
  const retryAt = last && tries > 0 ? last.at + retryDelay(tries) : now;
  if (last && now < retryAt) return waitFor(`${describeTest(last)}; it is tried again`, { until: retryAt });

  const run = progress.run ?? { since: now };
  const pod = operation.testPod ?? podFor(test, context);
  const verdict = judgeRun(test, run, testPod, now);
  if (verdict) {
    const result = { ...verdict, podTemplate: test.podTemplate, at: now };
    const counts = {
      passed: passed + Number(result.verdict === 'passed'),
      tries: result.verdict === 'not-run' ? tries + 1 : 0,
    };
    return waitFor(describeTest(result), { until: now + 1, set: { test: { ...counts, last: result } } });
  }
  const set: Changes = { testPod: pod, test: { ...progress, run: { ...run, seen: testPod && true } } };
  return waitFor(`running the test ${test.podTemplate} in pod ${keyOf(pod)}`, {
    pollMs: TEST_POLL,
    effect: testPod ? undefined : { kind: 'create-test-pod', pod, podTemplate: test.podTemplate },
    set,
  });
}
