import type { Alert, AlertSource } from '../../../shared/model/alerts.ts';
import { type Clock, type Instant, seconds } from '../../../shared/model/time.ts';
import type { ScenarioChange } from '../../input/scenario.ts';

/** A simulation's Alertmanager. */
export class SimulatedAlerts {
  readonly #firing = new Set<Alert>();
  #changedAt = Number.NEGATIVE_INFINITY;
  #pollSeconds = 0;

  constructor(
    private readonly clock: Clock,
    private readonly onResolved: (name: string) => void,
  ) {}

  readonly source: AlertSource = async ({ pollSeconds }) => {
    this.#pollSeconds = pollSeconds;
    return [...this.#firing];
  };

  /** By this time a poll has seen the last change. */
  seenAt = (): Instant => this.#changedAt + seconds(this.#pollSeconds);

  async fire({ name, labels, for: duration }: NonNullable<ScenarioChange['alert']>): Promise<void> {
    const alert = { labels: { ...labels, alertname: name }, startsAt: this.clock.now() };
    this.#firing.add(alert);
    this.#changedAt = this.clock.now();
    await this.clock.sleep(duration);
    this.#firing.delete(alert);
    this.#changedAt = this.clock.now();
    this.onResolved(name);
  }
}
