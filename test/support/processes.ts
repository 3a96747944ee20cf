import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Runs a program until the shell's stdin closes. The kernel closes it when the test process ends, however that
 * happens, so no server outlives its test. The shell exits when the program has.
 */
const TETHER = `
exec 3<&0
"$@" </dev/null 3<&- &
program=$!
(read -r _ <&3; kill -9 "$program") >/dev/null 2>&1 &
tether=$!
wait "$program"
kill "$tether" 2>/dev/null
`;

/** Starts a server that cannot be left running. */
export function startProcess(program: string, args: string[], env = process.env, cwd?: string) {
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', program, ...args], { env, cwd, detached: true });
  let output = '';
  let running = true;
  const keep = (chunk) => {
    output = (output + chunk).slice(-100_000);
  };
  child.stdout.on('data', keep);
  child.stderr.on('data', keep);
  child.on('error', keep);
  const closed = new Promise((resolve) => child.on('close', resolve)).then(() => {
    running = false;
  });

  return {
    /** Whether it has printed these words of late. */
    saw: (words: string) => output.includes(words),
    /** Waits for `check` to give something true. Fails with the program's output if it exits or takes too long. */
    async until(check: () => unknown, limit = 60_000) {
      const deadline = Date.now() + limit;
      while (
        !(await Promise.resolve()
          .then(check)
          .catch(() => false))
      ) {
        if (!running) throw new Error(`${basename(program)} exited:\n${output.slice(-4000)}`);
        if (Date.now() > deadline)
          throw new Error(`${basename(program)} is not ready after ${limit} ms:\n${output.slice(-4000)}`);
        await sleep(50);
      }
    },
    async stop() {
      child.stdin.destroy();
      await closed;
    },
  };
}

/** Distinct loopback ports that were free a moment ago. */
export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
