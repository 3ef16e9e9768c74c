//! Every bound that is not a setting. `docs/protocol.md` lists those that users can meet.

use std::time::Duration;

/// Open connections on one port. The one that has been idle longest makes room.
pub const CONNECTIONS: usize = 16_384;
/// The newest idle connections of a port, which stay open when memory is short. So few are not the cause.
pub const SPARED_CONNECTIONS: usize = 64;
/// A connection that has been idle for less may be about to bring a request, and is closed only as a last resort.
pub const NEW_CONNECTION: Duration = Duration::from_secs(1);
/// A request's line and headers. Large enough for a token with many groups.
pub const HEADER_BYTES: usize = 64 << 10;
/// How long a connection may stay idle. Longer than load balancers keep theirs: Google's do for 600 s.
pub const CONNECTION_IDLE: Duration = Duration::from_secs(620);
/// After this a connection is closed with its next response, so that new replicas get traffic.
pub const CONNECTION_AGE: Duration = Duration::from_secs(30);
/// How long a TLS handshake or a request's body may take to arrive.
pub const RECEIVE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a client may take none of a response before its connection is closed.
#[cfg(target_os = "linux")]
pub const STALLED_READER_MS: u32 = 60_000;
/// When memory is short, messages up to this size go on after larger ones are refused.
pub const SMALL_MESSAGE: usize = 64 << 10;
/// How deeply a request may nest. A deeper one could overflow the stack of a shared process.
pub const DEPTH: usize = 128;

/// Listens and legacy streams on one replica, which leaves connections for calls.
pub const STREAMS: usize = CONNECTIONS / 4 * 3;
/// What is set aside for each, with its connection, and again for its own connection to an HTTP server.
pub const STREAM_MEMORY: usize = 32 << 10;
/// The same for one that is forwarded to a sibling, over TLS.
pub const HOP_MEMORY: usize = 2 * STREAM_MEMORY;
/// Resources that one stream may subscribe to.
pub const SUBSCRIPTIONS: usize = 1024;
/// Bytes of notifications that may wait for a slow client before its call or stream is ended.
pub const BACKLOG: usize = 8 << 20;
/// Bytes of one name that access rules are matched against, and of all in one request.
pub const MATCHED_NAME: usize = 16 << 10;
pub const MATCHED_NAMES: usize = 256 << 10;
/// For how many names of each list it is remembered which rules they match, and the longest such name.
pub const MATCHES_KEPT: usize = 16_384;
pub const MATCHES_KEPT_NAME: usize = 256;
/// Messages that may wait for a process to read its input. Only one may be large. Further senders wait their turn.
pub const STDIN_QUEUE: usize = 64;
/// How long a stream may be quiet before a comment is sent.
pub const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// Sessions held with a legacy HTTP server, and how long each may be idle.
pub const HTTP_SESSIONS: usize = 1024;
pub const HTTP_SESSION_IDLE: Duration = Duration::from_mins(10);
/// Shorter than any common server keeps a connection, so none is reused just as it closes.
pub const UPSTREAM_CONNECTION_IDLE: Duration = Duration::from_millis(1500);

/// The same for a remote server, to which a new connection costs far more.
pub const REMOTE_CONNECTION_IDLE: Duration = Duration::from_secs(4);
/// How long each of a remote server's addresses has to take a connection, and how many are tried.
pub const REMOTE_CONNECT: Duration = Duration::from_secs(4);
pub const REMOTE_ADDRESSES: usize = 4;
/// How often a remote server is asked whether it is alive, or back. A failed call makes that sooner, down to [`REMOTE_LEAST_PAUSE`].
pub const REMOTE_PROBE_INTERVAL: Duration = Duration::from_secs(30);
pub const REMOTE_LEAST_PAUSE: Duration = Duration::from_secs(1);
/// A call that ends within this time is spared the cost of watching for a new policy or a shutdown.
pub const BRIEF_CALL: Duration = Duration::from_millis(20);
/// How long a request waits for a server that is being replaced.
pub const WAIT_FOR_SERVER: Duration = Duration::from_secs(5);
/// How long a process may ignore `server/discover` before it is also sent `initialize`.
pub const DISCOVER_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a server that is not busy may ignore one of the adapter's own requests.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// How often the server is asked whether it is alive.
pub const PROBE_INTERVAL: Duration = Duration::from_secs(3);
/// The same for an HTTP server that takes connections and keeps no call waiting. It logs each request that it gets.
pub const QUIET_PROBE_INTERVAL: Duration = Duration::from_secs(30);
/// The same for a server that must be asked for a list, since it does not answer `ping`.
pub const LIST_PROBE_INTERVAL: Duration = Duration::from_secs(10);
/// The least time between the adapter's own requests to a server that limits their rate.
pub const SPARING_INTERVAL: Duration = Duration::from_secs(60);
/// How often each caller's own process or session is asked whether it is alive.
pub const POOLED_PROBE_INTERVAL: Duration = Duration::from_secs(30);
/// Calls that were given up and that one link's server may still be working on.
pub const ABANDONED_CALLS: usize = 1024;
/// Redirects in a row, within the server's origin.
pub const REDIRECTS: usize = 5;
/// The first and the longest pause before a server is tried again.
pub const FIRST_BACKOFF: Duration = Duration::from_millis(100);
pub const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

