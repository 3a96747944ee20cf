import { EC2Client, EventCode, type InstanceStatusEvent, paginateDescribeInstanceStatus } from '@aws-sdk/client-ec2';
import { compareText, unique } from '../model/collections.ts';
import type { MaintenanceEvent } from '../model/fault.ts';
import type { InstanceRef } from '../model/ports.ts';
import { CLIENT_LIMITS } from './client-limits.ts';
import { regionOf } from './regions.ts';

/** By default EC2 leaves out instances that are not running, and can hide those that EKS Auto Mode manages. */
export const EVERY_INSTANCE = { IncludeAllInstances: true, IncludeManagedResources: true };

/** EC2 goes on listing an event that is over, and says so only in its description. */
const OVER = /^\[(Completed|Cancell?ed)\]/i;

const pending = ({ Code, Description, NotBefore, NotAfter }: InstanceStatusEvent): MaintenanceEvent[] =>
  Code && NotBefore && !OVER.test(Description ?? '')
    ? [{ code: Code, description: Description, notBefore: NotBefore.getTime(), notAfter: NotAfter?.getTime() }]
    : [];

/** Asks each region for the instances that have events. Naming them would take a call for each 100, and fail for one that is gone. */
export async function scheduledEvents(instances: readonly InstanceRef[]): Promise<Map<string, MaintenanceEvent[]>> {
  const found = new Map<string, MaintenanceEvent[]>();
  for (const region of unique(instances.map(({ zone }) => regionOf(zone)))) {
    const pages = paginateDescribeInstanceStatus(
      { client: new EC2Client({ ...CLIENT_LIMITS, region }), pageSize: 1000 },
      { ...EVERY_INSTANCE, Filters: [{ Name: 'event.code', Values: Object.values(EventCode) }] },
    );
    for await (const { InstanceStatuses = [] } of pages) {
      for (const { InstanceId, Events = [] } of InstanceStatuses) {
        const events = Events.flatMap(pending).sort((a, b) => a.notBefore - b.notBefore || compareText(a.code, b.code));
        if (InstanceId && events.length > 0) found.set(InstanceId, events);
      }
    }
  }
  return found;
}
