import { CreateScheduleCommand, type SchedulerClient } from '@aws-sdk/client-scheduler';
import { FORMAT } from '../model/format.ts';
import { digestOf } from '../model/hash.ts';
import type { Queue, Scheduler } from '../model/ports.ts';
import { type Clock, formatTime, seconds } from '../model/time.ts';

interface ScheduleTarget {
  group: string;
  /** The role with which Scheduler sends to the queues. */
  roleArn: string;
  /** Of the queues, before their names. */
  arnPrefix: string;
}

/** AWS does not say what becomes of a time in the past, and a call with its retries can take 20 s. */
const TOO_NEAR = seconds(30);
/** `at()` has four digits for the year, and a toleration can be longer than that. */
const TOO_FAR = Date.UTC(9999, 0);

export function eventBridgeScheduler(
  client: SchedulerClient,
  { group, roleArn, arnPrefix }: ScheduleTarget,
  { clock, queue: delays }: { clock: Clock; queue: Queue },
): Scheduler {
  return {
    async schedule(queue, body, at) {
      if (at - clock.now() < TOO_NEAR) return delays.send(queue, [{ body, at }]);
      if (at >= TOO_FAR) return;
      const create = new CreateScheduleCommand({
        Name: `${queue}-${digestOf([body, at], 40)}`,
        GroupName: group,
        ScheduleExpression: `at(${formatTime(Math.ceil(at / 1000) * 1000).slice(0, -1)})`,
        ScheduleExpressionTimezone: 'UTC',
        FlexibleTimeWindow: { Mode: 'OFF' },
        ActionAfterCompletion: 'DELETE',
        Target: {
          Arn: arnPrefix + queue,
          RoleArn: roleArn,
          Input: JSON.stringify({ format: FORMAT, ...body }),
          RetryPolicy: { MaximumEventAgeInSeconds: 3600, MaximumRetryAttempts: 20 },
          DeadLetterConfig: { Arn: `${arnPrefix}dead-letters` },
        },
      });
      // The name is a hash of the content, so the schedule that exists is the one that was wanted.
      await client.send(create).catch((error) => error.name === 'ConflictException' || Promise.reject(error));
    },
  };
}
