//! `mcp-adapter stand-in`, from start-up to shutdown.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use futures::future::join_all;

use super::core::drain::Drain;
use super::frontend::{Endpoint, Listeners, Mount, OperatorLink, Peers, Sleeper, StandIn, new_streams};
use crate::contract::{CATALOGUE_FILE, Keys, MEMORY_VARIABLE, SEAT_TLS_FOLDER, SEATS_VARIABLE, Seat};
use crate::net::{allow_many_connections, bind};
use crate::system::on_signal;
use crate::tls::{self, Certificate};

/// The kubelet changes the top folder with every update. All is read once in a while anyway.
const REREAD: Duration = Duration::from_secs(10);

#[derive(Args)]
pub struct Options {
    /// A folder with the stand-in's own keys, and with a folder for each server
    #[arg(long, value_name = "FOLDER")]
    mounted: PathBuf,
    /// The servers, and their addresses
    #[arg(long, value_name = "JSON", env = SEATS_VARIABLE)]
    seats: String,
    /// An address for /livez, /readyz and /metrics
    #[arg(long, value_name = "ADDR")]
    admin_listen: SocketAddr,
    /// An address for the operator
    #[arg(long, value_name = "ADDR")]
    peer_listen: SocketAddr,
    /// How long to keep accepting after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    drain_delay: Duration,
    /// How long calls have to finish after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = humantime::parse_duration)]
    pub grace: Duration,
    /// The memory that it may use
    #[arg(long, value_name = "MIB", env = MEMORY_VARIABLE, default_value_t = 4096)]
    pub memory: usize,
}

pub async fn stand_in(options: Options) -> Result<()> {
    let stop = on_signal()?;
    allow_many_connections();
    let seats: Vec<Seat> = serde_json::from_str(&options.seats).context("cannot read --seats")?;
    let (operator, streams) = (Arc::new(OperatorLink::default()), new_streams());
    let (mut servers, mut drains) = (Vec::new(), Vec::new());
    for seat in &seats {
        let (mount, drain) = (Mount::awaiting(options.mounted.join(&seat.name))?, Arc::new(Drain::default()));
        let peers = Peers::new(None, vec![seat.peers.clone()], mount.live.clone());
        let sleeper = Sleeper::new(&seat.name, operator.clone());
        let endpoint =
            Arc::new(Endpoint::standing_in(sleeper, mount.live.clone(), peers, drain.clone(), &streams));
        load_catalogue(seat, &mount, &endpoint);
        listen(seat, &mount.folder, Listeners::new(endpoint.clone())).await?;
        servers.push((seat.clone(), mount, endpoint));
        drains.push(drain);
    }
    let stand_in = Arc::new(StandIn { endpoints: servers.iter().map(|it| it.2.clone()).collect(), operator });
    let (folder, news) = (options.mounted.clone(), stand_in.operator.clone());
    std::thread::spawn(move || follow(&folder, servers, &news));

    let acceptor = move || Keys::read(&options.mounted).context("it has no keys")?.acceptor(&[]);
    tokio::spawn(stand_in.clone().serve_operator(bind(options.peer_listen).await?, acceptor));
    tokio::spawn(stand_in.clone().serve_admin(bind(options.admin_listen).await?));
    let lifetime = async {
        stop.cancelled().await;
        tracing::info!("stopping: finishing the calls that are held");
        join_all(drains.iter().map(|drain| drain.run(options.drain_delay, options.grace))).await;
    };
    tokio::select! {
        () = stand_in.attend() => {}
        _ = lifetime => {}
    }
    Ok(())
}

/// One server's broken certificate must not keep the others from being served.
async fn listen(seat: &Seat, folder: &Path, listeners: Listeners) -> Result<()> {
    let certificate = seat.tls.then(|| Certificate::awaiting(folder.join(SEAT_TLS_FOLDER)));
    tokio::spawn(listeners.clone().serve_peers(bind(seat.peer_listen).await?));
    tokio::spawn(listeners.serve_clients(bind(seat.listen).await?, certificate));
    Ok(())
}

fn follow(folder: &Path, mut servers: Vec<(Seat, Mount, Arc<Endpoint>)>, operator: &OperatorLink) {
    let (mut seen, mut read) = (None, Instant::now());
    loop {
        std::thread::sleep(Mount::POLL_INTERVAL);
        let changed = std::fs::metadata(folder).and_then(|it| it.modified()).ok();
        if changed != seen || read.elapsed() > REREAD {
            (seen, read) = (changed, Instant::now());
            for (seat, mount, endpoint) in &mut servers {
                mount.reload();
                load_catalogue(seat, mount, endpoint);
            }
            operator.news.send_replace(());
        }
    }
}

/// There is none until the server has first been idle. A seat that no client can reach has none either, so that the
/// operator wakes its server.
fn load_catalogue(seat: &Seat, mount: &Mount, endpoint: &Endpoint) {
    let is_reachable = !seat.tls || tls::is_usable(&mount.folder.join(SEAT_TLS_FOLDER));
    let packed =
        std::fs::read(mount.folder.join(CATALOGUE_FILE)).ok().filter(|_| is_reachable).unwrap_or_default();
    if let Some(Err(error)) = endpoint.backend.stored().map(|stored| stored.load(&packed)) {
        tracing::debug!(folder = %mount.folder.display(), "no catalogue: {error:#}");
    }
}
