import type { DaemonSet } from '../../model/objects/daemonset.ts';
import type { Snapshot } from '../../model/objects/parse.ts';

/**
 * Whether each NVIDIADriver has an upgrade policy of its own, as from GPU Operator v26.7, or the ClusterPolicy's covers
 * them all. Only Helm labels the version; without it, the fields that the NVIDIADrivers have tell.
 */
export function driversHaveOwnPolicies(inputs: Pick<Snapshot, 'ClusterPolicy' | 'NVIDIADriver'>): boolean {
  const [settings] = inputs.ClusterPolicy;
  if (settings?.coversDrivers !== undefined) return !settings.coversDrivers;
  return !settings || inputs.NVIDIADriver.some(({ recent }) => recent);
}

/** The GPU Operator's objects in which its own upgrades are on, with the field that turns them off. */
export function nvidiaUpgraders(
  inputs: Pick<Snapshot, 'ClusterPolicy' | 'NVIDIADriver'>,
  { controller }: Partial<DaemonSet> = {},
) {
  const owners = inputs.NVIDIADriver.filter(
    ({ name }) => !controller || (controller.kind === 'NVIDIADriver' && controller.name === name),
  );
  return owners.length > 0 && driversHaveOwnPolicies(inputs)
    ? owners.flatMap(({ name, autoUpgrade }) =>
        autoUpgrade === false ? [] : { object: `NVIDIADriver ${name}`, field: 'spec.upgradePolicy.autoUpgrade' },
      )
    : inputs.ClusterPolicy.flatMap(({ name, autoUpgrade }) =>
        autoUpgrade ? { object: `ClusterPolicy ${name}`, field: 'spec.driver.upgradePolicy.autoUpgrade' } : [],
      );
}
