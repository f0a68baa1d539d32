//! Starting and stopping a sandbox, on a thread and a runtime of its own.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

use super::api::World;
use super::handle::Handle;
use super::http;
use super::options::Options;
use super::state::Platform;
use super::store::Store;

const SAVE_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the sandbox cannot listen on 127.0.0.1:{port}")]
    Listen { port: u16, source: io::Error },
    #[error("cannot use the sandbox's state file {}", path.display())]
    StateFile { path: PathBuf, source: io::Error },
    #[error("the sandbox's state file {} is damaged at line {line}, column {column}; delete it to start again", path.display())]
    Damaged {
        path: PathBuf,
        line: usize,
        column: usize,
    },
    #[error("the sandbox's state file {} has format {format}, which this version cannot read; upgrade horus-sync, or delete the file to start again", path.display())]
    OtherFormat { path: PathBuf, format: u64 },
    #[error("another sandbox is using the state file {}; stop it first", path.display())]
    InUse { path: PathBuf },
    #[error("the sandbox has no {kind} {name}")]
    Unknown { kind: &'static str, name: String },
    #[error("the sandbox's thread stopped unexpectedly")]
    Stopped,
}

/// A running stand-in for HorusBI. It has every method of [`Handle`], and stops when dropped.
pub struct Sandbox {
    handle: Handle,
    url: String,
    client_token: String,
    running: Option<Running>,
}

struct Running {
    /// Dropping it tells the thread to stop.
    alive: Sender<()>,
    thread: JoinHandle<Result<(), Error>>,
}

impl Sandbox {
    /// Returns once the server is listening. It may be called inside or outside a runtime.
    pub fn start(options: Options) -> Result<Self, Error> {
        let store = options
            .state_file
            .as_deref()
            .map(|path| Store::open(path, &options))
            .transpose()?;
        let platform = store
            .as_ref()
            .map_or_else(|| Ok(Platform::default()), Store::load)?;
        let (port, client_token) = (options.port, options.client_token.clone());
        let handle = Handle::new(World::new(platform, options));

        let (alive, stopped) = mpsc::channel();
        let (ready, listening) = mpsc::channel();
        let served = handle.clone();
        let cannot_listen = move |source| Error::Listen { port, source };
        let serve = move || {
            let (runtime, address) = listen(port, served.clone()).map_err(cannot_listen)?;
            ready.send(address).map_err(|_| Error::Stopped)?;
            keep_saving(store.as_ref(), &served, &stopped);
            runtime.shutdown_timeout(Duration::from_secs(1));
            store.map_or(Ok(()), |store| store.save(&served))
        };
        let thread = std::thread::Builder::new()
            .name("sandbox".into())
            .spawn(serve)
            .map_err(cannot_listen)?;
        let running = Running { alive, thread };
        match listening.recv() {
            Ok(address) => Ok(Self {
                handle,
                url: format!("http://{address}/v1"),
                client_token,
                running: Some(running),
            }),
            Err(_) => running.stop().and(Err(Error::Stopped)),
        }
    }

    /// The API's address, `/v1` included.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn client_token(&self) -> &str {
        &self.client_token
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Stops serving and saves the state. Dropping does the same, but cannot report a failure.
    pub fn stop(mut self) -> Result<(), Error> {
        self.shut_down()
    }

    fn shut_down(&mut self) -> Result<(), Error> {
        // A hook that holds a handle would keep the state alive for ever.
        self.handle.clear_faults();
        self.running.take().map_or(Ok(()), Running::stop)
    }
}

impl Running {
    fn stop(self) -> Result<(), Error> {
        drop(self.alive);
        self.thread.join().unwrap_or(Err(Error::Stopped))
    }
}

impl std::ops::Deref for Sandbox {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down() {
            tracing::warn!("{error}");
        }
    }
}

fn listen(port: u16, handle: Handle) -> io::Result<(Runtime, SocketAddr)> {
    let runtime = Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()?;
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port)))?;
    let address = listener.local_addr()?;
    let listener = listener.tap_io(|connection| {
        if let Err(error) = connection.set_nodelay(true) {
            tracing::debug!("the sandbox cannot set TCP_NODELAY: {error}");
        }
    });
    let app = Router::new().fallback(http::serve).with_state(handle);
    runtime.spawn(async { axum::serve(listener, app).await });
    Ok((runtime, address))
}

/// Saves changes until told to stop, and spends at most a tenth of the time on it.
fn keep_saving(store: Option<&Store>, handle: &Handle, stopped: &Receiver<()>) {
    let mut pause = SAVE_INTERVAL;
    while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let began = Instant::now();
        // The state stays dirty, so the save on stopping tries again and reports the failure.
        if let Some(Err(error)) = store.map(|store| store.save(handle)) {
            tracing::debug!("{error}");
        }
        pause = SAVE_INTERVAL.max(began.elapsed() * 10);
    }
}