/// How often the tool list is read again unasked, and at most.
pub const TOOLS_INTERVAL: Duration = Duration::from_secs(60);
pub const TOOLS_FRESH: Duration = Duration::from_secs(1);
/// Under `toolDrift: Hide`, how long a list vouches for its tools.
pub const TOOLS_TRUSTED: Duration = Duration::from_mins(3);
/// How long the adapter waits for one page of a list, as long as the official clients do.
pub const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// Pages of prompts and of resources that are read to tell whether those lists have changed.
pub const COMPARED_PAGES: usize = 10;
/// How many tool names a report has, and the most characters in any name there.
pub const REPORTED_TOOLS: usize = 256;
pub const REPORTED_NAME: usize = 128;

/// Tools that get a label of their own in metrics.
pub const TOOL_LABELS: usize = 256;

/// Messages in one legacy batch.
pub const BATCH: usize = 256;
/// How often a modern server may ask a legacy client for input within one call.
pub const INPUT_ROUNDS: usize = 32;
/// The pause before a call is repeated for a server that asked for nothing but that.
pub const EMPTY_ROUND_PAUSE: Duration = Duration::from_millis(250);
/// How often a task is asked about, unless its server says, and the least and the most that it may say.
pub const TASK_POLL: Duration = Duration::from_secs(1);
pub const FASTEST_TASK_POLL: Duration = Duration::from_millis(50);
pub const SLOWEST_TASK_POLL: Duration = Duration::from_secs(30);
/// Calls that wait on one replica for a modern client's answer. Each waits for `limits.timeout` at most.
pub const PARKED_CALLS: usize = 1024;
/// How long each kind of sealed token is good for.
pub const SESSION_LIFETIME: Duration = Duration::from_hours(30 * 24);
pub const TASK_LIFETIME: Duration = Duration::from_hours(30 * 24);
pub const ROUND_LIFETIME: Duration = Duration::from_hours(24);
/// What a session id may hold of a client's capabilities, and of its name, so that it fits any proxy's headers.
pub const SESSION_CAPABILITIES: usize = 1024;
pub const SESSION_CLIENT_INFO: usize = 256;
/// Bytes of subscriptions and log levels kept for one legacy session, and for all. The oldest make room.
pub const SESSION_STATE: usize = 64 << 10;
pub const ALL_SESSION_STATE: usize = 8 << 20;
/// The event id in which a client keeps its session's state, so that it fits any proxy's headers.
pub const EVENT_ID: usize = 4096;
/// How long a list of peers is used, and how long a new peer is trusted to exist before DNS says so.
pub const PEERS_FRESH: Duration = Duration::from_secs(1);
pub const NEWCOMER: Duration = Duration::from_secs(60);
/// How long a sibling has to take a connection when the operator asks whether it can be reached. One lost packet fits in.
pub const SIBLING_CONNECT: Duration = Duration::from_millis(1500);
/// The text of a rollout's checks, which is at most what an `MCPServer` can hold.
pub const CHECKS: usize = 2 << 20;

/// How old an issuer's keys may get before they are fetched again, and the least time between two fetches.
pub const ISSUER_KEYS_FRESH: Duration = Duration::from_mins(10);
pub const ISSUER_PAUSE: Duration = Duration::from_secs(5);
pub const ISSUER_DOCUMENT: usize = 1 << 20;
/// How long a verified token is taken on trust, and how many bytes of such tokens are kept.
pub const VERIFIED_SECONDS: u64 = 5;
pub const VERIFIED_BYTES: usize = 1 << 20;
/// How many bytes of session ids are kept opened.
pub const OPENED_BYTES: usize = 128 << 10;
/// Bytes of a name, and of an argument's value, in an audit line.
pub const AUDIT_TEXT: usize = 256;
pub const AUDIT_ARGUMENT: usize = 1024;
/// How long audit lines are gathered for one write, and how many bytes may wait. Past that, requests wait too.
pub const AUDIT_PAUSE: Duration = Duration::from_millis(5);
pub const AUDIT_BACKLOG: usize = 4 << 20;
/// How long stdout may take none of them before requests are refused.
pub const AUDIT_STALL: Duration = Duration::from_secs(2);

