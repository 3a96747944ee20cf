import { acceptEvent, sendOutbox } from '../shared/controllers/chat.ts';
import { chatPorts } from '../shared/lambda/extra-ports.ts';
import { onMessages } from '../shared/lambda/handlers.ts';

/** A rule on the bus puts notices on this queue, and the function its own timers. */
export const handler = onMessages('chat', chatPorts, (ports, message) =>
  'detail' in message ? acceptEvent(ports, message) : sendOutbox(ports, message.at),
);
