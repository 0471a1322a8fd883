const KiB = 1024;
const MiB = 1024 * KiB;

export const LIMITS = {
  /** One socket frame. A larger value travels in parts. */
  frameBytes: 256 * KiB,
  /** One value after its parts are joined, in UTF-16 units. */
  valueLength: 16 * MiB,
  partsPerValue: 1_000,
  /** Lists and objects inside one another, counted from the frame itself. */
  frameDepth: 64,
  /** The strings, numbers, lists and so on in one frame. A call may hold fewer than an answer or a notice. */
  frameValues: 1_000_000,
  callValues: 50_000,
  /** Unsent bytes past which a reader counts as frozen and is disconnected. */
  sendQueueBytes: 8 * MiB,
  /** Room beyond that, for calls and answers alone. */
  awaitedQueueBytes: 56 * MiB,
  /** The most of one lane of a stream that may be on its way. */
  streamWindowBytes: 2 * MiB,
  /** What the streams on one socket may have waiting for it. */
  bulkQueueBytes: 64 * MiB,
  streamsPerClient: 1_024,
  streamsPerMachine: 4_096,
  /** A page of events stops growing here. It always holds at least one event. */
  pageBytes: 192 * KiB,
  messageBytes: 1_000_000,
  queuedMessages: 32,
  attachmentBytes: 10_000_000,
  messageAttachmentBytes: 25_000_000,
  attachmentsPerMessage: 50,
  sessionUploadBytes: 1_000_000_000,
  subscriptionsPerClient: 256,
  /** From one person to one machine. */
  machineCalls: { perSecond: 500, burst: 2_000 },
  unansweredCalls: 1_000,
  /** Connections to a daemon's own socket. */
  localClients: 128,
  /** On one machine: the sessions that have a turn or a command under way, and the chats that are stored. */
  runningSessions: 128,
  storedSessions: 100_000,
  toolOutputLines: 2_000,
  toolOutputBytes: 50_000,
  /** The file that holds the rest of a long output. */
  savedOutputBytes: 16_000_000,
  editedFileBytes: 10_000_000,
  jobsPerSession: 32,
  /** Linux takes 128 KiB in one argument. */
  commandBytes: 120_000,
  commandSeconds: 120,
  maxCommandSeconds: 600,
  stepsPerTurn: 200,
  /** As much of each output as one machine adds to a fan-out's results. */
  fleetOutputBytes: 1_000_000,
  /** The input of a fan-out, which is held whole so that each machine can read it at its own pace. */
  fleetInputBytes: 100_000_000,
  /** A command that its sandbox stops can run again only if it had read no more input than this. */
  replayedInputBytes: 4 * MiB,
  /** A caller who has had no stream for this long is taken to have gone. It is longer than a client keeps trying. */
  absentCallerMs: 60_000,
  /** What is kept of each output of a `connect exec` while its caller is gone. */
  unreadOutputBytes: 256_000_000,
  /** All the files of commands' output on one machine. */
  keptOutputBytes: 500_000_000,
  forwardedConnections: 256,
  dispatchSeconds: 120,
  fanOutSeconds: 240,
  maxDispatchSeconds: 600,
  parallelMachines: 64,
  /** One page of a list of machines or chats. */
  listedRows: 1_000,
  /** A list of machines as it is written, with its commas. */
  machineListLength: 2 * MiB,
  runMachines: 20_000,
  /** What a hub keeps of each output, and of a reply, of one machine in a run. */
  excerptBytes: 4_096,
  shells: 64,
  shellOutputLength: MiB,
  shellIdleMs: 30 * 60 * 1000,
  heartbeatMs: 15_000,
  /** A peer is offline after this many heartbeats of silence. */
  missedHeartbeats: 3,
  /** How long a machine remembers the id of a command that it has carried out. */
  commandMemoryMs: 7 * 24 * 60 * 60 * 1000,
} as const;
