import { Conversation } from '../../../attribution/model/conversation.ts';
import { ModelTunnelWatcher } from '../../../attribution/model/tunnel-watcher.ts';

export function watch(host = 'model') {
  const conversation = new Conversation({ answered() {} });
  return { clock: conversation.clock, watcher: new ModelTunnelWatcher(conversation, host) };
}