/// Arguments whose values one audit line has, and bytes of lines that wait for a collector. Later ones are not exported.
pub const AUDIT_ARGUMENTS: usize = 32;
pub const AUDIT_EXPORT_BACKLOG: usize = 8 << 20;
/// Taps on one replica, the bytes that may wait for each, and the bytes of one message that they show.
pub const TAPS: usize = 4;
pub const TAP_BACKLOG: usize = 4 << 20;
pub const TAPPED_MESSAGE: usize = 1 << 20;
/// The text of a tap's filter.
pub const TAP_ORDER: usize = 16 << 10;
/// Lines, and bytes of each, that go to a stdio server's own log from its stdout, before its first answer.
pub const EARLY_LINES: usize = 32;
pub const EARLY_LINE: usize = 1024;

/// A call that its client gives up sooner than this was not hanging.
pub const PATIENCE: Duration = Duration::from_secs(1);
/// Pairs of a caller and a tool whose calls are counted for rollouts. The longest unused makes room.
pub const COUNTED_USES: usize = 256;

/// How long a member may send nothing. One that lives sends a comment every [`KEEP_ALIVE`].
pub const MEMBER_SILENCE: Duration = Duration::from_secs(25);
/// How long a client's list waits for a member, and the longest pause before one that is down is tried again.
pub const MEMBER_PATIENCE: Duration = Duration::from_secs(2);
pub const MEMBER_BACKOFF: Duration = Duration::from_secs(2);
/// How long a list that failed is asked for again.
pub const LIST_RETRIES: Duration = Duration::from_mins(5);
/// How long after a list last was slow or failed its member still counts as down, in status and metrics.
pub const LAG_COUNTS: Duration = Duration::from_mins(2);
/// How long a member's list is used without asking, and how long it stands in while the member gives none.
pub const LIST_FRESH: Duration = Duration::from_secs(30);
pub const LIST_STANDS: Duration = Duration::from_mins(10);
/// Bytes of members' lists that a gateway keeps, or an eighth of its memory if that is less.
pub const KEPT_LISTS: usize = 32 << 20;
/// Items in one list of one member, and on one page of a gateway's.
pub const MEMBER_ITEMS: usize = 10_000;
pub const PAGE_ITEMS: usize = 1000;
/// Lists that are read at once from one member, and from all. Further ones wait their turn.
pub const MEMBER_READS: usize = 16;
pub const ALL_READS: usize = 512;
/// The same for one caller at one member, and how many it may have with those that wait.
pub const CALLER_READS: usize = 4;
pub const CALLER_READINGS: usize = 32;
/// Bytes of the capabilities with which a client asks a gateway for a list.
pub const LISTED_CAPABILITIES: usize = 16 << 10;
/// The least time between a gateway's announcements that lists have changed.
pub const ANNOUNCEMENT_PAUSE: Duration = Duration::from_secs(1);
/// Tools that a search returns unless it asks for a number, the most that it may ask for, and the words that count.
pub const USUALLY_FOUND: usize = 10;
pub const MOST_FOUND: usize = 50;
pub const QUERY_WORDS: usize = 64;

/// How long the broker's word on a person is used. While it is in use, it is renewed after half of that.
pub const STANDING_FRESH: Duration = Duration::from_secs(10);
/// The same for a statement, which is good for five minutes.
pub const STATEMENT_FRESH: Duration = Duration::from_mins(4);
/// Bytes of the broker's answers that are kept.
pub const STANDINGS: usize = 8 << 20;
/// How long a request waits for the broker, and how long if the request cannot do without.
pub const BROKER_PATIENCE: Duration = Duration::from_secs(2);
pub const CREDENTIAL_PATIENCE: Duration = Duration::from_secs(15);
/// The pause before it is asked again for something that it did not give.
pub const BROKER_PAUSE: Duration = Duration::from_secs(1);
/// How long a repeated call waits for its person to connect their account, and how soon a call counts as repeated.
pub const CONNECT_WAIT: Duration = Duration::from_secs(20);
pub const PROMPT_COUNTS: Duration = Duration::from_mins(1);

/// How long a task that has not been seen to end keeps its server awake, and how many tasks and questions are told apart.
pub const TASK_KEEPS_AWAKE: Duration = Duration::from_hours(24);
pub const AWAITED: usize = 4096;
/// How long a pod's agreement to go holds. The operator needs a moment of it.
pub const DOZE: Duration = Duration::from_secs(30);
/// Calls that the stand-in holds for one server, and how often it asks that server's pods whether they are ready.
pub const HELD_CALLS: usize = 256;
pub const WAKE_PROBE: Duration = Duration::from_millis(50);
/// After so long with no word from the operator, no server is expected to wake and no canary to be judged. A change of
/// leader takes less.
pub const OPERATOR_SILENCE: Duration = Duration::from_secs(30);
/// How long a canary's pod that took no call is passed over.
pub const CANARY_SKIP: Duration = Duration::from_secs(10);
