import type { Scenario } from './harness.ts';
import { closedOutput, deadResolver, lyingResolver, noDescriptors, stalledOutput } from './host-faults.ts';
import {
  hostileModelReplies,
  http2Floods,
  openStreams,
  questionFlood,
  stalledStreams,
  wildcardNames,
} from './inspection.ts';
import { distinctNames, openTunnels, slowHeads, stalledReaders } from './overload.ts';
import { soak } from './soak.ts';
import { corruptStore, fullDisk, killedMidWrite, lockedStore } from './store-faults.ts';

export const SCENARIOS: Record<string, Scenario> = {
  'open-tunnels': openTunnels,
  'slow-heads': slowHeads,
  'stalled-readers': stalledReaders,
  'distinct-names': distinctNames,
  'open-streams': openStreams,
  'stalled-streams': stalledStreams,
  'http2-floods': http2Floods,
  'model-replies': hostileModelReplies,
  'wildcard-names': wildcardNames,
  'question-flood': questionFlood,
  'dead-resolver': deadResolver,
  'lying-resolver': lyingResolver,
  'full-disk': fullDisk,
  'locked-store': lockedStore,
  'corrupt-store': corruptStore,
  'kill-9': killedMidWrite,
  'stalled-output': stalledOutput,
  'closed-output': closedOutput,
  'no-descriptors': noDescriptors,
  soak,
};
