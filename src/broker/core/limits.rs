//! Every bound that is not a setting. `docs/sign-in.md` lists those that users can meet.

use std::num::NonZeroU32;
use std::time::Duration;

/// Open connections on one port, and on that for probes. The oldest makes room. With full buffers they fit the pod's memory.
pub const CONNECTIONS: usize = 1024;
pub const ADMIN_CONNECTIONS: usize = 64;
/// Longer than load balancers keep theirs.
pub const CONNECTION_IDLE: Duration = Duration::from_secs(620);
/// A request's headers, and its body, and how long a handshake or a body may take.
pub const REQUEST: usize = 64 << 10;
pub const RECEIVE_TIMEOUT: Duration = Duration::from_secs(10);

/// How long a page or a step of signing in stays good.
pub const STEP: Duration = Duration::from_mins(10);
/// How long all steps after the provider may take. A cookie that is kept alive must not stand in for signing in again.
pub const FLOW: Duration = Duration::from_mins(30);
/// What every browser keeps of one cookie, and how many sign-ins it may have under way. The oldest makes room.
pub const COOKIE: usize = 4096;
pub const FLOWS: usize = 4;
/// Bytes of a client's id and of its `state`, and characters of a name.
pub const CLIENT_ID: usize = 1024;
pub const STATE: usize = 1024;
pub const NAME: usize = 64;

pub const CODE: Duration = Duration::from_secs(60);
pub const STATEMENT: Duration = Duration::from_mins(5);
/// How long a grant lasts if the provider cannot be asked again.
pub const UNCHECKED_GRANT: Duration = Duration::from_hours(12);
/// Of one person. The grant that was longest unused makes room.
pub const GRANTS: usize = 64;
pub const CREDENTIALS: usize = 32;
/// Bytes of one credential, and of all that is stored of a person.
pub const CREDENTIAL: usize = 16 << 10;
pub const PERSON: usize = 256 << 10;

/// Requests to the API server in a second, and at once, for one replica. A person's browser and their programs each have an allowance.
pub const WRITES: (NonZeroU32, NonZeroU32) = rate(20, 100);
pub const PERSONS_WRITES: (NonZeroU32, NonZeroU32) = rate(2, 40);
pub const PERSONS_READS: (NonZeroU32, NonZeroU32) = rate(10, 200);
/// How long the API server has for one, and how often a write is tried while others get in first.
pub const API_TIMEOUT: Duration = Duration::from_secs(5);
pub const CONFLICTS: usize = 8;
/// How long after a failure a watch is doubted, and how far behind a sound one could be.
pub const WATCH_DOUBT: Duration = Duration::from_secs(5);
pub const WATCH_LAG: Duration = Duration::from_secs(30);
/// A replica that has not heard from the API server for so long is not ready.
pub const API_SILENCE: Duration = Duration::from_secs(8);

/// How long before its end a token is renewed, unless that is more than half its life.
pub const RENEW_AHEAD: Duration = Duration::from_mins(5);
/// How long one replica has a renewal to itself, how long another waits for it, and how often that one looks.
pub const CLAIM: Duration = Duration::from_secs(45);
pub const CLAIM_WAIT: Duration = Duration::from_secs(12);
pub const CLAIM_POLL: Duration = Duration::from_millis(200);
/// How long a question waits for a renewal while the old token is still good.
pub const EARLY_RENEWAL_WAIT: Duration = Duration::from_secs(1);
/// How long renewed tokens are held while they cannot be written, and how long a replica that stops waits for that.
pub const SAVING: Duration = Duration::from_mins(10);
pub const LAST_WORK: Duration = Duration::from_secs(30);
/// After a renewal has failed, the pause before the next at that service, and before that person's next there.
pub const SERVICE_PAUSE: Duration = Duration::from_secs(1);
pub const PERSONS_PAUSE: Duration = Duration::from_secs(20);
/// How long a provider or a service has to answer. A token that comes late is still better than one that is lost.
pub const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(10);
pub const TOKEN_TIMEOUT: Duration = Duration::from_secs(20);
pub const UPSTREAM_ANSWER: usize = 1 << 20;
/// How old the provider's metadata and keys may get, and the least time between two fetches.
pub const PROVIDER_FRESH: Duration = Duration::from_mins(10);
pub const PROVIDER_PAUSE: Duration = Duration::from_secs(2);
/// Bytes of exchanged tokens that are kept.
pub const EXCHANGED: usize = 16 << 20;

/// A client's metadata document: its size, the time for it, and how many are kept.
pub const DOCUMENT: usize = 16 << 10;
pub const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(5);
pub const DOCUMENTS: usize = 1024;
/// How long one is used without asking, and while its host gives none.
pub const DOCUMENT_FRESH: Duration = Duration::from_hours(1);
pub const DOCUMENT_STANDS: Duration = Duration::from_hours(24);

/// How often the keys are read, and how long after a rotation new ones are used: once all adapters have them, or
/// at least all replicas.
pub const KEYS_POLL: Duration = Duration::from_secs(2);
/// The pauses after a watch, and a write of a renewed credential, have failed.
pub const WATCH_RETRY: Duration = Duration::from_secs(2);
pub const SAVE_RETRY: Duration = Duration::from_millis(200);
pub const KEYS_LEAD: Duration = Duration::from_mins(5);
pub const URGENT_KEYS_LEAD: Duration = Duration::from_secs(5);
/// How long a replica might go on using keys that were replaced.
pub const KEYS_LAG: Duration = Duration::from_secs(60);
/// How often people are looked over, and the pause after each that had to be written.
pub const SWEEP: Duration = Duration::from_secs(10);
pub const SWEEP_PAUSE: Duration = Duration::from_millis(200);

const fn rate(each_second: u32, at_once: u32) -> (NonZeroU32, NonZeroU32) {
    (NonZeroU32::new(each_second).expect("it is above 0"), NonZeroU32::new(at_once).expect("it is above 0"))
}
