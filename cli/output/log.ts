import type { Log, LogFields } from '../../shared/model/ports.ts';
import { type Clock, formatTime } from '../../shared/model/time.ts';
import { paint, plain, type Style } from './terminal.ts';

/** Makes one write of all the lines of this turn of the event loop. */
function gather(stream: NodeJS.WriteStream): void {
  if (stream.writableCorked) return;
  stream.cork();
  setImmediate(() => stream.uncork());
}

/** One line for each entry: decisions on stdout, and trouble on stderr. */
export function lineLog(clock: Clock): Log {
  const writer =
    (stream: NodeJS.WriteStream, level?: { label: string; style: Style }) =>
    (message: string, { object }: LogFields = {}) => {
      const parts = [
        paint('dim', formatTime(clock.now()), stream),
        level && paint(level.style, level.label, stream),
        object && paint('bold', object, stream),
        plain(message),
      ];
      if (!level) gather(stream);
      stream.write(`${parts.filter(Boolean).join(' ')}\n`);
    };
  return {
    info: writer(process.stdout),
    warn: writer(process.stderr, { label: 'warning:', style: 'yellow' }),
    error: writer(process.stderr, { label: 'error:', style: 'red' }),
  };
}

/** A command ends when its reader goes. A controller has work to do, and its decisions are in the history too. */
export function outliveStdout(log: Log): void {
  process.stdout
    .removeAllListeners('error')
    .on('error', () => {})
    .once('error', ({ message }) =>
      log.warn(`cannot write to stdout (${message}); still running, and "drover history" has the decisions`),
    );
}
